"""An eval's report, from its cells. Scores are to par, so lower is better."""

import heapq
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence, Set
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TypeVar

from bashpar.rules.estimates import (
    ENOUGH_INSTANCES,
    Estimate,
    estimate_amount,
    estimate_mean,
    estimate_share,
    paired_difference,
)
from bashpar.rules.evals import EvalProgress
from bashpar.rules.grouping import grouped
from bashpar.rules.statistics import Interval
from bashpar.wording import counted

T = TypeVar("T")
Instance = tuple[str, str | None]
"""A room, and its seed if it takes one."""

_WORST_RUNS = 3


@dataclass(frozen=True, slots=True)
class EvalCell:
    agent: str
    room: str
    """The course's name, if it was played whole."""
    seed: str | int
    repeat: int
    """From 1."""
    run: str | None = None
    status: str = "queued"
    """`queued`, `live`, how the run ended, or `deleted`."""
    to_par: int | None = None
    """None unless the run counts."""
    cleared: bool = False
    first_try: bool = False
    tokens: int | None = None
    cost_usd: float | None = None
    """None if the price is unknown, or no model was used."""
    seconds: float | None = None
    reason: str | None = None


@dataclass(frozen=True, kw_only=True)
class AgentFigures:
    """Each estimate is for one run, and is None if there is nothing to make it from."""

    name: str
    runs: int
    """Those that count: all that are over and not void."""
    instances: int
    too_few: bool
    to_par: Estimate | None
    cleared: Estimate | None
    first_try: Estimate | None
    """The share cleared with no failed attempt."""
    tokens: Estimate | None
    cost_per_run: Estimate | None
    cost_usd: float | None
    """Of all its runs that count. None if a price is unknown, or no model was used."""


@dataclass(frozen=True, kw_only=True)
class Comparison:
    a: str
    b: str
    to_par: Estimate | None
    """`a` minus `b`, on the instances that both played."""
    instances: int
    better: str | None
    """None unless the data tell them apart."""
    more_seeds: int | None
    """How many would probably settle a close call."""
    words: str


@dataclass(frozen=True, kw_only=True)
class RoomFigures:
    room: str
    agent: str
    runs: int
    cleared: int
    first_try: int
    to_par: Estimate | None
    worst: list[EvalCell]
    """Worst first, leaving out runs that couldn't have been better."""


@dataclass(frozen=True, kw_only=True)
class EvalReport:
    id: str
    progress: EvalProgress
    agents: list[AgentFigures]
    differences: list[Comparison]
    rooms: list[RoomFigures]
    cells: list[EvalCell]
    void: list[EvalCell]
    """Every try that was void, also where the cell was played again."""
    notes: list[str]
    """What a reader should know before trusting the figures."""


def build_report(
    progress: EvalProgress,
    cells: list[EvalCell],
    void: list[EvalCell],
    bounds: Interval,
    fixed_rooms: Set[str],
) -> EvalReport:
    """`bounds` are a run's best and worst score. All seeds of a fixed room are one instance."""
    played: dict[str, defaultdict[Instance, list[EvalCell]]] = {
        name: defaultdict(list) for name in progress.agents
    }
    for cell in cells:
        if cell.to_par is not None:
            seed = None if cell.room in fixed_rooms else str(cell.seed)
            played[cell.agent][cell.room, seed].append(cell)
    rooms = list(dict.fromkeys(cell.room for cell in cells))
    seeded = len(set(rooms) - fixed_rooms)
    agents = [_agent(name, list(own.values()), bounds) for name, own in played.items()]
    scores = {
        name: dict(zip(own, _values(own.values(), _to_par), strict=True))
        for name, own in played.items()
    }
    clusters = (cluster for own in played.values() for cluster in own.values())
    by_room = grouped(clusters, lambda cluster: (cluster[0].room, cluster[0].agent))
    return EvalReport(
        id=progress.id,
        progress=progress,
        agents=agents,
        differences=[_compare(a, b, scores, bounds, seeded) for a, b in combinations(played, 2)],
        rooms=[_room(room, name, by_room[room, name], bounds) for room in rooms for name in played],
        cells=cells,
        void=void,
        notes=[*_unfinished(progress), *_notes(agents, cells, void)],
    )


def with_progress(report: EvalReport, progress: EvalProgress) -> EvalReport:
    """Return the report's figures under a later progress."""
    lasting = report.notes[len(_unfinished(report.progress)) :]
    return replace(report, progress=progress, notes=[*_unfinished(progress), *lasting])


