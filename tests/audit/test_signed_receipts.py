"""An entrant's signed receipts prove a rewritten ledger to anyone, and can't frame an operator."""

import msgspec
import pytest

from bashpar.audit.receipts import read_receipts
from bashpar.client.client import receipts_path
from bashpar.errors import ConflictError
from tests.support.bundles import Forger, audit, first_failure
from tests.support.league import solve_course


def signed(run):
    return [each for each in read_receipts(receipts_path(run.id)) if each.signature]


def test_the_client_keeps_one_for_each_verdict_and_the_end_and_no_other_is_signed(quick_league):
    run = quick_league.entrant().open_run("two", season="tiny")
    assert run.bash("true").signed is None
    run.submit(word="wrong")
    solve_course(run)
    due = [each for each in quick_league.ledger(run) if each.header.kind in ("verdict", "end")]
    assert [(each.seq, each.head) for each in signed(run)] == [(e.header.seq, e.hash) for e in due]


def test_an_end_that_came_unasked_is_fetched(quick_league):
    run = quick_league.entrant().open_run("one", season="tiny")
    quick_league.wait_for(quick_league.service.runs.live[run.id].run.end("out_of_time", "late"))
    with pytest.raises(ConflictError):
        run.bash("true")
    assert [each.head for each in signed(run)] == [quick_league.ledger(run)[-1].hash]


async def test_they_prove_that_the_operator_dropped_a_failure(bundle, signer, played):
    forger = Forger(bundle, signer)
    failure, success = [each for each in forger.entries if each.header.kind == "verdict"][:2]
    forger.rewrite(success, {"class": "unique", "near_previous": False})
    forger.drop(forger.entries[failure.header.meta["call"]], failure)
    forger.rescore()
    found = first_failure(await audit(forger.bundle(), None, {played.id: signed(played)}))
    assert found.name == "receipts"
    assert "proves that the ledger was rewritten" in found.detail


@pytest.mark.parametrize("change", [{"head": "0" * 64}, {"seq": 1}, {"mode": "holdout"}])
async def test_an_entrant_cannot_make_such_a_proof(bundle, played, change):
    forged = [msgspec.structs.replace(signed(played)[0], **change)]
    found = first_failure(await audit(bundle, None, {played.id: forged}))
    assert "proves nothing" in found.detail
