"""A holdout's rounds: which one ranks, on which seeds, and each entrant's mean with its interval.

Every figure but cost follows from totals and confirmations, which a sealed holdout shows anyway.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean
from typing import Literal

from bashpar.rules.boards import Row
from bashpar.rules.confirmation import confirm, deciding_repeats
from bashpar.rules.estimates import estimate_mean, paired_difference
from bashpar.rules.facts import RunFacts
from bashpar.rules.rulings import NO_RULINGS, Rulings
from bashpar.rules.settings import Rules
from bashpar.rules.statistics import Interval

_FEWEST_TO_SWEEP = 5
"""Of two equal agents, one wins on every one of so many seeds at most one time in sixteen."""


@dataclass(frozen=True)
class RoundSchedule:
    """A schedule that has started. A round's first opened it, and the rest are latecomers'."""

    round: int
    state: Literal["open", "done", "cancelled"]
    entrants: list[str]
    runs: dict[str, int]
    """The number of each run's seed, from 1."""


@dataclass(frozen=True)
class SeedScore:
    seed: int
    run: str
    repeat: str
    confirmed: bool
    to_par: int
    """The first run's if it is confirmed, or else the worse of the two."""


@dataclass(frozen=True)
class MeanRow(Row):
    """Its `value` is the mean to par. It stands on several runs, so it has no `result`."""

    low: float
    high: float
    """The 95% interval of the mean."""
    close_to: list[str]
    """The neighbours in rank from whom these seeds can't separate the entrant."""
    scores: list[SeedScore]
    cost_usd: float | None
    """The mean of the first runs."""


@dataclass(frozen=True)
class Round:
    number: int
    seeds: list[int]
    """Those that count."""
    dropped: list[int]
    """Those that stayed void for someone."""
    absent: list[str]
    """Entrants without a result: still playing as latecomers, cancelled, or void on every seed."""


def latest_round(
    schedules: Sequence[RoundSchedule],
    runs: Sequence[RunFacts],
    rules: Rules,
    rulings: Rulings = NO_RULINGS,
) -> tuple[Round | None, list[MeanRow]]:
    """Rank the latest complete round. The schedules are one holdout's, in the order of starting."""
    facts = {run.id: run for run in rulings.corrected(runs)}
    for number in sorted({each.round for each in schedules}, reverse=True):
        own = [each for each in schedules if each.round == number]
        if not _is_complete(own[0], facts):
            continue
        scores = _scores([each for each in own if _is_complete(each, facts)], facts, rulings)
        drawn = range(1, rules.round_seeds + 1)
        seeds = [seed for seed in drawn if all(seed in each for each in scores.values())]
        if scores and seeds:
            absent = sorted({name for each in own for name in each.entrants} - scores.keys())
            kept = {name: [each[seed] for seed in seeds] for name, each in scores.items()}
            summary = Round(number, seeds, [seed for seed in drawn if seed not in seeds], absent)
            return summary, _rank(kept, facts, rules, rulings)
    return None, []


def _is_complete(schedule: RoundSchedule, facts: Mapping[str, RunFacts]) -> bool:
    """An admin may send a run of a finished schedule back to its audit."""
    runs = (facts[run] for run in schedule.runs)
    return schedule.state == "done" and all(it.void or it.publication == "published" for it in runs)


def _scores(
    schedules: Sequence[RoundSchedule], facts: Mapping[str, RunFacts], rulings: Rulings
) -> dict[str, dict[int, SeedScore]]:
    """By entrant and seed. Whoever has no score at all is left out, and so drops no seed."""
    seeds = {run: seed for each in schedules for run, seed in each.runs.items()}
    runs = [facts[run] for run in seeds]
    repeats = deciding_repeats(rulings.unstruck(runs))
    scores: dict[str, dict[int, SeedScore]] = defaultdict(dict)
    for run in runs:
        repeat = repeats.get(run.id)
        if run.counts and repeat and run.to_par is not None and repeat.to_par is not None:
            confirmed = confirm(run, repeat) == "official"
            to_par = run.to_par if confirmed else max(run.to_par, repeat.to_par)
            seed = seeds[run.id]
            scores[run.entrant][seed] = SeedScore(seed, run.id, repeat.id, confirmed, to_par)
    return scores


def _rank(
    scores: Mapping[str, list[SeedScore]],
    facts: Mapping[str, RunFacts],
    rules: Rules,
    rulings: Rulings,
) -> list[MeanRow]:
    """Equal means share a rank. A struck run can't be left out of a mean, so it strikes the row."""
    struck = {
        name for name, own in scores.items() if any(rulings.strike_on(name, it.run) for it in own)
    }
    bounds = _bounds([each.to_par for own in scores.values() for each in own], rules)
    rows = [_row(name, own, facts, bounds) for name, own in scores.items()]
    rows.sort(key=lambda row: (row.value, row.entrant))
    ranked = [row for row in rows if row.entrant not in struck]
    close_to = defaultdict(list)
    for better, worse in pairwise(ranked):
        if not _separated(better.scores, worse.scores, bounds):
            close_to[better.entrant].append(worse.entrant)
            close_to[worse.entrant].append(better.entrant)
    places: dict[float | None, int] = {}
    return [
        *(
            replace(row, rank=places.setdefault(row.value, place), close_to=close_to[row.entrant])
            for place, row in enumerate(ranked, start=1)
        ),
        *(replace(row, mark="struck") for row in rows if row.entrant in struck),
    ]


def _bounds(totals: Sequence[int], rules: Rules) -> Interval:
    """Allow for a seed that goes one room better, or worse, than both par and every total seen.

    The course's true bounds would give away how many rooms it has, which is sealed.
    """
    return Interval(min(0, *totals) - rules.par_allowance - 1, max(0, *totals) + rules.cap)


def _row(
    entrant: str, scores: list[SeedScore], facts: Mapping[str, RunFacts], bounds: Interval
) -> MeanRow:
    estimate = estimate_mean(_by_seed(scores).values(), bounds)
    if estimate is None:
        raise ValueError(f"{entrant} has no score")
    costs = [cost for each in scores if (cost := facts[each.run].cost_usd) is not None]
    return MeanRow(
        rank=None,
        entrant=entrant,
        mark="official",
        value=estimate.mean,
        result=None,
        provisional_value=None,
        provisional=None,
        baseline=None,
        runs=len(scores),
        # Rounded, so that an auditor's other build of SciPy gets the same row.
        low=round(estimate.low, 2),
        high=round(estimate.high, 2),
        close_to=[],
        scores=scores,
        cost_usd=fmean(costs) if len(costs) == len(scores) else None,
    )


def _separated(better: list[SeedScore], worse: list[SeedScore], bounds: Interval) -> bool:
    """A paired interval needs six seeds to tell any two apart, so a clean sweep counts as well."""
    swept = all(one.to_par < other.to_par for one, other in zip(better, worse, strict=True))
    if swept and len(better) >= _FEWEST_TO_SWEEP:
        return True
    difference = paired_difference(_by_seed(better), _by_seed(worse), bounds)
    return difference is not None and difference.separated


def _by_seed(scores: Sequence[SeedScore]) -> dict[int, list[int]]:
    return {each.seed: [each.to_par] for each in scores}
