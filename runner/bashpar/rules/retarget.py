"""Retargeting: between seasons, the field's scores turn a course's dials up or down."""

import statistics
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Annotated

from msgspec import Meta

VERSION = 1
"""Of the formula. It is published with each result."""
LEAST_FIELD = 5
MOST_STEP = Fraction(1, 4)

Carry = Annotated[float, Meta(gt=-1, lt=1)]
"""The part of a notch that a dial has been turned past its whole value."""


@dataclass(frozen=True)
class Dial:
    """One dial of one room. Higher is harder."""

    room: str
    name: str
    value: int
    low: int
    high: int


@dataclass(frozen=True)
class DialChange:
    room: str
    dial: str
    low: int
    high: int
    old: int
    new: int
    carried_in: Carry
    carried_on: Carry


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
    turns: tuple[DialChange, ...]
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
    previous: Retarget | None = None,
) -> Retarget:
    """Turn the dials by the median's distance from the target, as a share of the course's par.

    A dial's value moves by whole notches, and the rest of its turn is carried on to the next
    season. `previous` is the retarget that set these dials; one that was set by hand since then
    starts afresh. A field smaller than `LEAST_FIELD` changes nothing.
    """
    scores = tuple(sorted(best_scores))
    median = statistics.median(scores) if scores else None
    step = Fraction(0)
    if median is not None and len(scores) >= LEAST_FIELD:
        step = max(-MOST_STEP, min(MOST_STEP, (Fraction(target) - Fraction(median)) / par))
    earlier = previous.turns if previous else ()
    carried = {(turn.room, turn.dial, turn.new): turn.carried_on for turn in earlier}
    turns = tuple(
        _turn(dial, step, carried.get((dial.room, dial.name, dial.value), 0.0)) for dial in dials
    )
    return Retarget(
        VERSION, scores, target, par, LEAST_FIELD, float(MOST_STEP), float(step), turns, median
    )


def _turn(dial: Dial, step: Fraction, carried: float) -> DialChange:
    # No share of zero is a turn, so a dial at 0 turns as one at 1 does.
    size = max(1, abs(dial.value))
    # A file holds the carry as a float, in which three thirds may fall short of a notch.
    wanted = Fraction(carried).limit_denominator() + size * step
    wanted = max(Fraction(dial.low - dial.value), min(Fraction(dial.high - dial.value), wanted))
    notches, most = int(wanted), max(1, int(size * MOST_STEP))
    new = dial.value + max(-most, min(most, notches))
    rest = float(wanted - notches)
    return DialChange(dial.room, dial.name, dial.low, dial.high, dial.value, new, carried, rest)
