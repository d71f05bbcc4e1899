"""`bashpar season amend` and `bashpar season amendments`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from bashpar.cli.connection import connect, current_season
from bashpar.cli.options import AsJson, Season
from bashpar.cli.output import Part, asks_first, print_parts, print_result, say
from bashpar.cli.previews import Course, OnlyPreview, Reason, Yes, changed, print_preview
from bashpar.client import Client
from bashpar.client import rulings as api
from bashpar.errors import ConflictError, InvalidError
from bashpar.rules.ruling_views import AmendmentView
from bashpar.tables import Table
from bashpar.wording import counted

_POLL_S = 0.25


def amend(
    room: str,
    reason: Reason,
    pack: Annotated[
        Path | None, typer.Option(help="Holds the corrected referee; the shipped pack by default.")
    ] = None,
    season: Season = None,
    course: Course = None,
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="To prove the referee on.")] = 2,
    preview: OnlyPreview = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Pin a corrected referee, and judge every preserved attempt of its room again."""
    from bashpar.content import shipped
    from bashpar.formats.courses.pack import load_room, room_names

    if not pack and room not in room_names(shipped()):
        raise InvalidError(f"{room[:60]!r} isn't a shipped room; name its pack with --pack")
    source = load_room(pack or shipped(), room).model_dump_json().encode()
    asking = asks_first(yes)
    with connect(admin=True) as client:
        season = season or current_season(client)
        at_once = not (asking or preview)
        view = api.propose_amendment(
            client, season, source, reason, course=course, confirmed=at_once, seeds=seeds
        )
        say(f"Amendment {view.id}: judging {counted(view.runs, 'run')} again.", error=True)
        view = _wait(client, view)
        if preview:
            api.cancel_amendment(client, view.id)
            print_preview(view.changes, as_json)
            return
        if asking:
            print_parts(changed(view.changes))
            if not typer.confirm("Put it in force?", err=True):
                api.cancel_amendment(client, view.id)
                raise typer.Abort
            view = _wait(client, api.confirm_amendment(client, view.id))
    _report_amendment(view, as_json, shown=asking)


def amendments(
    season: Season = None,
    confirm: Annotated[str | None, typer.Option(metavar="ID", help="Put it in force.")] = None,
    cancel: Annotated[str | None, typer.Option(metavar="ID", help="Drop it.")] = None,
    as_json: AsJson = False,
) -> None:
    """List a season's amendments, or confirm or cancel one that was left waiting."""
    if confirm and cancel:
        raise InvalidError("choose one of --confirm and --cancel")
    with connect(admin=True) as client:
        if confirm:
            _report_amendment(_wait(client, api.confirm_amendment(client, confirm)), as_json)
            return
        if cancel:
            season = api.cancel_amendment(client, cancel).season
        views = api.list_amendments(client, season or current_season(client))
    rows = [
        (it.id, it.course, it.room, it.state, f"{it.judged} of {it.runs}", it.ruling, it.problem)
        for it in views
    ]
    columns = "id", "course", "room", "state", "judged", "ruling", "problem"
    parts: list[Part] = [Table(columns, rows)]
    for view in views:
        if view.state == "ready":
            parts += [f"\nAmendment {view.id} would change this:", *changed(view.changes)]
    print_result(views, parts, as_json)


def _wait(client: Client, view: AmendmentView) -> AmendmentView:
    told = None
    while view.state == "judging":
        if view.problem and view.problem != told:
            say(f"At {view.judged} of {view.runs} runs, it waits: {view.problem}", error=True)
        told = view.problem
        time.sleep(_POLL_S * (1 + view.runs // 200))
        view = api.get_amendment(client, view.id)
    if view.state in ("failed", "cancelled"):
        raise ConflictError(f"nothing is amended: {view.problem or 'it was cancelled'}")
    return view


def _report_amendment(view: AmendmentView, as_json: bool, *, shown: bool = False) -> None:
    done = f"Ruling {view.ruling} of {view.season} is in force: amend {view.room} in {view.course}."
    print_result(view, done if shown else [*changed(view.changes), done], as_json)
