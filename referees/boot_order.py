"""Runs restart drills, and counts the services whose dependency is stated rightly."""

from typing import Any

from bashpar.kit import (
    Instance,
    InvalidQuestionError,
    Planted,
    Question,
    Submission,
    Verdict,
    cleared,
    failed,
)
from rooms.common.questions import require_known


def measure(answer: Any, question: Question) -> int:
    order = question.args["order"]
    require_known(order, set(answer["services"]), "service")
    if len(set(order)) < len(order):
        raise InvalidQuestionError("a drill starts each service at most once")
    up = dict.fromkeys(answer["services"], False) | {"": True}
    for service in order:
        up[service] = up[answer["needs"].get(service, "")]
    return sum(up[service] for service in order)


def judge(instance: Instance, submission: Submission) -> Verdict:
    services, true = instance.answer["services"], instance.answer["needs"]
    stated = submission.args["needs"]
    if unknown := {*stated, *stated.values()} - set(services):
        return failed(f"There is no service {min(unknown)[:40]!r}.")
    right = sum(stated.get(service) == true.get(service) for service in services)
    if right == len(services):
        return cleared()
    return failed(f"That is right for {right} of the {len(services)} services.")


def planted(instance: Instance) -> Planted:
    return Planted({"needs": instance.answer["needs"]})


def near_miss(instance: Instance) -> Planted:
    needs, (first, second, *_) = dict(instance.answer["needs"]), instance.answer["services"]
    if needs.pop(first, None) is None:
        needs[first] = second
    return Planted({"needs": needs})