def _agent(name: str, clusters: Sequence[list[EvalCell]], bounds: Interval) -> AgentFigures:
    cells = [cell for cluster in clusters for cell in cluster]
    metered = [cell for cell in cells if cell.tokens]
    priced = bool(metered) and all(cell.cost_usd is not None for cell in metered)
    costs = _values(clusters, lambda cell: cell.cost_usd or 0)
    return AgentFigures(
        name=name,
        runs=len(cells),
        instances=len(clusters),
        too_few=len(clusters) < ENOUGH_INSTANCES,
        to_par=estimate_mean(_values(clusters, _to_par), bounds),
        cleared=estimate_share(_values(clusters, lambda cell: cell.cleared)),
        first_try=estimate_share(_values(clusters, lambda cell: cell.first_try)),
        tokens=estimate_amount(_values(clusters, lambda cell: cell.tokens or 0)),
        cost_per_run=estimate_amount(costs) if priced else None,
        cost_usd=math.fsum(map(math.fsum, costs)) if priced else None,
    )


def _compare(
    a: str, b: str, scores: dict[str, dict[Instance, list[int]]], bounds: Interval, seeded: int
) -> Comparison:
    found = paired_difference(scores[a], scores[b], bounds)
    if found is None:
        words = f"{a} and {b} have played no instance in common."
        return Comparison(
            a=a, b=b, to_par=None, instances=0, better=None, more_seeds=None, words=words
        )
    gap = found.estimate
    ahead, behind = (a, b) if gap.mean <= 0 else (b, a)
    low, high = (-gap.high, -gap.low) if gap.mean <= 0 else (gap.low, gap.high)
    lead = f"{abs(gap.mean):.2f} Ƀash a run (95%: {low:+.2f} to {high:+.2f})"
    more = found.more_instances
    more_seeds = math.ceil(more / seeded) if more and seeded else None
    if found.separated:
        words = f"{ahead} is better than {behind}, by {lead}."
    elif more is None:
        words = f"{a} and {b} can't be told apart: they differ by {lead}."
    else:
        needed = counted(more_seeds, "more seed") if more_seeds else counted(more, "more room")
        words = (
            f"{a} and {b} can't be told apart: {ahead} leads by {lead}. "
            f"If that lead is real, about {needed} would show it."
        )
    return Comparison(
        a=a,
        b=b,
        to_par=gap,
        instances=found.instances,
        better=ahead if found.separated else None,
        more_seeds=more_seeds,
        words=words,
    )


def _room(
    room: str, agent: str, clusters: Sequence[list[EvalCell]], bounds: Interval
) -> RoomFigures:
    cells = [cell for cluster in clusters for cell in cluster]
    flawed = (cell for cell in cells if _to_par(cell) > bounds.low)
    return RoomFigures(
        room=room,
        agent=agent,
        runs=len(cells),
        cleared=sum(cell.cleared for cell in cells),
        first_try=sum(cell.first_try for cell in cells),
        to_par=estimate_mean(_values(clusters, _to_par), bounds),
        worst=heapq.nlargest(_WORST_RUNS, flawed, key=_to_par),
    )


def _unfinished(progress: EvalProgress) -> list[str]:
    if progress.state == "done":
        return []
    why = f": {progress.reason}" if progress.reason else ""
    played = f"{progress.played:,} of {progress.total:,} runs are played"
    return [f"{played}, and the eval is {progress.state}{why}."]


def _notes(
    agents: list[AgentFigures], cells: list[EvalCell], void: list[EvalCell]
) -> Iterable[str]:
    if thin := [agent.instances for agent in agents if agent.too_few]:
        yield (
            f"Too few runs to trust the intervals: {counted(min(thin), 'instance')}, where "
            f"{ENOUGH_INSTANCES} are the least. Add seeds or rooms; repeats add no instance."
        )
    if void:
        unscored = sum(cell.status == "void" for cell in cells)
        rest = f"{counted(unscored, 'cell')} stayed void" if unscored else "each is played again"
        yield f"Void, and not counted: {counted(len(void), 'run')}; {rest}."
    if deleted := sum(cell.status == "deleted" for cell in cells):
        yield f"Deleted since, and not counted: {counted(deleted, 'run')}."


def _values(clusters: Iterable[list[EvalCell]], of: Callable[[EvalCell], T]) -> list[list[T]]:
    return [[of(cell) for cell in cluster] for cluster in clusters]


def _to_par(cell: EvalCell) -> int:
    return cell.to_par or 0
