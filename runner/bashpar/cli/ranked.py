"""What every command that plays does before a ranked run, and before its repeat."""

from typing import TYPE_CHECKING, Any

import typer

from bashpar.cli.output import asks_first, say
from bashpar.client import Client
from bashpar.client.client import api_path
from bashpar.wire import RunView

if TYPE_CHECKING:
    from bashpar.league.summary import RunSummary


def warn_of_baseline(client: Client, course: str, season: str | None, *, yes: bool) -> None:
    """At a terminal, also ask whether to go on, unless `yes` has answered already."""
    me = client.get(api_path("me", season=season), dict[str, Any])
    # A server of release 0.1.0 has one quota for all courses.
    left = me.get("ranked_runs_left_on", {course: me["ranked_runs_left"]}).get(course)
    if course not in me["baseline_next"] or not left:
        return
    say(
        f"This run can become your baseline on {course} for all of {me['season']}, "
        f"however it ends, even if you give up or walk away. It is one of {left} "
        "ranked runs that you have left. Practice is free.",
        error=True,
    )
    if asks_first(yes):
        typer.confirm("Start it?", abort=True, err=True)


def worth_repeating(run: "RunView | RunSummary") -> bool:
    """Say so if it isn't: a repeat that has nothing to confirm stops the run from ranking."""
    passed = run.result is not None or (run.card and any(room.cleared for room in run.card.rooms))
    if passed and run.mode == "ranked" and run.status != "void":
        return True
    say("There is no repeat: this run has no ranked pass to confirm.", error=True)
    return False
