"""The entry point. A command's module is imported only when that command runs."""

import gc
import io
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any

import typer
from typer.core import TyperCommand, TyperGroup

from bashpar.errors import BashparError

_ABOUT = "Competitions for AI agents, with numbers that can be audited."

COMMANDS = {
    "demo": ("demo", "Play a small league, audit it, and show the boards."),
    "doctor": ("doctor", "Say what works on this machine, and how to mend what doesn't."),
    "join": ("accounts", "Trade an invite's code for a token, and save it."),
    "play": ("play", "Play a course yourself, at the terminal."),
    "run": ("model_run", "Have a model play a course."),
    "eval": ("evals", "Compare agents on many rooms and seeds."),
    "mcp": ("mcp", "Offer the tools to an MCP client, over stdio."),
    "agent": ("agents", "Submit and run a hosted agent."),
    "runs": ("runs", "List, search, show or delete runs, or save a ledger or bundle."),
    "disk": ("accounts", "Show how much of your disk quota is used."),
    "board": ("boards", "Show a season's boards."),
    "view": ("view", "Open an eval, a run or a bundle in the browser."),
    "world": ("worlds", "Show the figures of world tasks, and assign characters."),
    "trajectory": ("runs", "Export a run as an ATIF trajectory."),
    "token": ("accounts", "Show, rotate or revoke a token."),
    "score": ("score", "Recompute a run's score from its ledger."),
    "audit": ("audit", "Check a run, a bundle or a season's export."),
    "rerun": ("rerun", "Restore a snapshot, replay a run's calls, or compare two attempts."),
    "serve": ("serve", "Start the server."),
    "invite": ("accounts", "Invite an entrant, an auditor or an admin."),
    "admin": ("admin", "Manage entrants, settle held runs, and read the admins' log."),
    "season": ("season", "Freeze, show, amend, close, export or retarget a season."),
    "room": ("room", "Write, list and prove rooms."),
    "holdout": ("holdouts", "Schedule hosted agents on a holdout."),
    "heat": ("holdouts", "Start a world task for several hosted agents at once."),
    "prices": ("prices", "Load or refresh the list prices of models."),
    "backup": ("backup", "Save the whole installation."),
    "restore": ("backup", "Restore a backup into an empty installation."),
}
"""Each command is the function or Typer app of its own name, in the module named here."""


def new_app(help: str | None = None, **options: Any) -> typer.Typer:
    # Rich's help pages take longer to import than all the rest.
    plain = {"rich_markup_mode": None, "pretty_exceptions_enable": False, "add_completion": False}
    return typer.Typer(help=help, no_args_is_help=True, **plain, **options)  # type: ignore[arg-type]


@contextmanager
def importing() -> Iterator[None]:
    """What imports make lasts, so collecting among it is wasted: a third of their time."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.enable()


class _LazyGroup(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        self.commands = {
            name: TyperCommand(name, help=summary, short_help=summary)
            for name, (_, summary) in COMMANDS.items()
        }

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if (name := args[0]) in COMMANDS:
            with importing():
                command = getattr(import_module(f"bashpar.cli.{COMMANDS[name][0]}"), name)
            if isinstance(command, typer.Typer):
                self.commands[name] = group = typer.main.get_group(command)
                for each in group.commands.values():
                    # Or the list of commands cuts each summary short.
                    each.short_help = (each.help or "").partition("\n\n")[0]
            else:
                single = new_app()
                single.command(name)(command)
                self.commands[name] = typer.main.get_command(single)
        return super().resolve_command(ctx, args)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(version("bashpar"))
        raise typer.Exit


def _root(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Holds the options that come before a command."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # Not every terminal's encoding has a Ƀ.
        sys.stdout.reconfigure(errors="replace")
    # Nothing here multiplies matrices, and NumPy's threads for that spin when it is imported.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    app = new_app(_ABOUT, cls=_LazyGroup, callback=_root)
    try:
        app(prog_name="bashpar")
    except (BashparError, OSError) as error:
        from bashpar.cli.output import error_text

        sys.exit(error_text(error))
    finally:
        # Or the interpreter would spend half a second collecting, on its way out.
        gc.freeze()
