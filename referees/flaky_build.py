"""Runs the flaky build, and counts the right pairs in a report."""

from typing import Any

from bashpar.kit import Instance, Planted, Question, Submission, Verdict, cleared, failed
from rooms.common.questions import require_known
from rooms.flaky_build.generator import RED_WITH_CONFLICT, RED_WITHOUT


def measure(answer: Any, question: Question) -> str:
    require_known(question.args["flags"], set(answer["flags"]), "flag")
    on = set(question.args["flags"])
    conflicts = sum((first in on) & (second in on) for first, second in answer["pairs"])
    red = question.dice.chance(RED_WITH_CONFLICT if conflicts else RED_WITHOUT)
    return "red" if red else "green"


def judge(instance: Instance, submission: Submission) -> Verdict:
    true = set(map(frozenset, instance.answer["pairs"]))
    named = set(map(frozenset, submission.args["pairs"]))
    if not len(submission.args["pairs"]) == len(named) == len(true):
        return failed(f"Name different pairs, exactly {len(true)} in all.")
    if named == true:
        return cleared()
    return failed(f"Right pairs: {len(named & true)} of {len(true)}.")


def planted(instance: Instance) -> Planted:
    return Planted({"pairs": instance.answer["pairs"]})


def near_miss(instance: Instance) -> Planted:
    (first, second), *others = instance.answer["pairs"]
    other = next(flag for flag in instance.answer["flags"] if flag not in (first, second))
    return Planted({"pairs": [[first, other], *others]})
