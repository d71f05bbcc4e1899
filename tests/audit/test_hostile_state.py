"""No state that an entrant leaves in a room holds or voids a run, or outlasts its limits."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest

from bashpar.audit import limits
from bashpar.audit.report import conclude
from bashpar.audit.trust import Trust
from bashpar.judging import referees as referees_module
from bashpar.judging.referees import Referees
from bashpar.offline_audit import audit_file
from tests.support.backends import QUICKEST
from tests.support.bundles import Forger, audit, bundle_of, named, outcome_of
from tests.support.hostile_rooms import books_with_view, slow_books, unsteady_books
from tests.support.league import League, eventually

CORRECTION = {"reference": "INV-1", "amount_cents": 1}


@pytest.fixture(scope="module")
def books(tmp_path_factory):
    with League.embedded(tmp_path_factory.mktemp("books"), sandbox=QUICKEST) as league:
        league.freeze(courses={"main": {"rooms": ["reconcile"]}})
        yield league


def attempted(league, command, mode="ranked"):
    run = league.entrant().open_run("main", mode)
    assert run.bash(command).exit_code == 0
    assert run.submit(**CORRECTION).verdict == "failed"
    return run


def works(league, run):
    verdicts = (each for each in league.ledger(run) if each.header.kind == "verdict")
    return [each.data(dict)["work"] for each in verdicts]


async def assert_published_without_a_ruling(league, run, referees):
    run.give_up("done")
    report = outcome_of(league, run)
    assert (report["publication"], report["rulings"]) == ("published", [])
    assert conclude(await audit(bundle_of(league.admin, run), referees)) == "passed"


async def test_a_view_of_chance_and_the_clock_is_a_failed_attempt(books, referees):
    run = attempted(books, unsteady_books())
    run.submit(**CORRECTION)
    first, second = works(books, run)
    assert first == second
    assert "2000-01-01" in first["rows:0"]
    await assert_published_without_a_ruling(books, run, referees)


async def test_what_was_judged_by_the_real_clock_still_reproduces(books, referees, monkeypatch):
    call = Referees.call

    async def as_in_the_first_release(self, *arguments, steady=True, files=None):
        return await call(self, *arguments, steady=False)

    with monkeypatch.context() as patch:
        patch.setattr(Referees, "call", as_in_the_first_release)
        run = attempted(books, books_with_view("SELECT date() > '2020', 1"))
    assert works(books, run) == [{"rows:0": "1|1"}]
    await assert_published_without_a_ruling(books, run, referees)


async def test_large_books_that_outlast_the_referee_are_failures(books, referees, monkeypatch):
    monkeypatch.setattr(referees_module, "CPU_SECONDS", 0.6)
    run = attempted(books, slow_books(padding_mb=5))
    assert list(works(books, run)[0]) == ["snapshot:"]
    await assert_published_without_a_ruling(books, run, referees)

    monkeypatch.undo()
    bundle = io.BytesIO(bundle_of(books.admin, run))
    checks = [each async for each in audit_file(bundle, Trust(), {}, lambda: referees, 0.5)]
    assert conclude(checks) == "not re-graded"
    assert any("--time-limit" in each.detail for each in checks if each.name == "re-grade")


def test_giving_up_ends_the_judging(books):
    run = books.entrant().open_run("main")
    run.bash(slow_books(padding_mb=0))
    with ThreadPoolExecutor() as threads:
        reply = threads.submit(run.submit, **CORRECTION)
        eventually(lambda: books.service.runs.live[run.id].run.game._judging)
        run.give_up("and now another")
        reply.exception()
    eventually(lambda: not books.service.referees().shares.calls._accounts)
    assert outcome_of(books, run)["publication"] == "published"


async def test_an_audit_stops_at_its_limits_with_no_finding(bundle, referees, signer, monkeypatch):
    out_of_time = audit_file(io.BytesIO(bundle), Trust(), {}, lambda: referees, 0)
    forger = Forger(bundle, signer)
    forger.rewrite(forger.find("verdict")[0], work={"file:x": "x" * (2 << 20)})
    outcomes = {
        "--time-limit": [each async for each in out_of_time],
        "one of its attempts": await audit(forger.bundle(), referees),
    }
    monkeypatch.setattr(limits, "_KEPT_BYTES", 1000)
    outcomes["its sources and attempts"] = await audit(bundle, referees)
    for limit, checks in outcomes.items():
        assert (conclude(checks), named(checks, "failed")) == ("not re-graded", set())
        assert limit in checks[-1].detail
