"""The arithmetic behind the figures: intervals, percentiles and the frontier."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import groupby
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

Merit = tuple[float, ...]
"""How well an entry did, compared part by part. More is better."""

# Student's t at 97.5%, by degrees of freedom. Between rows the wider value serves.
_STUDENT_T = {
    1: 12.706,
    2: 4.303,
    3: 3.182,
    4: 2.776,
    5: 2.571,
    6: 2.447,
    7: 2.365,
    8: 2.306,
    9: 2.262,
    10: 2.228,
    15: 2.131,
    20: 2.086,
    30: 2.042,
    60: 2.0,
}


class Interval(NamedTuple):
    low: float
    high: float

    def overlaps(self, other: "Interval") -> bool:
        return self.low <= other.high and other.low <= self.high


def wilson_interval(successes: float, trials: int) -> Interval:
    """Return the 95% Wilson score interval of a rate seen in one or more trials."""
    z = NormalDist().inv_cdf(0.975)
    centre = (successes + z**2 / 2) / (trials + z**2)
    margin = z * math.sqrt(successes * (trials - successes) / trials + z**2 / 4) / (trials + z**2)
    # Rounding would otherwise leave a rate of exactly 0 or 1 just outside its own interval.
    return Interval(
        0.0 if successes == 0 else centre - margin, 1.0 if successes == trials else centre + margin
    )


def mean_interval(values: Sequence[float]) -> Interval:
    """Return the 95% Student interval of the mean, which is unbounded below two values."""
    if len(values) < 2:
        return Interval(-math.inf, math.inf)
    t = _STUDENT_T[max(degrees for degrees in _STUDENT_T if degrees < len(values))]
    mean, margin = fmean(values), t * stdev(values) / math.sqrt(len(values))
    return Interval(mean - margin, mean + margin)


def ranks(merits: Sequence[Merit]) -> list[int]:
    """Rank each merit from 1. Ties share the better rank."""
    ascending = sorted(merits)
    return [len(merits) - bisect_right(ascending, merit) + 1 for merit in merits]


def percentiles(merits: Sequence[Merit]) -> list[float | None]:
    """Place each merit from 100, the best, to 0. Ties share their mean; a lone one has none."""
    if len(merits) == 1:
        return [None]
    ascending = sorted(merits)
    places = [(bisect_left(ascending, m) + bisect_right(ascending, m) - 1) / 2 for m in merits]
    return [100 * place / (len(merits) - 1) for place in places]


def frontier(costs: Sequence[float | None], merits: Sequence[Merit]) -> list[bool | None]:
    """Say of each entry whether no other is both cheaper and better; None without a cost."""
    on_frontier: list[bool | None] = [None] * len(costs)
    priced = sorted((cost, index) for index, cost in enumerate(costs) if cost is not None)
    best_cheaper: Merit = ()
    for _, same_cost in groupby(priced, key=lambda pair: pair[0]):
        indexes = [index for _, index in same_cost]
        for index in indexes:
            on_frontier[index] = merits[index] >= best_cheaper
        best_cheaper = max(best_cheaper, *(merits[index] for index in indexes))
    return on_frontier
