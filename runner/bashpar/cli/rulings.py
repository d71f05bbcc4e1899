"""The commands that rule on a season. `bashpar admin` and `bashpar season` list them."""

import re
import sys
import time
from pathlib import Path
from typing import Annotated, Literal

import typer

from bashpar.cli.connection import connect, current_season
from bashpar.cli.options import AsJson, RunId, Season
from bashpar.cli.output import print_json, print_table, say
from bashpar.client import Client
from bashpar.client import rulings as api
from bashpar.client.client import api_path
from bashpar.errors import ConflictError, InvalidError, NotFoundError
from bashpar.league.summary import RunSummary
from bashpar.rules.previews import Move, Place, Preview
from bashpar.rules.ruling_views import AmendmentView, Motion, RulingView
from bashpar.tables import Table, ToPar, moment
from bashpar.wording import counted

Target = Annotated[str, typer.Argument(metavar="ENTRANT|RUN")]
Reason = Annotated[str, typer.Option(help="It is signed and public.")]
Course = Annotated[str | None, typer.Option(help="If several courses have the room.")]
Yes = Annotated[bool, typer.Option("--yes", help="Don't ask, even at a terminal.")]
OnlyPreview = Annotated[bool, typer.Option("--preview", help="Show who would move, and stop.")]

_POLL_S = 0.25


def strike(
    target: Target,
    reason: Reason,
    season: Season = None,
    preview: OnlyPreview = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Take a run or an entrant off the ranks. They stay listed."""
    with connect(admin=True) as client:
        _move(client, *_aimed(client, "strike", target, reason, season), preview, yes, as_json)


def lift(
    target: Target,
    reason: Reason,
    season: Season = None,
    preview: OnlyPreview = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Lift a strike."""
    with connect(admin=True) as client:
        _move(client, *_aimed(client, "lift", target, reason, season), preview, yes, as_json)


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
        _move(client, _season_of(client, run_id), motion, preview, yes, as_json)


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
    from bashpar.formats.courses.pack import load_room

    source = load_room(pack or shipped(), room).model_dump_json().encode()
    asking = _asks(yes)
    with connect(admin=True) as client:
        season = season or current_season(client)
        at_once = not (asking or preview)
        view = api.propose_amendment(
            client, season, source, reason, course=course, confirmed=at_once, seeds=seeds
        )
        say(f"Amendment {view.id}: judging {counted(view.runs, 'run')} again.", error=True)
        view = _wait(client, view)
        if not at_once:
            if not preview:
                _print_changes(view.changes)
            if preview or not typer.confirm("Put it in force?", err=True):
                api.cancel_amendment(client, view.id)
                _decline(view.changes, preview, as_json)
                return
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
    if as_json:
        print_json(views)
        return
    rows = [
        (it.id, it.course, it.room, it.state, f"{it.judged} of {it.runs}", it.ruling, it.problem)
        for it in views
    ]
    print_table(Table(("id", "course", "room", "state", "judged", "ruling", "problem"), rows))
    for view in views:
        if view.state == "ready":
            say(f"\nAmendment {view.id} would change this:")
            _print_changes(view.changes)


def rulings(season: Season = None, as_json: AsJson = False) -> None:
    """List a season's rulings. Note the last one's hash, for `bashpar audit --ruling`."""
    with connect() as client:
        views = api.list_rulings(client, season := season or current_season(client))
    if as_json:
        print_json(views)
    elif not views:
        say(f"{season} has no rulings.")
    else:
        rows = [
            (it.number, moment(it.at), it.admin, it.kind, _subject(view), it.reason)
            for view in views
            for it in [view.ruling]
        ]
        columns = "#", "time", "admin", "ruling", "of", "reason"
        print_table(Table(columns, rows, season))
        say(f"The last has the hash {views[-1].sha256}")


def _aimed(
    client: Client, kind: Literal["strike", "lift"], target: str, reason: str, season: str | None
) -> tuple[str, Motion]:
    """An entrant can take a name that looks like a run's id, so a run of that id comes first."""
    if re.fullmatch("[0-9a-f]{16}", target):
        try:
            own = _season_of(client, target)
        except NotFoundError:
            pass
        else:
            return season or own, Motion(kind, reason, run=target)
    return season or current_season(client), Motion(kind, reason, entrant=target)


def _season_of(client: Client, run_id: str) -> str:
    return client.get(api_path("runs", run_id, "summary"), RunSummary).season


def _asks(yes: bool) -> bool:
    return not yes and sys.stdin.isatty()


def _move(
    client: Client, season: str, motion: Motion, preview: bool, yes: bool, as_json: bool
) -> None:
    if preview:
        _decline(api.preview_ruling(client, season, motion), preview, as_json)
        return
    if asking := _asks(yes):
        _print_changes(api.preview_ruling(client, season, motion))
        typer.confirm("Sign this ruling?", abort=True, err=True)
    ruled = api.make_ruling(client, season, motion)
    if as_json:
        print_json(ruled)
        return
    if not asking:
        _print_changes(ruled.changes)
    ruling = ruled.ruling.ruling
    say(f"Ruling {ruling.number} of {season} is in force: {ruling.kind} {_subject(ruled.ruling)}.")


def _decline(changes: Preview | None, preview: bool, as_json: bool) -> None:
    if not preview:
        raise typer.Abort
    if as_json:
        print_json(changes)
    else:
        _print_changes(changes)
        say("Nothing was ruled.")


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
    if as_json:
        print_json(view)
        return
    if not shown:
        _print_changes(view.changes)
    say(f"Ruling {view.ruling} of {view.season} is in force: amend {view.room} in {view.course}.")


def _subject(view: RulingView) -> str:
    ruling = view.ruling
    if ruling.rooms:
        rooms = view.room_names or [f"room {index + 1}" for index in ruling.rooms]
        return f"{', '.join(dict.fromkeys(rooms))} in {ruling.course}"
    return f"run {ruling.run} by {ruling.entrant}" if ruling.run else ruling.entrant or ""


def _print_changes(changes: Preview | None) -> None:
    if changes and changes.runs:
        runs = [
            (it.run, it.entrant, ToPar(it.before or 0), ToPar(it.after or 0), it.returned)
            for it in changes.runs
        ]
        print_table(Table(("run", "entrant", "before", "after", "back in quota"), runs))
    if not changes or not changes.moves:
        say("Nobody moves on any board.")
        return
    rows = [
        (it.course, it.board, it.entrant, _place(it, it.before), _place(it, it.after))
        for it in changes.moves
    ]
    print_table(Table(("course", "board", "entrant", "before", "after"), rows))


def _place(move: Move, place: Place | None) -> str:
    if place is None:
        return "not listed"
    words = [f"#{place.rank}" if place.rank else place.mark]
    if place.value is not None:
        sign = "+" if move.board in ("absolute", "holdout") else ""
        words.append(f"with {place.value:{sign}.10g}")
    if place.baseline is not None:
        words.append(f"from a baseline of {place.baseline:+d}")
    return " ".join(words)
