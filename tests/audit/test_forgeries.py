"""With the server's own key, and every hash and signature mended, a lie still fails."""

import msgspec
import pytest

from bashpar.audit.receipts import read_receipts
from bashpar.audit.report import conclude
from bashpar.client.client import receipts_path
from bashpar.kit import Dice
from bashpar.kit.packing import pack, unpack
from bashpar.league.admission import secret_of
from bashpar.rules.ledger import Entry
from bashpar.rules.seeds import commitment, room_seed
from tests.support.bundles import Forger, audit, first_failure
from tests.support.league import TINY_ROOMS


def without_the_second_attempt(forger, first, second):
    forger.drop(forger.entries[second.header.meta["call"]], second)
    return first


def wrong_verdict(forger):
    failure = without_the_second_attempt(forger, *forger.find("verdict")[:2])
    forger.rewrite(failure, {"outcome": "cleared"})
    forger.rescore()


def failure_for_a_pass(forger):
    forger.rewrite(forger.find("verdict")[2], {"outcome": "failed"})
    forger.rescore()


def no_outputs(forger):
    forger.rewrite(forger.find("verdict")[-1], outputs=None)


def pass_without_a_snapshot(forger):
    forger.rewrite(forger.find("verdict")[1], snapshot=None)


def snapshot_with_the_gate_shut(forger):
    verdict = forger.find("verdict")[1]
    head, body = unpack(forger.members[f"blobs/{verdict.data(dict)['snapshot']}"])
    forger.rewrite(verdict, snapshot=forger.keep(pack(head | {"trail": []}, [body])))


def other_work(forger):
    forger.rewrite(forger.find("verdict")[4], work={"file:tool.sh": "something else"})


def kinder_class(forger):
    forger.rewrite(forger.find("verdict")[3], {"class": "tweak", "near_previous": True})


def longer_minimal_clear(forger):
    forger.rewrite(forger.find("room")[0], {"minimal": 2})
    forger.rescore()


def another_brief(forger):
    forger.rewrite(forger.find("room")[0], brief="Guess.")


def kinder_rules(forger):
    rules = forger.entries[0].data(dict)["rules"] | {"par_allowance": 5}
    forger.rewrite(forger.entries[0], rules=rules)
    forger.rescore()


def skipped_room(forger):
    start, end = (room.header.seq for room in forger.find("room")[1:])
    forger.drop(*forger.entries[start:end])


def another_entrant(forger):
    forger.record["facts"]["entrant"] = "someone-else"


def wrong_score(forger):
    forger.record["facts"]["to_par"] -= 1


def wrong_card(forger):
    forger.record["card"]["rooms"][0]["to_par"] -= 1


def wrong_split(forger):
    forger.record["card"]["rooms"][1]["seconds"] /= 2


def wrong_time(forger):
    forger.record["facts"]["seconds"] /= 2


def wrong_tokens(forger):
    forger.record["facts"]["tokens"] = 5


def void_without_a_ruling(forger):
    forger.record["facts"] |= {"status": "void", "to_par": None}


def score_under_a_void_ruling(forger):
    ruling = {"decision": "void", "reason": "-", "admin": "me", "at": 0, "disputed": ["score"]}
    forger.record["rulings"] = [ruling]
    wrong_score(forger)


def pass_under_an_upholding(forger):
    wrong_verdict(forger)
    ruling = {"decision": "uphold", "reason": "-", "admin": "me", "at": 0, "disputed": ["verdict"]}
    forger.record["rulings"] = [ruling | {"upheld": [0]}]


def wrong_seed(forger):
    forger.seed["seed"] = "ab" * 32


def chosen_seed(forger):
    wrong_seed(forger)
    forger.rewrite(forger.entries[0], seed_sha256=commitment("ab" * 32))


def wrong_secret(forger):
    forger.seed["secret"] = "ab" * 32


def edited_referee(forger):
    source = TINY_ROOMS["riddle"].sources["referees/riddle.py"]
    name = f"blobs/{forger.keep(source.encode())}"
    forger.members[name] += b"\n"


@pytest.fixture
def forger(bundle, signer):
    return Forger(bundle, signer)


async def test_the_forger_alone_breaks_nothing(forger, referees, signer):
    forger.rewrite(forger.entries[0])
    forger.rescore()
    assert conclude(await audit(forger.bundle(), referees, key=signer.public_key)) == "passed"


