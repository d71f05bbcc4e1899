"""The published figures of world tasks. A figure that can't be known is None, never zero."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean

from bashpar.rules.grouping import grouped
from bashpar.rules.progress import HOUR_SECONDS
from bashpar.rules.statistics import (
    Merit,
    frontier,
    mean_interval,
    percentiles,
    ranks,
    wilson_interval,
)
from bashpar.rules.world_result import Ranking, WorldResult


@dataclass(frozen=True)
class Entry:
    """A model, at a reasoning effort, on one harness."""

    model: str
    effort: str | None = None
    """None for the harness's default."""
    harness: str = ""

    @property
    def label(self) -> str:
        return f"{self.model} · {self.effort}" if self.effort else self.model


@dataclass(frozen=True)
class Trial:
    """One attempt at a task."""

    entry: Entry
    result: WorldResult
    cost_usd: float | None = None
    outage: bool = False
    estimated: bool = False


@dataclass(frozen=True)
class TaskRow:
    """One entry's figures for one task."""

    entry: Entry
    rank: int
    unseparated: bool
    """The data can't tell this row from the one above or below it."""
    percentile: float | None
    attempts: int
    met: int
    share_met: float
    share_low: float
    share_high: float
    mean_seconds: float | None
    best_seconds: float | None
    mean_score: float | None
    mean_xp: float
    best_level: int
    xp_per_hour: float | None
    priced: int
    """How many attempts have a cost, and so stand behind `cost_per_attempt`."""
    cost_per_attempt: float | None
    cost_per_success: float | None
    on_frontier: bool | None
    outages: int
    """How many attempts were paused by a provider's outage."""
    estimated: bool = False
    """Some attempt's cost is partly the gateway's estimate."""


@dataclass(frozen=True)
class CrossRow:
    """One entry's standing across tasks."""

    entry: Entry
    percentiles: dict[str, float | None]
    """Has every task; None where the entry didn't play, or played alone."""
    mean_percentile: float | None
    tasks: int
    """How many percentiles the mean covers."""


class _Cell:
    """The attempts of one entry at one task."""

    def __init__(self, trials: Sequence[Trial], ranking: Ranking) -> None:
        self.trials = trials
        self.entry = trials[0].entry
        self.results = [trial.result for trial in trials]
        self.times = [r.met_seconds for r in self.results if r.met_seconds is not None]
        self.scores = [r.score for r in self.results if r.score is not None]
        self.xp = [float(result.xp_earned) for result in self.results]
        self.costs = [trial.cost_usd for trial in trials if trial.cost_usd is not None]
        self.share_met = len(self.times) / len(trials)
        self.share_interval = wilson_interval(len(self.times), len(trials))
        self._by_share = ranking == "time"
        self._ranked_values = {
            "time": [-seconds for seconds in self.times],
            "score": self.scores,
            "xp": self.xp,
        }[ranking]
        mean = fmean(self._ranked_values) if self._ranked_values else -math.inf
        self.merit: Merit = (self.share_met, mean) if self._by_share else (mean,)

    def is_separated_from(self, other: "_Cell") -> bool:
        """Say whether the 95% intervals of the figure that orders the two are apart."""
        if self._by_share and self.share_met != other.share_met:
            return not self.share_interval.overlaps(other.share_interval)
        return not mean_interval(self._ranked_values).overlaps(mean_interval(other._ranked_values))

    def row(
        self, rank: int, unseparated: bool, percentile: float | None, on_frontier: bool | None
    ) -> TaskRow:
        hours = math.fsum(result.play_seconds for result in self.results) / HOUR_SECONDS
        # Leaving out an unpriced attempt would make each success look cheaper than it was.
        success_is_priced = self.times and len(self.costs) == len(self.trials)
        return TaskRow(
            entry=self.entry,
            rank=rank,
            unseparated=unseparated,
            percentile=percentile,
            attempts=len(self.trials),
            met=len(self.times),
            share_met=self.share_met,
            share_low=self.share_interval.low,
            share_high=self.share_interval.high,
            mean_seconds=_mean(self.times),
            best_seconds=min(self.times, default=None),
            mean_score=_mean(self.scores),
            mean_xp=fmean(self.xp),
            best_level=max(result.level for result in self.results),
            xp_per_hour=sum(self.xp) / hours if hours else None,
            priced=len(self.costs),
            cost_per_attempt=_mean(self.costs),
            cost_per_success=math.fsum(self.costs) / len(self.times) if success_is_priced else None,
            on_frontier=on_frontier,
            outages=sum(trial.outage for trial in self.trials),
            estimated=any(trial.estimated for trial in self.trials),
        )


def task_table(trials: Iterable[Trial], ranking: Ranking) -> list[TaskRow]:
    """Return one row for each entry, best first, whatever order the attempts come in."""
    by_entry = grouped(trials, lambda trial: trial.entry)
    cells = [_Cell(by_entry[entry], ranking) for entry in _alphabetical(by_entry)]
    cells.sort(key=lambda cell: cell.merit, reverse=True)
    merits = [cell.merit for cell in cells]
    unseparated = {
        cell.entry
        for above, below in pairwise(cells)
        if not above.is_separated_from(below)
        for cell in (above, below)
    }
    on_frontier = frontier([_mean(cell.costs) for cell in cells], merits)
    return [
        cell.row(rank, cell.entry in unseparated, percentile, efficient)
        for cell, rank, percentile, efficient in zip(
            cells, ranks(merits), percentiles(merits), on_frontier, strict=True
        )
    ]


def cross_task_table(tables: Mapping[str, Sequence[TaskRow]]) -> list[CrossRow]:
    """Join the tables of several tasks: best mean percentile first, then most tasks."""
    by_entry: dict[Entry, dict[str, float | None]] = defaultdict(lambda: dict.fromkeys(tables))
    for task, table in tables.items():
        for row in table:
            by_entry[row.entry][task] = row.percentile
    rows = []
    for entry in _alphabetical(by_entry):
        known = [percentile for percentile in by_entry[entry].values() if percentile is not None]
        rows.append(CrossRow(entry, by_entry[entry], _mean(known), tasks=len(known)))
    return sorted(rows, key=lambda row: (row.mean_percentile or 0, row.tasks), reverse=True)


def _mean(values: Sequence[float]) -> float | None:
    return fmean(values) if values else None


def _alphabetical(entries: Iterable[Entry]) -> list[Entry]:
    return sorted(entries, key=lambda entry: (entry.label, entry.harness))
