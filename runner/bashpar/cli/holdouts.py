"""`bashpar holdout` and `bashpar heat`"""

import time
from dataclasses import replace
from typing import Annotated

import typer

from bashpar.cli.connection import connect, current_season, every_page, has_server
from bashpar.cli.main import new_app
from bashpar.cli.options import AsCsv, AsJson, Season
from bashpar.cli.output import asks_first, print_data, print_result, say
from bashpar.client import Client
from bashpar.client.client import api_path
from bashpar.errors import InvalidError
from bashpar.scheduling.shapes import (
    ScheduleRequest,
    ScheduleView,
    entries_table,
    schedules_table,
)

holdout = new_app("Schedule hosted agents on a holdout.")
heat = new_app("Start a world task for several hosted agents at once.")

At = Annotated[str, typer.Option(help='As in "2030-01-31 02:00 Europe/Berlin", "in 2h" or "now".')]
Entrants = Annotated[
    list[str] | None,
    typer.Argument(help="ENTRANT[/AGENT[@VERSION]]. By default, everyone who has an agent."),
]
Concurrency = Annotated[int | None, typer.Option(min=1, help="The most runs at once.")]
Wait = Annotated[bool, typer.Option("--wait", help="Stay until every run is over.")]
ScheduleId = Annotated[str, typer.Argument(metavar="ID")]

_ENTRIES_A_SECOND = 100


@holdout.command()
def schedule(
    course: str,
    at: Annotated[
        str, typer.Option(help='As in "tomorrow 2am UTC", "every monday 2am UTC" or "now".')
    ],
    entrants: Entrants = None,
    season: Season = None,
    concurrency: Concurrency = None,
    new_round: Annotated[
        bool, typer.Option("--new-round", help="Open a round for just those named.")
    ] = False,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Have the entrants' agents play a round of fresh seeds. Latecomers join the latest round."""
    request = ScheduleRequest(course, at, entrants or [], season, concurrency, new_round)
    _book("holdouts", request, wait=wait, as_json=as_json)


@heat.command()
def start(
    task: Annotated[str, typer.Argument(help="A world task, or an open course.")],
    entrants: Entrants = None,
    at: At = "now",
    season: Season = None,
    concurrency: Concurrency = None,
    wait: Wait = False,
    as_json: AsJson = False,
) -> None:
    """Pin the entrants' agents, and start a ranked run for each."""
    request = ScheduleRequest(task, at, entrants or [], season, concurrency)
    _book("heats", request, wait=wait, as_json=as_json)


@holdout.command("list", help="List the scheduled holdouts, the latest first.")
@heat.command("list", help="List the heats, the latest first.")
def list_schedules(context: typer.Context, as_json: AsJson = False) -> None:
    kind = context.parent and context.parent.info_name
    with connect(admin=True) as client:
        views = every_page(client, "schedules", list[ScheduleView], kind=kind, entries=as_json)
    print_result(views, schedules_table(views), as_json)


@holdout.command()
@heat.command()
def show(schedule_id: ScheduleId, as_csv: AsCsv = False, as_json: AsJson = False) -> None:
    """Report every agent's result, tokens and cost."""
    with connect(admin=True) as client:
        view = client.get(api_path("schedules", schedule_id), ScheduleView)
    if not print_data(view, lambda: entries_table(view), as_json=as_json, as_csv=as_csv):
        _print(view, as_json=False)


@holdout.command()
@heat.command()
def cancel(schedule_id: ScheduleId, as_json: AsJson = False) -> None:
    """Start no more of its runs, and void the live ones. A waiting round recurs no more."""
    with connect(admin=True) as client:
        view = client.post(api_path("schedules", schedule_id, "cancel"), None, ScheduleView)
    _print(view, as_json)


@holdout.command()
def retire(
    course: str,
    season: Season = None,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask.")] = False,
    as_json: AsJson = False,
) -> None:
    """Reveal a holdout's secret and unseal its runs, for good."""
    with connect(admin=True) as client:
        season = season or current_season(client)
        if asks_first(yes):
            question = f"Make {course} of {season} public? It can never be played again"
            typer.confirm(question, abort=True, err=True)
        path = api_path("seasons", season, "holdouts", course, "retire")
        retired = client.post(path, None, dict[str, str])
    print_result(retired, f"{course} is retired. Its secret: {retired['secret']}", as_json)


def _book(route: str, request: ScheduleRequest, *, wait: bool, as_json: bool) -> None:
    if not has_server():
        warning = "only a server plays what is scheduled, and none runs; start `bashpar serve`"
        if wait:
            raise InvalidError(warning)
        say(f"Note: {warning}", error=True)
    with connect(admin=True) as client:
        view = client.post(api_path(route), request, ScheduleView)
        if wait:
            say(f"Waiting for {view.id}, which starts {view.when}.", error=True)
            view = _when_over(client, view)
    _print(view, as_json)


def _when_over(client: Client, view: ScheduleView) -> ScheduleView:
    while view.state not in ("done", "cancelled") and not _needs_a_ruling(view):
        # Each look reads every entry, and takes the manager's time from the runs.
        time.sleep(max(1, view.total / _ENTRIES_A_SECOND))
        before, view = view.state, client.get(api_path("schedules", view.id), ScheduleView)
        if view.state == "auditing" and before != "auditing":
            say("Its runs are being audited; `bashpar runs show RUN` tells of a delay.", error=True)
    return view


def _needs_a_ruling(view: ScheduleView) -> bool:
    runs = [run for entry in view.entries for run in (entry.run, entry.repeat) if run]
    return view.state == "auditing" and any(run.publication == "held" for run in runs)


def _print(view: ScheduleView, as_json: bool) -> None:
    # A narrow table would fold its title and caption to its own width.
    table = entries_table(view)
    bare = replace(table, title="", caption="") if table.rows else None
    print_result(view, filter(None, [table.title, bare, table.caption]), as_json)
