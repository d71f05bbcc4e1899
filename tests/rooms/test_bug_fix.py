import io
import json

import pytest

from bashpar.kit import Dice, Result, Snapshot, Submission
from referees.bug_fix import judge, suite
from rooms.bug_fix import solver_billing
from rooms.bug_fix.codebase import Codebase
from rooms.bug_fix.generator import generate
from tests.support.room_folder import dials_at


def room(seed, level="default", **dials):
    return generate(Dice(seed), dials_at("bug_fix", level) | dials)


def verdict_on(instance, results):
    return judge(instance, Submission({}, Snapshot({}, [], {}, []), results=results))


def totals(codebase, text):
    orders = [json.loads(line) for line in text.splitlines()]
    return [f"{one['id']} {n}" for one, n in zip(orders, codebase.totals(orders), strict=True)]


@pytest.mark.parametrize("seed", range(12))
def test_the_specification_alone_settles_every_total(seed, monkeypatch, capsys):
    instance = room(seed, "high")
    case = suite(instance, Dice(seed))[0]
    monkeypatch.setattr("sys.stdin", io.StringIO(case.stdin))
    solver_billing.main(instance.files["SPEC.md"])
    assert capsys.readouterr().out.splitlines() == case.expected


@pytest.mark.parametrize("seed", range(4))
def test_any_one_bug_left_in_fails(seed):
    instance = room(seed, "high")
    cases = suite(instance, Dice(seed))
    for bug in instance.answer["bugs"]:
        buggy = Codebase(**instance.answer["right"]).changed(bug)
        results = [Result(case, 0, "\n".join(totals(buggy, case.stdin)), "") for case in cases]
        verdict = verdict_on(instance, results)
        assert verdict.outcome == "failed"
        assert '"lines": [' in verdict.feedback


@pytest.mark.parametrize(("subtlety", "least", "most"), [(0, 0, 0), (1, 1, 5), (2, 3, 5)])
def test_subtlety_hides_bugs_from_the_examples(subtlety, least, most):
    instance = room(1, bugs=6, subtlety=subtlety)
    right = Codebase(**instance.answer["right"])
    orders, expected = (instance.files[f"examples/{n}"] for n in ("orders.jsonl", "totals.txt"))
    outputs = [totals(right.changed(bug), orders) for bug in instance.answer["bugs"]]
    assert least <= outputs.count(expected.splitlines()) <= most


def test_the_most_bugs_fit_in_the_fewest_rules():
    for seed in range(5):
        assert len(room(seed, "low", bugs=7).answer["bugs"]) == 7


@pytest.mark.parametrize(
    ("exit_code", "stdout", "hint"),
    [(None, "", "out of time"), (1, "", "KeyError"), (0, "All fixed.", "printed 1 lines")],
)
def test_a_program_that_gives_no_totals_is_told_why(exit_code, stdout, hint):
    instance = room(1)
    results = [Result(case, exit_code, stdout, "KeyError") for case in suite(instance, Dice(1))]
    verdict = verdict_on(instance, results)
    assert verdict.outcome == "failed"
    assert hint in verdict.feedback
