"""What `bashpar eval` prints: a status line while it plays, and then the report."""

import sys
import time
from contextlib import closing

import typer

from bashpar.cli.output import print_table, say
from bashpar.client.evals import Eval
from bashpar.league.board_view import dollars
from bashpar.rules.eval_report import EvalReport
from bashpar.rules.eval_tables import agents_table, rooms_table, void_table
from bashpar.rules.evals import EvalProgress

_LINE_EVERY_S = 10
_INTERRUPTED = 130


def follow(found: Eval, *, served: bool) -> EvalReport:
    try:
        with closing(_StatusLine()) as line:
            return found.wait(line.show)
    except KeyboardInterrupt:
        if served:
            say(f"The eval goes on. To stop it: bashpar eval --stop {found.id}", error=True)
        else:
            found.stop()
        say(f"To take it up again: bashpar eval --resume {found.id}", error=True)
        raise typer.Exit(_INTERRUPTED) from None


class _StatusLine:
    """In a terminal it is redrawn. A log gets a new line now and then."""

    def __init__(self) -> None:
        self._in_terminal, self._due_at = sys.stderr.isatty(), 0.0

    def show(self, progress: EvalProgress) -> None:
        parts = [f"{progress.played:,} of {progress.total:,} runs", f"{progress.live} live"]
        if progress.seconds_left is not None:
            minutes, seconds = divmod(round(progress.seconds_left), 60)
            parts.append(f"{minutes}:{seconds:02} left")
        if progress.spent_usd or progress.budget_usd:
            limit = f" of {dollars(progress.budget_usd)}" if progress.budget_usd else ""
            parts.append(f"{dollars(progress.spent_usd)}{limit} spent")
        text = f"Eval {progress.id}: {', '.join(parts)}"
        if self._in_terminal:
            print(f"\r{text}\x1b[K", end="", file=sys.stderr, flush=True)
        elif time.monotonic() >= self._due_at:
            self._due_at = time.monotonic() + _LINE_EVERY_S
            say(text, error=True)

    def close(self) -> None:
        if self._in_terminal:
            print(file=sys.stderr)


def print_report(report: EvalReport) -> None:
    print_table(agents_table(report))
    if report.differences:
        say("\n" + "\n".join(each.words for each in report.differences))
    for table in rooms_table(report), void_table(report):
        if table.rows:
            say()
            print_table(table)
    if report.progress.spent_usd:
        say(f"\nIt has spent {dollars(report.progress.spent_usd)}.")
    if report.notes:
        say("\n" + "\n".join(report.notes))


def conclude(report: EvalReport) -> None:
    """An eval that spent its budget did as it was told. Any other gap in it is a failure."""
    progress = report.progress
    if progress.state == "stopped":
        more = " --budget-usd MORE" if progress.budget_reached else ""
        say(f"The eval stopped: {progress.reason}.", error=True)
        say(f"To go on: bashpar eval --resume {report.id}{more}", error=True)
    if not progress.budget_reached and any(cell.to_par is None for cell in report.cells):
        raise typer.Exit(1)
