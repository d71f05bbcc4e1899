"""A page of a round's board, and its tables. Clients import this too, so it stays light."""

from collections.abc import Sequence
from dataclasses import dataclass

from bashpar.league.board_view import Board, dollars
from bashpar.rules.rounds import MeanRow, Round
from bashpar.tables import Cell, Table
from bashpar.wording import counted


@dataclass(frozen=True, kw_only=True)
class RoundBoard(Board):
    """The holdout's board, in a season that plays rounds."""

    rows: Sequence[MeanRow]
    round: Round | None
    """None until one is complete."""

    def terminal_table(self) -> Table:
        return _terminal_table(self)

    def csv_table(self) -> Table:
        return _csv_table(self)


def _terminal_table(board: RoundBoard) -> Table:
    """Columns that no row has anything for are left out."""
    cells = [*map(_terminal_cells, board.rows)]
    columns = [name for name in next(iter(cells), {}) if any(row[name] for row in cells)]
    title, notes = f"holdout: {board.season}, {board.course}", []
    if shown := board.round:
        title += f", round {shown.number}, {counted(len(shown.seeds), 'seed')}"
        if shown.dropped:
            notes.append(f"Dropped as void: seed {', '.join(map(str, shown.dropped))}.")
        if shown.absent:
            notes.append(f"No result: {', '.join(shown.absent[:20])}.")
    if len(cells) < board.total:
        notes.append(f"rows {board.offset + 1} to {board.offset + len(cells)} of {board.total}")
    return Table(
        columns, [[row[name] for name in columns] for row in cells], title, "\n".join(notes)
    )


def _csv_table(board: RoundBoard) -> Table:
    """The last columns have the score on each seed that counts."""
    columns = "rank", "entrant", "mark", "value", "low", "high", "runs", "cost_usd"
    number, seeds = (board.round.number, board.round.seeds) if board.round else (None, [])
    rows = [
        [
            *(getattr(row, name) for name in columns),
            *(number, bool(row.close_to), _unconfirmed(row)),
            *(each.to_par for each in row.scores),
        ]
        for row in board.rows
    ]
    more = "round", "too_close", "unconfirmed", *(f"seed_{seed}" for seed in seeds)
    return Table([*columns, *more], rows)


def _unconfirmed(row: MeanRow) -> int:
    return sum(not each.confirmed for each in row.scores)


def _terminal_cells(row: MeanRow) -> dict[str, Cell]:
    notes = {
        row.mark: row.mark != "official",
        f"too close to call with {' and '.join(row.close_to)}": row.close_to,
        f"{_unconfirmed(row)} unconfirmed": _unconfirmed(row),
    }
    return {
        "#": row.rank,
        "entrant": row.entrant,
        "mean to par": f"{row.value:+.2f}",
        "95% interval": f"{row.low:+.1f} to {row.high:+.1f}",
        "cost": dollars(row.cost_usd),
        "notes": ", ".join(note for note, applies in notes.items() if applies),
    }
