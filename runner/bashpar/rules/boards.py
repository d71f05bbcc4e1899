"""Ranks standings. Only official numbers get a rank, and wall-clock only breaks ties."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal, get_args

from bashpar.rules.standings import Result, Standing

BoardName = Literal["growth", "absolute", "tokens", "holdout"]
Mark = Literal[
    "official", "provisional", "self-reported", "baseline pending", "unconfirmed", "struck"
]

_SECTIONS = get_args(Mark)
"""The order in which a board lists them."""


@dataclass(frozen=True)
class Row:
    rank: int | None
    """Only an official row has one. Rows that tie on the number and the clock share it."""
    entrant: str
    mark: Mark
    value: int | float | None
    """The board's number: Ƀash shaved off the baseline, Ƀash to par, or measured tokens."""
    result: Result | None
    """The run that the row stands on."""
    provisional_value: int | None
    provisional: Result | None
    """A better run than the official one, still waiting for its repeat."""
    baseline: Result | None
    runs: int


def rank(board: BoardName, standings: Iterable[Standing]) -> list[Row]:
    """Return official rows best first, then the marked, unranked ones.

    The holdout's board is the absolute board of a holdout course.
    """

    def merit(row: Row) -> tuple[int, float, float]:
        section = _SECTIONS.index(row.mark)
        if row.value is None or row.result is None:
            return section, 0, 0
        return section, -row.value if board == "growth" else row.value, row.result.seconds

    rows = [row for each in standings if (row := _row(board, each))]
    rows.sort(key=lambda row: (merit(row), row.entrant))
    places: dict[tuple[int, float, float], int] = {}
    return [
        replace(row, rank=places.setdefault(merit(row), place)) if row.mark == "official" else row
        for place, row in enumerate(rows, start=1)
    ]


def _row(board: BoardName, standing: Standing) -> Row | None:
    best = standing.tokens if board == "tokens" else standing.score
    result = best.official or best.provisional
    better = best.provisional if best.official else None
    mark: Mark = result.confirmation if result else "unconfirmed"
    if board == "tokens" and result is None:
        if standing.self_reported is None:
            return None
        result, mark = standing.self_reported, "self-reported"
    if board == "growth" and standing.baseline is None and not standing.awaits_official:
        mark = "baseline pending"
    if standing.struck:
        mark = "struck"
    return Row(
        rank=None,
        entrant=standing.entrant,
        mark=mark,
        value=_value(board, result, standing.baseline),
        result=result,
        provisional_value=_value(board, better, standing.baseline),
        provisional=better,
        baseline=standing.baseline,
        runs=standing.runs,
    )


def _value(board: BoardName, result: Result | None, baseline: Result | None) -> int | None:
    if result is None:
        return None
    if board == "growth":
        return baseline.to_par - result.to_par if baseline else None
    return result.tokens if board == "tokens" else result.to_par
