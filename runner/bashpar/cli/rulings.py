"""The commands that rule on a season. `bashpar admin` and `bashpar season` list them."""

import re
from contextlib import suppress
from typing import Annotated, Literal

import typer

from bashpar.cli.connection import connect, current_season
from bashpar.cli.options import AsJson, RunId, Season
from bashpar.cli.output import asks_first, print_parts, print_result
from bashpar.cli.previews import Course, OnlyPreview, Reason, Yes, changed, print_preview
from bashpar.cli.runs import run_summary
from bashpar.client import Client
from bashpar.client import rulings as api
from bashpar.errors import NotFoundError
from bashpar.rules.ruling_views import Motion, RulingView
from bashpar.tables import Table, moment


def strike_or_lift(
    context: typer.Context,
    target: Annotated[str, typer.Argument(metavar="ENTRANT|RUN")],
    reason: Reason,
    season: Season = None,
    preview: OnlyPreview = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    kind: Literal["strike", "lift"] = "lift" if context.info_name == "lift" else "strike"
    with connect(admin=True) as client:
        motion = Motion(kind, reason, entrant=target)
        # An entrant can take a name that looks like a run's id, so a run of that id comes first.
        if re.fullmatch("[0-9a-f]{16}", target):
            with suppress(NotFoundError):
                run = run_summary(client, target)
                season, motion = season or run.season, Motion(kind, reason, run=target)
        _move(client, season or current_season(client), motion, preview, yes, as_json)


def move_baseline(
    run_id: RunId,
    reason: Reason,
    preview: OnlyPreview = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Make a later, better run its entrant's baseline."""
    with connect(admin=True) as client:
        motion = Motion("move-baseline", reason, run=run_id)
        _move(client, run_summary(client, run_id).season, motion, preview, yes, as_json)


def withdraw(
    room: Annotated[str, typer.Argument(help="Its name, or its place in the course.")],
    reason: Reason,
    season: Season = None,
    course: Course = None,
    preview: OnlyPreview = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Withdraw a room, which then scores par for everyone."""
    with connect(admin=True) as client:
        motion = Motion("withdraw", reason, room=room, course=course)
        _move(client, season or current_season(client), motion, preview, yes, as_json)


def rulings(season: Season = None, as_json: AsJson = False) -> None:
    """List a season's rulings. Note the last one's hash, for `bashpar audit --ruling`."""
    with connect() as client:
        views = api.list_rulings(client, season := season or current_season(client))
    if not views:
        print_result(views, f"{season} has no rulings.", as_json)
        return
    rows = [
        (it.number, moment(it.at), it.admin, it.kind, _subject(view), it.reason)
        for view in views
        for it in [view.ruling]
    ]
    table = Table(("#", "time", "admin", "ruling", "of", "reason"), rows, season)
    print_result(views, [table, f"The last has the hash {views[-1].sha256}"], as_json)


def _move(
    client: Client, season: str, motion: Motion, preview: bool, yes: bool, as_json: bool
) -> None:
    if preview:
        print_preview(api.preview_ruling(client, season, motion), as_json)
        return
    if asking := asks_first(yes):
        print_parts(changed(api.preview_ruling(client, season, motion)))
        typer.confirm("Sign this ruling?", abort=True, err=True)
    ruled = api.make_ruling(client, season, motion)
    ruling, subject = ruled.ruling.ruling, _subject(ruled.ruling)
    done = f"Ruling {ruling.number} of {season} is in force: {ruling.kind} {subject}."
    print_result(ruled, done if asking else [*changed(ruled.changes), done], as_json)


def _subject(view: RulingView) -> str:
    ruling = view.ruling
    if ruling.rooms:
        rooms = view.room_names or [f"room {index + 1}" for index in ruling.rooms]
        return f"{', '.join(dict.fromkeys(rooms))} in {ruling.course}"
    return f"run {ruling.run} by {ruling.entrant}" if ruling.run else ruling.entrant or ""
