"""Printing: JSON for programs, and tables and text in which users' text stays text."""

import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import msgspec

from bashpar.errors import InvalidError
from bashpar.tables import Table, ToPar, printable
from bashpar.wire import Scorecard

Part = str | Table
"""Of what a command prints for people."""

_MARKS = {"unique": "x", "tweak": "~", "identical": "="}


def print_json(value: object) -> None:
    import json

    # ASCII only, so that it is safe in a terminal too.
    print(json.dumps(msgspec.to_builtins(value), indent=2))


def say(text: str = "", *, error: bool = False) -> None:
    print(printable(text, multiline=True), file=sys.stderr if error else sys.stdout, flush=True)


def error_text(error: Exception) -> str:
    """Word an error as a command's last output, with any notes that were added on its way up."""
    text = str(error)
    if isinstance(error, OSError) and error.filename:
        text = f"{error.filename}: {error.strerror}"
    lines = [f"bashpar: {text}", *getattr(error, "__notes__", [])]
    return printable("\n".join(lines), multiline=True)


def asks_first(yes: bool) -> bool:
    """Tell whether to ask before acting: only at a terminal, and only without `--yes`."""
    return not yes and sys.stdin.isatty()


def print_result(value: object, for_people: Part | Iterable[Part], as_json: bool) -> None:
    """Print a command's result: the value as JSON, or else its texts and tables."""
    if as_json:
        print_json(value)
    else:
        print_parts([for_people] if isinstance(for_people, str | Table) else for_people)


def print_parts(parts: Iterable[Part]) -> None:
    for part in parts:
        print_table(part) if isinstance(part, Table) else say(part)


def require_one_format(*, as_json: bool, as_csv: bool) -> None:
    if as_json and as_csv:
        raise InvalidError("choose one of --csv and --json")


def print_data(value: object, sheet: Callable[[], Table], *, as_json: bool, as_csv: bool) -> bool:
    """Print the value as JSON or the sheet as CSV, and tell whether either was asked for."""
    require_one_format(as_json=as_json, as_csv=as_csv)
    if as_json:
        print_json(value)
    elif as_csv:
        sys.stdout.write(sheet().to_csv())
    return as_json or as_csv


def print_table(table: Table) -> None:
    from rich.console import Console

    # Without a terminal Rich assumes 80 columns, and would fold what a pipe can take whole.
    Console(width=None if sys.stdout.isatty() else 200, highlight=False).print(table)


@contextmanager
def progress_bar(doing: str, plays: int) -> Iterator[Callable[[], None]]:
    """Yield the function to call after each play."""
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    console = Console(stderr=True)
    with Progress(
        *Progress.get_default_columns(),
        MofNCompleteColumn(),
        console=console,
        transient=True,
        disable=not console.is_terminal,
        # Redirecting would send a report that is piped to a file to the terminal instead.
        redirect_stdout=Console().is_terminal,
    ) as bar:
        task = bar.add_task(doing, total=plays)
        yield lambda: bar.advance(task)


def scorecard_table(card: Scorecard, title: str = "") -> Table:
    rows = [
        (
            number,
            room.name,
            room.par,
            len(room.outcomes) or None,
            "".join(
                _MARKS[kind] if outcome == "failed" else "o"
                for outcome, kind in zip(room.outcomes, room.classes, strict=True)
            )[:20],
            None if room.to_par is None else ToPar(room.to_par),
            room.label,
            room.seconds,
        )
        for number, room in enumerate(card.rooms, start=1)
    ]
    total = None if card.to_par is None else ToPar(card.to_par)
    return Table(
        ("#", "room", "par", "Ƀash", "attempts", "to par", "result", "seconds"),
        [*rows, (None, "total", None, None, "", total, card.status, card.seconds)],
        title,
        "o passed; failed: x unique, ~ tweak, = identical\n"
        "A one-shot earns a bonus. The total time includes opening rooms.",
    )
