"""The audit and a replay give every answer again, and a doctored one is caught."""

import json

import pytest

from bashpar.audit.report import conclude
from bashpar.offline_audit import own_referees
from bashpar.publishing.rulings import entrants_own
from bashpar.settings import Settings
from tests.support.backends import QUICKEST
from tests.support.bundles import Forger, audit, bundle_of, first_failure, named, outcome_of
from tests.support.league import bashpar


@pytest.fixture(scope="module")
def bundle(lab):
    run = lab.entrant().open_run("gauge", seed="audited")
    run.call("compare", {"to": 1})
    run.bash("""for to in 1 -1 1; do /tmp/ask.py compare "{\\"to\\": $to}"; done""")
    run.submit(number=-1)
    run.call("compare", {"batch": [{"to": 7}] * 4})
    run.give_up("done")
    outcome_of(lab, run)
    return bundle_of(lab.admin, run)


@pytest.fixture(scope="module")
async def referees():
    async with own_referees(Settings(sandbox=QUICKEST)) as referees:
        yield referees()


def other_answer(forger):
    result = forger.find("result", instrument="compare")[0]
    forger.rewrite(result, output=result.data(dict)["output"].replace("false", "true"))


def other_question(forger):
    forger.rewrite(forger.find("call", tool="compare")[0], args={"to": 1 << 20})


def hidden_question(forger):
    result = forger.find("result", instrument="compare")[0]
    forger.drop(forger.entries[result.header.meta["call"]], result)


def refill_without_its_failure(forger):
    verdict = forger.find("verdict")[0]
    forger.drop(forger.entries[verdict.header.meta["call"]], verdict)
    forger.rescore()


async def test_an_honest_run_passes(bundle, referees):
    checks = await audit(bundle, referees)
    assert (conclude(checks), "instruments" in named(checks, "passed")) == ("passed", True)


@pytest.mark.parametrize(
    "lie", [other_answer, other_question, hidden_question, refill_without_its_failure]
)
async def test_a_lie_fails_even_when_signed(lab, bundle, referees, lie):
    forger = Forger(bundle, lab.service.signer)
    lie(forger)
    failure = first_failure(await audit(forger.bundle(), referees))
    assert (failure.name, entrants_own([failure])) == ("instruments", False)


async def test_a_question_that_fails_only_in_the_audit_cant_hold_a_run(lab, bundle, referees):
    forger = Forger(bundle, lab.service.signer)
    forger.rewrite(forger.find("call", tool="compare")[0], args={"to": -13})
    assert entrants_own([first_failure(await audit(forger.bundle(), referees))])


def test_a_replay_gives_scripts_and_calls_the_same_answers(bundle, tmp_path):
    (path := tmp_path / "run.zip").write_bytes(bundle)
    done = bashpar("rerun", path, "--replay", "--json", home=tmp_path / "home", sandbox=QUICKEST)
    assert json.loads(done.stdout) == {"calls": 6, "differing": []}
