"""What a ruling would change: who moves on which board, and which runs score anew."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bashpar.rules.boards import BoardName, Mark, Row


@dataclass(frozen=True)
class Place:
    rank: int | None
    mark: Mark
    value: float | None
    baseline: int | None


@dataclass(frozen=True)
class Move:
    course: str
    board: BoardName
    entrant: str
    before: Place | None
    after: Place | None
    """None where the board has no row for them."""


@dataclass(frozen=True)
class RunChange:
    run: str
    entrant: str
    before: int | None
    after: int | None
    """Its score, to par."""
    returned: bool
    """It is given back to the entrant's quota."""


@dataclass(frozen=True)
class Preview:
    moves: list[Move]
    runs: list[RunChange]


def moves(
    course: str, board: BoardName, before: Sequence[Row], after: Sequence[Row]
) -> Iterator[Move]:
    old, new = ({row.entrant: _place(board, row) for row in rows} for rows in (before, after))
    for entrant in old | new:
        if old.get(entrant) != new.get(entrant):
            yield Move(course, board, entrant, old.get(entrant), new.get(entrant))


def _place(board: BoardName, row: Row) -> Place:
    baseline = row.baseline.to_par if row.baseline and board == "growth" else None
    return Place(row.rank, row.mark, row.value, baseline)