@pytest.mark.parametrize(
    ("lie", "check"),
    [
        (wrong_verdict, "verdict"),
        (failure_for_a_pass, "verdict"),
        (no_outputs, "verdict"),
        (snapshot_with_the_gate_shut, "verdict"),
        (other_work, "verdict"),
        (pass_under_an_upholding, "verdict"),
        (pass_without_a_snapshot, "snapshots"),
        (kinder_class, "entries"),
        (kinder_rules, "entries"),
        (skipped_room, "entries"),
        (another_entrant, "entries"),
        (longer_minimal_clear, "instance"),
        (another_brief, "instance"),
        (wrong_score, "score"),
        (wrong_card, "score"),
        (void_without_a_ruling, "score"),
        (score_under_a_void_ruling, "score"),
        (wrong_split, "splits"),
        (wrong_time, "splits"),
        (wrong_tokens, "usage"),
        (wrong_seed, "seed"),
        (chosen_seed, "instance"),
        (wrong_secret, "derivation"),
        (edited_referee, "pins"),
    ],
)
async def test_a_signed_lie_fails(forger, referees, signer, lie, check):
    lie(forger)
    checks = await audit(forger.bundle(), referees, key=signer.public_key)
    assert first_failure(checks).name == check


async def test_no_verdict_is_reported_for_a_room_whose_instance_is_wrong(forger, referees):
    forger.rewrite(forger.find("room")[-1], brief="Guess.")
    checks = [check for check in await audit(forger.bundle(), referees) if check.room is not None]
    assert [check.room for check in checks] == [0, 0, 0, 1, 1, 1, 2]
    assert [check.status for check in checks] == ["passed"] * 6 + ["failed"]


async def test_invented_outputs_pass_the_referee_but_not_the_rerun(forger, referees):
    seed = room_seed(forger.seed["seed"], 2)
    factor, dice = Dice(seed, "instance").between(10**6, 10**9), Dice(seed, "suite", 1)
    answers = [b"%d\n" % (dice.between(10**6, 10**9) * factor) for _ in range(3)]
    cases = [{"exit_code": 0, "stdout": len(each), "stderr": 0} for each in answers]
    failure = without_the_second_attempt(forger, *forger.find("verdict")[4:])
    forger.rewrite(failure, {"outcome": "cleared"}, outputs=forger.keep(pack(cases, answers)))
    forger.rescore()
    failed = [check for check in await audit(forger.bundle(), referees) if check.status == "failed"]
    assert [(check.name, check.subject) for check in failed] == [
        ("re-run", "room 3 doubler, attempt 1")
    ]


async def test_an_artifact_is_good_for_one_call_only(forger):
    forger.rewrite(forger.entries[0])
    assert first_failure(await audit(forger.bundle(mint=False), None)).name == "artifacts"


async def test_the_secret_shows_a_seed_that_the_operator_picked(forger, quick_league, played):
    service = quick_league.service
    secret = service.database.query(secret_of, service.run_queries.get(played.id)).secret
    forger.rewrite(forger.entries[0], nonce="one that suits the operator")
    assert first_failure(await audit(forger.bundle(), None, secret=secret)).name == "derivation"


@pytest.mark.parametrize("lie", ["a faster clock", "a dropped failure", "another nonce"])
async def test_receipts_show_what_nothing_else_can(forger, referees, played, lie):
    receipts = read_receipts(receipts_path(played.id))
    if lie == "a faster clock":
        forger.entries = [
            Entry.of(
                msgspec.structs.replace(each.header, clock=each.header.clock // 2), each.payload
            )
            for each in forger.entries
        ]
    elif lie == "a dropped failure":
        failure, success = forger.find("verdict")[:2]
        forger.rewrite(success, {"class": "unique", "near_previous": False})
        forger.drop(forger.entries[failure.header.meta["call"]], failure)
    else:
        receipts = [msgspec.structs.replace(each, nonce="what I sent") for each in receipts]
    forger.rescore()
    assert conclude(await audit(forger.bundle(), referees)) == "passed"
    assert (
        first_failure(await audit(forger.bundle(), None, {played.id: receipts})).name == "receipts"
    )
