"""The warning that every command gives before a ranked run that would be a baseline."""

import sys
from typing import Any

import typer

from bashpar.cli.output import say
from bashpar.client import Client
from bashpar.client.client import api_path


def warn_of_baseline(client: Client, course: str, season: str | None, *, yes: bool) -> None:
    """At a terminal, also ask whether to go on, unless `yes` has answered already."""
    me = client.get(api_path("me", season=season), dict[str, Any])
    if course not in me["baseline_next"] or not me["ranked_runs_left"]:
        return
    say(
        f"This run will be your baseline on {course} for all of {me['season']}, however it ends, "
        f"even if you give up or walk away. It is one of {me['ranked_runs_left']} ranked runs "
        "that you have left. Practice is free.",
        error=True,
    )
    if not yes and sys.stdin.isatty():
        typer.confirm("Start it?", abort=True, err=True)
