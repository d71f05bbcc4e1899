"""Sees an amendment through: every run is judged again, and then it takes effect all at once.

All its progress is in the database, so any manager can carry on where another stopped.
"""

import asyncio
import logging
import secrets
import time
from collections.abc import Mapping
from dataclasses import replace
from hashlib import sha256

import msgspec
from sqlmodel import Session, col, select

from bashpar.audit.report import DiffersError
from bashpar.background import BackgroundLoop, cancel_and_wait
from bashpar.errors import ConflictError, NotFoundError, UnavailableError
from bashpar.fair_share import on_behalf_of
from bashpar.league.ruling_book import RulingBook
from bashpar.league.run_queries import serial_runs
from bashpar.publishing.records import Records
from bashpar.publishing.rejudging import Rejudging, rejudged_runs, rooms_due
from bashpar.rules.ruling_views import AmendmentView
from bashpar.rules.rulings import SeasonRuling
from bashpar.store.retry import retry_in_thread
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.rulings import AmendmentRow

logger = logging.getLogger(__name__)

_RETRY_S = 5
_LOOK_EVERY_S = 30


class Amendments(BackgroundLoop):
    """As a context, it takes up those that another manager left. Plain methods block."""

    def __init__(self, records: Records, book: RulingBook, rejudging: Rejudging) -> None:
        self._records, self._database, self._seasons = records, records.database, records.seasons
        self._book, self._rejudging = book, rejudging
        self._tasks: dict[str, asyncio.Task[None]] = {}
        self._due: set[str] = set()

    async def close(self) -> None:
        await cancel_and_wait(*self._tasks.values())

    def propose(
        self,
        season: str,
        course: str,
        rooms: tuple[int, ...],
        files: Mapping[str, str],
        reason: str,
        admin: str,
        *,
        confirmed: bool,
    ) -> str:
        blobs, manifest = self._records.blobs, self._seasons.get(season).manifest
        hashes = {path: sha256(files[path].encode()).hexdigest() for path in sorted(files)}
        listing = msgspec.json.encode(hashes)
        for content in *(text.encode() for text in files.values()), listing:
            blobs.put(content)
        row = AmendmentRow(
            id=secrets.token_hex(8),
            season=season,
            course=course,
            rooms=list(rooms),
            sources_sha256=sha256(listing).hexdigest(),
            reason=reason,
            admin=admin,
            proposed_at=time.time(),
            confirmed=confirmed,
        )
        self._seasons.load_all()
        with self._database.write() as session:
            query = select(AmendmentRow).filter_by(season=season, course=course, state="open")
            for other in session.exec(query):
                if set(other.rooms) & set(rooms):
                    raise ConflictError(
                        f"amendment {other.id} of that room is under way; confirm or cancel it"
                    )
            if course not in manifest.holdouts:
                opened = replace(self._seasons.get(season).courses[course], sources=hashes)
                seals = self._seasons.seals(session)
                seals.require_openable((season, course), opened, "this amendment")
            session.add(row)
        return row.id

    def confirm(self, amendment: str) -> None:
        with self._database.write() as session:
            _still_open(session, amendment).confirmed = True

    def cancel(self, amendment: str) -> None:
        with self._database.write() as session:
            _still_open(session, amendment).state = "cancelled"

    def view(self, amendment: str) -> AmendmentView:
        with self._database.read() as session:
            return self._view(session, _get(session, amendment))

    def views(self, season: str) -> list[AmendmentView]:
        self._seasons.get(season)
        query = select(AmendmentRow).filter_by(season=season)
        with self._database.read() as session:
            rows = session.exec(query.order_by(col(AmendmentRow.proposed_at))).all()
            return [self._view(session, row) for row in rows]

    def take_up(self, amendment: str) -> None:
        """Call it on the event loop."""
        self._due.add(amendment)
        if amendment not in self._tasks:
            self._tasks[amendment] = asyncio.create_task(self._see_through(amendment))

    async def _loop(self) -> None:
        open_ones = select(AmendmentRow.id).filter_by(state="open")
        while True:
            for amendment in await retry_in_thread(self._database.all, open_ones):
                self.take_up(amendment)
            await asyncio.sleep(_LOOK_EVERY_S)

    async def _see_through(self, amendment: str) -> None:
        try:
            # Look again if it was taken up meanwhile, or a late confirmation would be missed.
            while amendment in self._due:
                self._due.discard(amendment)
                try:
                    await self._advance(amendment)
                except DiffersError as error:
                    await retry_in_thread(self._note, amendment, str(error), "failed")
                except Exception as error:
                    unexpected = not isinstance(error, UnavailableError)
                    logger.warning("amendment %s waits: %s", amendment, error, exc_info=unexpected)
                    await retry_in_thread(self._note, amendment, str(error) or repr(error), "open")
                    await asyncio.sleep(_RETRY_S)
                    self._due.add(amendment)
        finally:
            del self._tasks[amendment]

    async def _advance(self, amendment: str) -> None:
        while work := await asyncio.to_thread(self._enact_or_list, amendment):
            ruling, rows = work
            for row in rows:
                if (await asyncio.to_thread(self._database.query, _get, amendment)).state != "open":
                    return
                with on_behalf_of(row.entrant):
                    await self._rejudging.judge(row, amendment, ruling)

    def _enact_or_list(self, amendment: str) -> tuple[SeasonRuling, list[RunRow]] | None:
        """Return the runs that are left to judge. With none, enact it if it is confirmed."""
        with self._database.read() as session:
            row = _get(session, amendment)
            if row.state != "open":
                return None
            ruling = self._draft(session, row)
            if left := _progress(session, row, ruling)[1]:
                return ruling, left
            if not row.confirmed and not row.problem:
                return None
            changes = self._book.foresee(session, row.season, ruling, row.id)
        with self._database.write() as session:
            row = _get(session, amendment)
            if row.state != "open":
                return None
            # A run may have been published since.
            ruling, row.problem = self._draft(session, row), None
            if left := _progress(session, row, ruling)[1]:
                return ruling, left
            if row.confirmed:
                self._book.enact(session, row.season, ruling, row.id)
                row.state, row.ruling = "in force", ruling.number
                row.changes = msgspec.to_builtins(changes)
        return None

    def _note(self, amendment: str, problem: str, state: str) -> None:
        with self._database.write() as session:
            if (row := _get(session, amendment)).state == "open":
                row.state, row.problem = state, problem.replace("\0", "")

    def _draft(self, session: Session, row: AmendmentRow) -> SeasonRuling:
        subject = row.model_dump(include={"course", "sources_sha256"}) | {"rooms": tuple(row.rooms)}
        return self._book.draft(session, row.season, "amend", row.reason, row.admin, **subject)

    def _view(self, session: Session, row: AmendmentRow) -> AmendmentView:
        state, changes = row.state, row.changes
        judged = runs = len(rejudged_runs(session, row.id))
        if state == "open":
            ruling = self._draft(session, row)
            judged, left = _progress(session, row, ruling)
            state, runs = "judging", judged + len(left)
            if not left and not row.confirmed:
                try:
                    preview = self._book.foresee(session, row.season, ruling, row.id)
                    state, changes = "ready", msgspec.to_builtins(preview)
                except UnavailableError:
                    # A run was published between the two readings.
                    runs += 1
        room = self._seasons.get(row.season).courses[row.course].room_names[row.rooms[0]]
        now = {"room": room, "state": state, "judged": judged, "runs": runs, "changes": changes}
        return msgspec.convert(row.model_dump() | now, AmendmentView)


def _progress(
    session: Session, row: AmendmentRow, ruling: SeasonRuling
) -> tuple[int, list[RunRow]]:
    """Return how many published runs are judged, and those that are left."""
    runs = serial_runs(session, row.season, row.course)
    due = [run for run in runs if run.facts.correctable and rooms_due(run, ruling)]
    done = rejudged_runs(session, row.id)
    left = [run for run in due if run.id not in done]
    return len(due) - len(left), left


def _get(session: Session, amendment: str) -> AmendmentRow:
    if row := session.get(AmendmentRow, amendment):
        return row
    raise NotFoundError(f"there is no amendment {amendment[:60]!r}")


def _still_open(session: Session, amendment: str) -> AmendmentRow:
    row = _get(session, amendment)
    if row.state != "open":
        raise ConflictError(f"amendment {row.id} is {row.state} already")
    return row
