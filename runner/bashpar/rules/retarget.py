"""Retargeting: between seasons, the field's scores turn a course's dials up or down."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from bashpar.errors import InvalidError

VERSION = 1
"""Of the formula. It is published with each result."""
LEAST_FIELD = 5
MOST_STEP = 0.25


@dataclass(frozen=True)
class Dial:
    """One dial of one room. Higher is harder."""

    room: str
    name: str
    value: int
    low: int
    high: int


@dataclass(frozen=True)
class Turn:
    room: str
    dial: str
    low: int
    high: int
    old: int
    new: int


@dataclass(frozen=True)
class Retarget:
    """The inputs beside the result, so that anyone can work it again."""

    version: int
    best_scores: tuple[int, ...]
    target: float
    par: int
    least_field: int
    most_step: float
    step: float
    """The share by which the dials turn: up when positive."""
    turns: tuple[Turn, ...]
    median: float | None = None
    """None when no one had an official score."""


@dataclass(frozen=True)
class Retargeted:
    """What a season's file and manifest say of how its dials came about."""

    season: str
    """The one before it."""
    manifest_sha256: str
    courses: dict[str, Retarget]


def retarget(
    best_scores: Iterable[int],
    dials: Sequence[Dial],
    *,
    target: float,
    par: int,
    least_field: int = LEAST_FIELD,
    most_step: float = MOST_STEP,
) -> Retarget:
    """Turn the dials by the median's distance from the target, as a share of the course's par.

    No dial leaves its range or moves by more than `most_step` of its value, even through
    rounding. A field smaller than `least_field` changes nothing.
    """
    if par < 1 or least_field < 1 or not 0 <= most_step <= 1:
        raise InvalidError("retargeting needs a par and a field of 1 or more, and a step of 0 to 1")
    scores = tuple(sorted(best_scores))
    median = statistics.median(scores) if scores else None
    bound = Fraction(str(most_step))
    step = Fraction(0)
    if median is not None and len(scores) >= least_field:
        step = max(-bound, min(bound, (Fraction(target) - Fraction(median)) / par))
    turns = tuple(_turn(dial, step, bound) for dial in dials)
    return Retarget(
        VERSION, scores, target, par, least_field, most_step, float(step), turns, median
    )


def _turn(dial: Dial, step: Fraction, bound: Fraction) -> Turn:
    reach = int(abs(dial.value) * bound)
    moved = dial.value + max(-reach, min(reach, round(abs(dial.value) * step)))
    new = max(dial.low, min(dial.high, moved))
    return Turn(dial.room, dial.name, dial.low, dial.high, dial.value, new)
