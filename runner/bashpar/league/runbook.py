"""The book of runs. Every change to a run's row goes through it. Every method blocks."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

from sqlmodel import Session, col, or_, select

from bashpar.errors import NotFoundError
from bashpar.league.admission import Application, admit
from bashpar.league.boards import Boards, refresh_standing
from bashpar.league.disclosure import Disclosure
from bashpar.league.disk import final_bytes
from bashpar.league.facts import facts_of
from bashpar.league.seasons import Seasons
from bashpar.league.summary import RunSummary
from bashpar.rules.access import Part, Subject, Viewer, has_power, require_sight
from bashpar.rules.facts import Mode, Publication
from bashpar.store.database import Database
from bashpar.store.tables.core import RunRow

_ID_DIGITS = 16


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    """None matches anything."""

    season: str | None = None
    course: str | None = None
    entrant: str | None = None
    mode: Mode | None = None
    status: Literal["live", "void"] | None = None
    """Only these two, since how a holdout run ended is sealed."""
    publication: Publication | None = None


class RunBook:
    def __init__(self, database: Database, seasons: Seasons) -> None:
        self._database, self._seasons = database, seasons
        self.boards = Boards(database, seasons)
        self.conditions: list[Callable[[Session, RunRow], None]] = []
        """Each may refuse a new run by raising, in the transaction that has just added it.

        A limit belongs here, since runs that open at once would all pass an earlier check.
        """

    def open(self, application: Application, manager: str, max_live: int) -> RunRow:
        with self._database.write() as session:
            row = admit(session, self._seasons, application, manager, max_live)
            session.add(row)
            session.flush()
            for condition in self.conditions:
                condition(session, row)
            refresh_standing(session, row)
        return row

    def get(self, run_id: str) -> RunRow:
        with self._database.read() as session:
            return _get(session, run_id)

    def update(self, run_id: str, **changes: Any) -> RunRow:
        with self._database.write() as session:
            return self.change(session, run_id, **changes)

    def change(self, session: Session, run_id: str, **changes: Any) -> RunRow:
        """Update a run, and its entrant's standing, inside the caller's write transaction."""
        row = _get(session, run_id)
        before = facts_of(row)
        row.sqlmodel_update(changes)
        if before.status == "live" != row.status:
            row.stored_bytes = final_bytes(session, run_id)
        if facts_of(row) != before:
            refresh_standing(session, row)
        return row

    def visible(self, viewer: Viewer | None, part: Part, run_id: str) -> RunRow:
        """Return a run if the viewer may see this part of it; otherwise raise the reason."""
        row = self.get(run_id)
        require_sight(viewer, part, self.subject(row), time.time())
        return row

    def subject(self, row: RunRow) -> Subject:
        """Return what `rules.access` needs to know of a run."""
        with self._database.read() as session:
            disclosure = Disclosure(session, self._seasons, [row])
        return disclosure.subject(row)

    def summary(self, viewer: Viewer | None, run_id: str) -> RunSummary:
        with self._database.read() as session:
            row = _get(session, run_id)
            disclosure = Disclosure(session, self._seasons, [row])
        return disclosure.summary(viewer, row)

    def summaries(
        self, viewer: Viewer | None, wanted: RunFilter, offset: int = 0, limit: int = 100
    ) -> list[RunSummary]:
        """List runs, newest first. Practice is listed only to its entrant, admins and auditors."""
        given = {name: value for name, value in vars(wanted).items() if value is not None}
        query = select(RunRow).filter_by(**given)
        if wanted.status == "live":
            query = query.where(RunRow.publication == "pending")  # Leads to the index.
        if not has_power(viewer, "oversee"):
            own = col(RunRow.entrant) == (viewer.name if viewer else "")
            query = query.where(or_(col(RunRow.mode) != "practice", own))
        # Without the sum, SQLite walks a whole season in order of time to find a few runs in it.
        few = wanted.entrant or wanted.status or wanted.publication in ("pending", "held")
        age = col(RunRow.opened_at) + 0 if few else col(RunRow.opened_at)
        query = query.order_by(age.desc()).offset(offset).limit(limit)
        with self._database.read() as session:
            rows = session.exec(query).all()
            disclosure = Disclosure(session, self._seasons, rows)
        return [disclosure.summary(viewer, row) for row in rows]


def _get(session: Session, run_id: str) -> RunRow:
    row = session.get(RunRow, run_id)
    if row is None:
        form = "" if len(run_id) == _ID_DIGITS else f"; a run's id has {_ID_DIGITS} hex digits"
        raise NotFoundError(f"there is no run {run_id[:60]!r}{form}")
    return row
