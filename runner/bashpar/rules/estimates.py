"""Means, shares and paired differences with 95% intervals, for evals and holdout rounds.

Results arrive in clusters: the repeats of one instance. A cluster counts once, at its mean,
since playing an instance again says nothing about the instances that were never played.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import NormalDist, fmean
from typing import TypeVar

from bashpar.rules.statistics import Interval, wilson_interval

Instance = TypeVar("Instance")

ENOUGH_INSTANCES = 10
"""With fewer, an interval rests more on its allowance for the unseen than on the results."""

_CONFIDENCE = 0.975
_POWER = 0.8
_FEWEST_TO_DIFFER = 6
"""Chance alone puts five differences on one side more often than one time in twenty."""


@dataclass(frozen=True)
class Estimate:
    """A mean and its 95% interval, which always has some width."""

    mean: float
    low: float
    high: float


@dataclass(frozen=True)
class Difference:
    """How far the first agent's results lie above the second's, on the instances that both met."""

    estimate: Estimate
    instances: int
    more_instances: int | None
    """How many more would settle a close call four times in five, if the gap seen is the true
    one. None when the call is settled, or there is no gap to go by."""

    @property
    def separated(self) -> bool:
        return self.estimate.low > 0 or self.estimate.high < 0


def estimate_mean(clusters: Iterable[Sequence[float]], bounds: Interval) -> Estimate | None:
    """Estimate the mean of results that can only lie within `bounds`; None without results.

    Each end is Student's, taken as if one more instance had come out at that bound. A plain
    Student interval is far too narrow whenever a rare catastrophe happens not to have been seen.
    """
    values = _cluster_means(clusters)
    return _bounded(values, bounds) if values else None


def estimate_amount(clusters: Iterable[Sequence[float]]) -> Estimate | None:
    """Estimate the mean of an amount with no upper bound, such as cost; None if none was used."""
    clusters = list(clusters)
    most = max((value for cluster in clusters for value in cluster), default=0)
    return estimate_mean(clusters, Interval(0, 2 * most)) if most else None


def estimate_share(clusters: Iterable[Sequence[bool]]) -> Estimate | None:
    """Estimate a share by Wilson's interval, with each cluster as one trial."""
    if not (values := _cluster_means(clusters)):
        return None
    return _estimate(values, *wilson_interval(math.fsum(values), len(values)))


def paired_difference(
    first: Mapping[Instance, Sequence[float]],
    second: Mapping[Instance, Sequence[float]],
    bounds: Interval,
) -> Difference | None:
    """Estimate `first` minus `second`, instance by instance; None if they share no instance.

    Two agents differ if the gap would survive one more instance that went against it as hard as
    any that was seen. Every other end of the interval allows for the worst that `bounds` permit.
    """
    gaps = [fmean(a) - fmean(b) for key, a in first.items() if a and (b := second.get(key))]
    if not gaps:
        return None
    span, widest = bounds.high - bounds.low, max(map(abs, gaps))
    worst = _bounded(gaps, Interval(-span, span))
    contradicted = _interval([*gaps, -math.copysign(widest, worst.mean)])
    if contradicted.low > 0:
        return Difference(_estimate(gaps, contradicted.low, worst.high), len(gaps), None)
    if contradicted.high < 0:
        return Difference(_estimate(gaps, worst.low, contradicted.high), len(gaps), None)
    close = _estimate(gaps, min(worst.low, 0), max(worst.high, 0))
    return Difference(close, len(gaps), _more_instances(gaps, widest))


def _more_instances(gaps: Sequence[float], widest: float) -> int | None:
    gap = abs(fmean(gaps))
    if math.isclose(gap, 0, abs_tol=1e-9):
        return None
    spread = _deviation(gaps) if len(gaps) > 1 else widest
    margin = NormalDist().inv_cdf(_CONFIDENCE) + NormalDist().inv_cdf(_POWER)
    # The second term makes up for the instance that is imagined to go against the gap.
    needed = (margin * spread / gap) ** 2 + 2 * widest / gap
    return max(math.ceil(needed), _FEWEST_TO_DIFFER, len(gaps) + 1) - len(gaps)


def _cluster_means(clusters: Iterable[Sequence[float]]) -> list[float]:
    return [fmean(cluster) for cluster in clusters if cluster]


def _bounded(values: Sequence[float], bounds: Interval) -> Estimate:
    low, high = _interval([*values, bounds.low]).low, _interval([*values, bounds.high]).high
    return _estimate(values, max(low, bounds.low), min(high, bounds.high))


def _estimate(values: Sequence[float], low: float, high: float) -> Estimate:
    mean = fmean(values)
    return Estimate(mean, float(min(low, mean)), float(max(high, mean)))


def _interval(values: Sequence[float]) -> Interval:
    count, mean = len(values), fmean(values)
    margin = _student(count - 1) * _deviation(values) / math.sqrt(count)
    return Interval(mean - margin, mean + margin)


def _deviation(values: Sequence[float]) -> float:
    # `statistics.stdev` works in exact fractions, which is many times slower.
    mean = fmean(values)
    return math.sqrt(math.fsum((value - mean) ** 2 for value in values) / (len(values) - 1))


@lru_cache(maxsize=1024)
def _student(degrees: int) -> float:
    # SciPy takes longer to import than most commands take to run.
    from scipy.special import stdtrit

    return float(stdtrit(degrees, _CONFIDENCE))
