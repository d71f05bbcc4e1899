"""Tables for terminals and spreadsheets, in which users' text stays text."""

import csv
import io
import re
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import rich.table


class ToPar(int):
    """A score. People read it with its sign, as in golf; a spreadsheet gets the plain number."""

    def __str__(self) -> str:
        return f"{self:+d}" if self else "E"


Cell = str | int | float | Decimal | bool | None
"""None is unknown, and is shown blank."""

_UNPRINTABLE = re.compile(
    "[\x00-\x1f\x7f-\x9f"  # Control characters, which begin every escape sequence.
    "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"  # These reorder the text around them.
    "\u2028\u2029"  # Line and paragraph separators.
    "\ud800-\udfff]"  # Lone surrogates can't be encoded.
)
_FORMULA_STARTS = tuple("=+-@\uff1d\uff0b\uff0d\uff20")


def printable(text: str, *, multiline: bool = False) -> str:
    r"""Spell out, as in `\x1b`, whatever a terminal would obey instead of showing.

    With `multiline`, line ends and tabs are kept. Rich markup is untouched: print the result with
    `markup=False` or as a `rich.text.Text`.
    """
    kept = "\n\t" if multiline else ""
    if multiline:
        text = text.replace("\r\n", "\n")
    return _UNPRINTABLE.sub(
        lambda found: found[0] if found[0] in kept else ascii(found[0])[1:-1], text
    )


def moment(epoch_seconds: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime(epoch_seconds))


@dataclass(frozen=True)
class Table:
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    title: str = ""
    caption: str = ""
    """Shown under the table in a terminal. A CSV has neither title nor caption."""

    @classmethod
    def of(cls, records: Sequence[Mapping[str, Cell]], title: str, caption: str = "") -> Self:
        """Make a column of each key, unless no record has anything for it."""
        keys = records[0] if records else ()
        columns = [key for key in keys if any(each[key] is not None for each in records)]
        return cls(columns, [[each[key] for key in columns] for each in records], title, caption)

    def to_csv(self) -> str:
        """Numbers stay numbers. Text that a spreadsheet would run gets a leading apostrophe."""
        out = io.StringIO()
        # Quoted, or a spreadsheet that splits on semicolons would find new cells inside text.
        writer = csv.writer(out, quoting=csv.QUOTE_NONNUMERIC)
        writer.writerows(map(_csv_cell, row) for row in [self.columns, *self.rows])
        return out.getvalue()

    def __rich__(self) -> "rich.table.Table":
        """Let `Console().print(table)` draw it."""
        # Imported here so that commands which print JSON start sooner.
        import rich.box
        import rich.table
        from rich.text import Text

        table = rich.table.Table(
            title=Text(printable(self.title), style="bold"),
            caption=Text(printable(self.caption, multiline=True), style="dim"),
            title_justify="left",
            caption_justify="left",
            box=rich.box.SIMPLE_HEAD,
            show_edge=False,
            pad_edge=False,
            collapse_padding=True,
        )
        for index, column in enumerate(self.columns):
            numeric = any(_is_number(row[index]) for row in self.rows)
            # Folded, because an id or a hash that is cut short can't be copied.
            table.add_column(
                Text(printable(column)), justify="right" if numeric else "left", overflow="fold"
            )
        for row in self.rows:
            table.add_row(*(Text(_shown(cell)) for cell in row))
        return table


def _is_number(cell: Cell) -> bool:
    return isinstance(cell, int | float | Decimal) and not isinstance(cell, bool)


def _shown(cell: Cell) -> str:
    if cell is None:
        return ""
    if isinstance(cell, bool):
        return "yes" if cell else "no"
    if isinstance(cell, float):
        return f"{cell:,.2f}" if abs(cell) >= 1 else f"{cell:.3g}"
    return printable(str(cell))


def _csv_cell(cell: Cell) -> Cell:
    if isinstance(cell, ToPar):
        return int(cell)
    if not isinstance(cell, str):
        return cell
    text = printable(cell)
    return f"'{text}" if text.lstrip().startswith(_FORMULA_STARTS) else text
