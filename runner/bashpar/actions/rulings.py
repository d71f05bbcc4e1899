"""Strikes, amendments, withdrawn rooms and moved baselines."""

import asyncio
from collections.abc import Callable
from functools import partial
from typing import Annotated

from pydantic import Field

from bashpar.actions.action import Upload, action
from bashpar.formats.courses import amending
from bashpar.formats.courses.pins import rooms_of
from bashpar.formats.courses.room import Room
from bashpar.judging.referees import Referees
from bashpar.league.motions import find_rooms
from bashpar.league.ruling_book import RulingBook
from bashpar.league.ruling_chain import rulings_on
from bashpar.league.seasons import Seasons
from bashpar.publishing.amendments import Amendments
from bashpar.rules.access import Viewer
from bashpar.rules.entries import require_reason
from bashpar.rules.previews import Preview
from bashpar.rules.ruling_views import AmendmentView, Motion, Ruled
from bashpar.rules.rulings import room_rulings
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database


@action("administer", only_reads=True)
def preview_ruling(ruling_book: RulingBook, admin: Viewer, season: str, motion: Motion) -> Preview:
    """Who would move on which board, and which runs would score anew. Nothing changes."""
    return ruling_book.preview(season, motion, admin)


@action("administer")
def make_ruling(ruling_book: RulingBook, admin: Viewer, season: str, motion: Motion) -> Ruled:
    """Strike a run or an entrant, lift a strike, withdraw a room, or move a baseline.

    The ruling is signed, numbered and public, and takes effect at once.
    """
    return ruling_book.rule(season, motion, admin)


@action("administer")
async def propose_amendment(
    database: Database,
    blobs: Blobs,
    seasons: Seasons,
    referees: Callable[[], Referees],
    amendments: Amendments,
    admin: Viewer,
    season: str,
    upload: Upload,
    reason: str,
    course: str | None = None,
    confirmed: Annotated[bool, Field(description="Take effect without a preview.")] = False,
    seeds: Annotated[int, Field(ge=0, le=1000, description="To prove the referee on.")] = 2,
) -> AmendmentView:
    """Prove the corrected referee in the room that `bashpar season amend` sends.

    Every preserved attempt of that room is then judged again, in the background.
    """
    require_reason(reason)
    source = amending.read_room(upload)

    def find() -> tuple[str, tuple[int, ...], list[Room], Room]:
        """Return the course, the room's places in it, and the room as frozen at each and as now."""
        found = seasons.get(season)
        rulings = database.query(rulings_on, season, [])
        name, places = find_rooms(found, rulings, source.name, course)
        frozen = found.courses[name]
        now = frozen.under(room_rulings(rulings.chain, name), blobs.get)
        return name, places, [rooms_of(frozen)[at] for at in places], rooms_of(now)[places[0]]

    course, places, frozen, in_force = await asyncio.to_thread(find)
    files = amending.corrected_files(source, frozen[0], in_force)
    for room in {tuple(room.dials.items()): room for room in frozen}.values():
        await amending.prove(referees(), source, room, files, seeds)
    propose = partial(amendments.propose, season, course, places, files, reason, admin.name)
    return await _follow(amendments, await asyncio.to_thread(propose, confirmed=confirmed))


@action("oversee")
def list_amendments(amendments: Amendments, viewer: Viewer, season: str) -> list[AmendmentView]:
    """Every amendment that was proposed, oldest first."""
    return amendments.views(season)


@action("oversee")
async def get_amendment(amendments: Amendments, viewer: Viewer, amendment_id: str) -> AmendmentView:
    """How far an amendment has come and, once every run is judged, who would move."""
    return await _follow(amendments, amendment_id)


@action("administer")
async def confirm_amendment(
    amendments: Amendments, admin: Viewer, amendment_id: str
) -> AmendmentView:
    """Let an amendment take effect, all at once, as soon as every run is judged."""
    await asyncio.to_thread(amendments.confirm, amendment_id)
    return await _follow(amendments, amendment_id)


@action("administer")
def cancel_amendment(amendments: Amendments, admin: Viewer, amendment_id: str) -> AmendmentView:
    """Drop an amendment that isn't in force. It has changed nothing."""
    amendments.cancel(amendment_id)
    return amendments.view(amendment_id)


async def _follow(amendments: Amendments, amendment: str) -> AmendmentView:
    view = await asyncio.to_thread(amendments.view, amendment)
    if view.state == "judging":
        amendments.take_up(amendment)
    return view
