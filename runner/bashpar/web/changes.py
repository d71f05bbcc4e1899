"""What an admin can change in the console. Each change is a form over one of the API's actions."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar, get_args

from pydantic import TypeAdapter, ValidationError

from bashpar.actions import accounts, rulings, runs, schedules
from bashpar.audit.record import Decision
from bashpar.errors import InvalidError
from bashpar.formats.registry import FORMATS
from bashpar.publishing.reports import audit_report
from bashpar.rules.access import Role, Tier, Viewer
from bashpar.rules.ruling_views import Motion
from bashpar.scheduling.shapes import ScheduleRequest
from bashpar.service import Service
from bashpar.web.templating import Page, link

T = TypeVar("T")
Typed = Mapping[str, str]
"""What was typed into a form, without the fields that were left blank."""


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    hint: str = ""
    options: Sequence[str] = ()
    required: bool = True
    is_code: bool = False


@dataclass(frozen=True)
class Change:
    title: str
    about: str
    fields: Sequence[Field]
    act: Callable[[Service, Viewer, Typed], Awaitable[Page | str]]
    """Returns the page to show, or the path to go on to."""
    preview: Callable[[Service, Viewer, Typed], Awaitable[dict[str, Any]]] | None = None


async def _invite(service: Service, admin: Viewer, typed: Typed) -> Page:
    made = await accounts.invite(service, admin, _read(accounts.InviteRequest, typed))
    return Page("invited.html", invite=made)


async def _schedule(service: Service, admin: Viewer, typed: Typed) -> str:
    entrants = [name.strip() for name in typed.get("entrants", "").split(",") if name.strip()]
    book = schedules.schedule_heat if typed["kind"] == "heat" else schedules.schedule_holdout
    booked = await book(service, admin, _read(ScheduleRequest, {**typed, "entrants": entrants}))
    return link("schedules", booked.id)


async def _cancel(service: Service, admin: Viewer, typed: Typed) -> str:
    return link("schedules", (await schedules.cancel_schedule(service, admin, typed["id"])).id)


async def _preview_settling(service: Service, admin: Viewer, typed: Typed) -> dict[str, Any]:
    def look() -> dict[str, Any]:
        queries, request = service.run_queries, _read(runs.RulingRequest, typed)
        row = queries.get(typed["run"])
        after = service.publisher.rulings.foresee(row.id, request.decision)
        audit = audit_report(service.database, queries, admin, row)
        return {"run": queries.summary(admin, row.id), "audit": audit, "after": after}

    return await asyncio.to_thread(look)


async def _settle(service: Service, admin: Viewer, typed: Typed) -> str:
    await runs.settle_run(service, admin, typed["run"], _read(runs.RulingRequest, typed))
    return link("runs", typed["run"])


async def _preview_ruling(service: Service, admin: Viewer, typed: Typed) -> dict[str, Any]:
    motion = _read(Motion, typed)
    return {"changes": await rulings.preview_ruling(service, admin, typed["season"], motion)}


async def _rule(service: Service, admin: Viewer, typed: Typed) -> str:
    await rulings.make_ruling(service, admin, typed["season"], _read(Motion, typed))
    return link("seasons", typed["season"]) + "#rulings"


async def _propose_amendment(service: Service, admin: Viewer, typed: Typed) -> str:
    season, course, room = typed["season"], typed["course"], typed["room"]
    frozen = (await asyncio.to_thread(service.seasons.get, season)).manifest
    kept = await asyncio.to_thread(service.seasons.source, season, course)
    referee = typed["referee"].replace("\r\n", "\n") + "\n"
    upload = FORMATS[frozen.formats[course]].with_referee(kept, room, referee) if kept else None
    if upload is None:
        raise InvalidError(
            "the server keeps no solver of such a room to prove a referee with; check the names, "
            "or send the room's whole folder with `bashpar season amend`"
        )
    await rulings.propose_amendment(service, admin, season, upload, typed["reason"], course)
    return link("admin", "amendments", season)


async def _preview_amendment(service: Service, admin: Viewer, typed: Typed) -> dict[str, Any]:
    view = await rulings.get_amendment(service, admin, typed["id"])
    if view.state != "ready":
        raise InvalidError(f"this amendment is {view.state}; only one that is ready has a preview")
    return {"changes": view.changes, "amendment": view}


async def _amend(service: Service, admin: Viewer, typed: Typed) -> str:
    view = await rulings.confirm_amendment(service, admin, typed["id"])
    return link("seasons", view.season) + "#rulings"


async def _drop_amendment(service: Service, admin: Viewer, typed: Typed) -> str:
    await rulings.cancel_amendment(service, admin, typed["id"])
    return "/admin"


def _motion(title: str, about: str, kinds: list[str], *subject: Field) -> Change:
    fields = [Field("kind", "Ruling", options=kinds), _SEASON, *subject, _REASON]
    return Change(title, about, fields, _rule, _preview_ruling)


def _read(shape: type[T], typed: Mapping[str, object]) -> T:
    try:
        return TypeAdapter(shape).validate_python(typed)
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidError(f"{'.'.join(map(str, first['loc']))}: {first['msg']}") from None


_SEASON = Field("season", "Season")
_REASON = Field("reason", "Reason", "It is signed and public.")
_AMENDMENT = Field("id", "The amendment's id")

CHANGES = {
    "invite": Change(
        "Invite",
        "An invite is a link that one person can join with, once.",
        [
            Field("name", "Name"),
            Field("role", "Role", "Admins and auditors don't compete.", get_args(Role)),
            Field("tier", "Tier", "It decides how soon ledgers open.", get_args(Tier)),
            Field("days", "Days until it expires", "By default 14.", required=False),
        ],
        _invite,
    ),
    "schedule": Change(
        "Schedule",
        "Hosted agents play a holdout, or start a world task or a course together in a heat.",
        [
            Field("kind", "Kind", options=("holdout", "heat")),
            _SEASON,
            Field("course", "Course or task"),
            Field("at", "When", "As in now, in 2 hours, or 2030-01-31 02:00 Europe/Berlin."),
            Field(
                "entrants",
                "Entrants",
                "NAME, NAME/AGENT or NAME/AGENT@VERSION, with commas between. By default, all.",
                required=False,
            ),
            Field("concurrency", "Runs at once", required=False),
            Field("new_round", "Open a new round for just those named", options=("no", "yes")),
        ],
        _schedule,
    ),
    "cancel": Change(
        "Cancel a schedule",
        "No more of its runs start, and the live ones are void. Those that are over stand.",
        [Field("id", "The schedule's id")],
        _cancel,
    ),
    "settle": Change(
        "Settle a run",
        "A held run is published under a ruling.",
        [
            Field("run", "Run"),
            Field(
                "decision",
                "Decision",
                "cap: a pass that didn't reproduce scores the cap. uphold: recorded failures "
                "stand. void: the server was at fault. recheck: audit it again.",
                get_args(Decision),
            ),
            _REASON,
        ],
        _settle,
        _preview_settling,
    ),
    "strike": _motion(
        "Strike",
        "A strike takes a run or an entrant off the ranks, and leaves it listed. It can be lifted.",
        ["strike", "lift"],
        Field("entrant", "Entrant", "Give an entrant or a run.", required=False),
        Field("run", "Run", required=False),
    ),
    "withdraw": _motion(
        "Withdraw a room",
        "The room then scores par for everyone.",
        ["withdraw"],
        Field("room", "Room", "Its name, or its place in the course."),
        Field("course", "Course", "If several have that room.", required=False),
    ),
    "baseline": _motion(
        "Move a baseline",
        "A later, better run of the same entrant becomes their baseline.",
        ["move-baseline"],
        Field("run", "Run"),
    ),
    "propose": Change(
        "Amend a referee",
        "The corrected referee is proved, and judges every preserved attempt of its room again. "
        "Nothing changes until you have seen the preview.",
        [
            _SEASON,
            Field("course", "Course"),
            Field("room", "Room"),
            Field(
                "referee",
                "The corrected referee",
                "All of referees/ROOM.py. For a holdout, or a long one, use bashpar season amend.",
                is_code=True,
            ),
            _REASON,
        ],
        _propose_amendment,
    ),
    "amend": Change(
        "Put an amendment in force",
        "The corrected referee's verdicts take the place of the frozen one's, for everyone.",
        [_AMENDMENT],
        _amend,
        _preview_amendment,
    ),
    "drop": Change("Drop an amendment", "It has changed nothing.", [_AMENDMENT], _drop_amendment),
}
