"""Times routes through the damaged mesh, and counts the cut links in a list."""

import heapq
from typing import Any

from bashpar.kit import Instance, Planted, Question, Submission, Verdict, cleared, failed
from rooms.common.questions import require_known


def measure(answer: Any, question: Question) -> int | str:
    source, target, cut = question.args["source"], question.args["target"], set(answer["cut"])
    neighbours: dict[str, list[tuple[str, int]]] = {}
    for number, (one, other, delay) in enumerate(answer["links"]):
        for here, there in (one, other), (other, one):
            working = neighbours.setdefault(here, [])
            if number not in cut:
                working.append((there, delay))
    require_known([source, target], neighbours, "router")
    # The search goes on past the target, so that its time doesn't tell how far away that is.
    delays: dict[str, int] = {}
    waiting = [(0, source)]
    while waiting:
        total, here = heapq.heappop(waiting)
        if here not in delays:
            delays[here] = total
            for there, delay in neighbours[here]:
                if there not in delays:
                    heapq.heappush(waiting, (total + delay, there))
    return delays.get(target, "unreachable")


def judge(instance: Instance, submission: Submission) -> Verdict:
    cut = set(map(frozenset, planted(instance).args["links"]))
    named = set(map(frozenset, submission.args["links"]))
    if not len(submission.args["links"]) == len(named) == len(cut):
        return failed(f"Name exactly {len(cut)} different links.")
    if named == cut:
        return cleared()
    return failed(f"The crews found a cut at {len(named & cut)} of the {len(cut)} links.")


def planted(instance: Instance) -> Planted:
    return _naming(instance, instance.answer["cut"])


def near_miss(instance: Instance) -> Planted:
    cut = instance.answer["cut"]
    whole = next(number for number in range(len(cut) + 1) if number not in cut)
    return _naming(instance, [whole, *cut[1:]])


def _naming(instance: Instance, numbers: list[int]) -> Planted:
    return Planted({"links": [instance.answer["links"][number][:2] for number in numbers]})
