"""`bashpar world`"""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from bashpar.cli.connection import connect, connect_to_play, current_season
from bashpar.cli.main import new_app
from bashpar.cli.options import AsCsv, AsJson, RunId, Season, Seed
from bashpar.cli.output import print_data, print_result, print_table, say
from bashpar.client import Client
from bashpar.client.client import api_path
from bashpar.formats.worlds.figures import tables
from bashpar.formats.worlds.figures.shapes import Assignment, TaskFigures, TaskSummary
from bashpar.formats.worlds.island.scripted import play_with_bot
from bashpar.rules.figures import CrossRow
from bashpar.rules.world_result import WorldResult
from bashpar.tables import Table

world = new_app("Show the figures of world tasks, and assign characters.")


@world.command()
def tasks(season: Season = None, as_json: AsJson = False) -> None:
    """List a season's world tasks."""
    with connect() as client:
        season = season or current_season(client)
        found = client.get(api_path("seasons", season, "tasks"), list[TaskSummary])
    rows = [
        (t.name, t.title, t.goal, tables.clock_time(t.time_limit_seconds), t.ranking, t.server)
        for t in found
    ]
    columns = "task", "title", "goal", "limit", "ranks by", "world"
    print_result(found, Table(columns, rows, season), as_json)


@world.command()
def figures(
    task: Annotated[
        str | None, typer.Argument(help="Without one, percentiles across tasks.")
    ] = None,
    season: Season = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Show how entries did at a task, and at what cost."""
    with connect() as client:
        season = season or current_season(client)
        if task is None:
            value: object
            value = rows = client.get(api_path("seasons", season, "figures"), list[CrossRow])
            sheet, display = tables.across_sheet(rows), tables.across_display(rows, season)
        else:
            value = one = client.get(
                api_path("seasons", season, "tasks", task, "figures"), TaskFigures
            )
            title = f"{one.task.title}: {one.task.goal_in_words}"
            sheet = tables.task_sheet(one.rows)
            display = tables.task_display(one.rows, one.task.ranking, title)
    if sheet.rows or as_json or as_csv:
        _show(value, sheet if as_csv else display, as_json, as_csv)
    else:
        say(f"No ranked run of {task or 'a world task'} has been published in {season}.")


@world.command()
def price(season: Season = None, as_json: AsJson = False) -> None:
    """Put today's list prices on the figures of runs that have tokens and no cost."""
    with connect(admin=True) as client:
        path = api_path("seasons", season or current_season(client), "figures", "prices")
        costs = client.post(path, None, dict[str, float | None])
    caption = "A blank is a model that still has no price; see `bashpar prices`."
    table = Table(("run that had no cost", "US dollars"), list(costs.items()), caption=caption)
    print_result(costs, table, as_json)


@world.command()
def xp(run: RunId, as_json: AsJson = False, as_csv: AsCsv = False) -> None:
    """Show the XP that a run earned over time."""
    with connect() as client:
        curve = client.get(api_path("runs", run, "xp"), list[tuple[float, int]])
    _show(curve, tables.xp_sheet(curve), as_json, as_csv)


@world.command()
def bot(task: str, seed: Seed = None, season: Season = None, as_json: AsJson = False) -> None:
    """Have the reference bot play a practice run in the built-in world."""
    with connect_to_play() as client:
        run = client.open_run(task, seed=seed, season=season)
        try:
            if run.live:
                say(f"Run {run.id} plays on the task's clock; Ctrl-C gives it up.", error=True)
                play_with_bot(run)
        finally:
            if run.live:
                # An interrupted request leaves its connection unusable.
                with Client(client.url, client.token) as other:
                    other.run(run.id).give_up("the reference bot was stopped")
        view = run.view()
    result = msgspec.convert(view.result or {}, WorldResult)
    print_result(view, tables.result_display(result, f"{view.status}: {view.reason}"), as_json)


@world.command()
def assign(
    task: str,
    character: str,
    entrant: str,
    login: Annotated[
        Path | None, typer.Option(help="A text file for the brief, such as which realm to pick.")
    ] = None,
    season: Season = None,
    as_json: AsJson = False,
) -> None:
    """Keep a real server's character for an entrant's next run of a task."""
    from bashpar.files import read_text

    request = {"task": task, "name": character, "entrant": entrant}
    request["login"] = read_text(login) if login else ""
    with connect(admin=True) as client:
        request["season"] = season or current_season(client)
        assigned = client.post(api_path("characters"), request, Assignment)
    print_result(assigned, _roster([assigned]), as_json)


@world.command()
def characters(as_json: AsJson = False) -> None:
    """List the assigned characters, each with the run that it went to."""
    with connect(admin=True) as client:
        found = client.get(api_path("characters"), list[Assignment])
    print_result(found, _roster(found), as_json)


@world.command()
def unassign(server: str, character: str) -> None:
    """Forget a character, and let it log in again."""
    with connect(admin=True) as client:
        client.delete(api_path("characters", server, character))
    say(f"{character} is free to log in.")


def _roster(found: list[Assignment]) -> Table:
    rows = [(a.server, a.name, a.entrant, a.season, a.task, a.run or "waiting") for a in found]
    return Table(("server", "character", "entrant", "season", "task", "run"), rows)


def _show(value: object, table: Table, as_json: bool, as_csv: bool) -> None:
    if not print_data(value, lambda: table, as_json=as_json, as_csv=as_csv):
        print_table(table)
