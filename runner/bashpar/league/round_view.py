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
        title, notes = f"holdout: {self.season}, {self.course}", []
        if shown := self.round:
            title += f", round {shown.number}, {counted(len(shown.seeds), 'seed')}"
            if shown.dropped:
                notes.append(f"Dropped as void: seed {', '.join(map(str, shown.dropped))}.")
            if shown.absent:
                notes.append(f"No result: {', '.join(shown.absent[:20])}.")
        caption = "\n".join(filter(None, [*notes, self.span]))
        return Table.of([*map(_terminal_cells, self.rows)], title, caption)

    def csv_table(self) -> Table:
        """The last columns have the score on each seed that counts."""
        columns = "rank", "entrant", "mark", "value", "low", "high", "runs", "cost_usd"
        number, seeds = (self.round.number, self.round.seeds) if self.round else (None, [])
        rows = [
            [
                *(getattr(row, name) for name in columns),
                *(number, bool(row.close_to), _unconfirmed(row)),
                *(each.to_par for each in row.scores),
            ]
            for row in self.rows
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
        "notes": ", ".join(note for note, applies in notes.items() if applies) or None,
    }
