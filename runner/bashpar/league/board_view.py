"""A page of a board, and its tables. Clients import this too, so it stays light."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from bashpar.rules.boards import BoardName, Row
from bashpar.rules.standings import Result
from bashpar.tables import Cell, Table, ToPar

_VALUE_NAMES = {"growth": "shaved", "absolute": "to par", "tokens": "tokens", "holdout": "to par"}
_CSV_RESULT_FIELDS = (
    "run",
    "to_par",
    "finished",
    "seconds",
    "tokens",
    "reported_tokens",
    "cost_usd",
    "outage",
)


@dataclass(frozen=True)
class Board:
    season: str
    course: str
    board: BoardName
    sealed: bool
    """A holdout that isn't retired. Its rows have their numbers, and none of the runs behind."""
    total: int
    """Rows on the whole board."""
    offset: int
    rows: Sequence[Row]
    estimated: list[str] = field(default_factory=list)
    """The runs on this page whose tokens and cost are partly the gateway's estimate."""

    def is_estimated(self, result: Result | None) -> bool:
        return result is not None and result.run in self.estimated

    @property
    def span(self) -> str:
        """Say which rows these are, unless they are the whole board."""
        shown = f"rows {self.offset + 1} to {self.offset + len(self.rows)} of {self.total}"
        return shown if len(self.rows) < self.total else ""

    def terminal_table(self) -> Table:
        rows = [_terminal_cells(self.board, it, self.is_estimated(it.result)) for it in self.rows]
        return Table.of(rows, f"{self.board}: {self.season}, {self.course}", self.span)

    def csv_table(self) -> Table:
        """The same columns on every board, with one fact in each."""
        columns = ["rank", "entrant", "mark", "value", "provisional_value", "runs"]
        rows = [
            [
                *(getattr(row, name) for name in columns),
                *_fields(row.baseline, "to_par", "abandoned"),
                *_fields(row.result, *_CSV_RESULT_FIELDS),
                self.is_estimated(row.result),
                self.sealed,
                *_fields(row.baseline, "finished"),
            ]
            for row in self.rows
        ]
        more = "baseline", "baseline_abandoned", *_CSV_RESULT_FIELDS, "estimated", "sealed"
        return Table([*columns, *more, "baseline_finished"], rows)


def dollars(cost_usd: float | None) -> str | None:
    """An unknown cost is blank, and a small one is never shown as nothing."""
    if cost_usd is None:
        return None
    return f"${cost_usd:,.2f}" if cost_usd >= 0.1 or not cost_usd else f"${cost_usd:.2g}"


def _fields(result: Result | None, *names: str) -> list[Cell]:
    return [getattr(result, name) if result else None for name in names]


def _terminal_cells(board: BoardName, row: Row, estimated: bool) -> dict[str, Cell]:
    def number(value: float | None) -> Cell:
        return ToPar(value) if isinstance(value, int) and _VALUE_NAMES[board] == "to par" else value

    result, baseline = row.result, row.baseline
    cells: dict[str, Cell] = {"#": row.rank, "entrant": row.entrant}
    cells[_VALUE_NAMES[board]] = number(row.value)
    cells.setdefault("to par", ToPar(result.to_par) if result else None)
    return cells | {
        "baseline": ToPar(baseline.to_par) if baseline else None,
        "runs": row.runs,
        "seconds": round(result.seconds) if result else None,
        "cost": dollars(result.cost_usd) if result else None,
        "notes": ", ".join(_notes(row, number(row.provisional_value), estimated)) or None,
    }


def _notes(row: Row, better: Cell, estimated: bool) -> list[str]:
    result = row.result
    claimed = f"{result.reported_tokens} " if result and row.mark == "self-reported" else ""
    notes = {
        f"{claimed}{row.mark}": row.mark != "official",
        f"{better!s} provisional": better is not None,
        "DNF": result and not result.finished,
        "baseline DNF": row.baseline and not row.baseline.finished,
        "baseline abandoned": row.baseline and row.baseline.abandoned,
        "⚠ outage": result and result.outage,
        "estimated": estimated,
    }
    return [note for note, applies in notes.items() if applies]
