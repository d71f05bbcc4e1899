"""The book of runs. Every change to a run's row goes through it. Every method blocks."""

import time
from typing import Any, cast

from sqlmodel import Session

from bashpar.errors import NotFoundError
from bashpar.league.admission import Application, admit, deciding_repeat
from bashpar.league.seasons import Seasons
from bashpar.rules.access import Part, Subject, Viewer, require_sight
from bashpar.rules.facts import Mode
from bashpar.store.database import Database
from bashpar.store.tables.core import RunRow, SecretRow


class RunBook:
    def __init__(self, database: Database, seasons: Seasons) -> None:
        self._database, self._seasons = database, seasons

    def open(self, application: Application, manager: str, max_live: int) -> RunRow:
        with self._database.write() as session:
            row = admit(session, self._seasons, application, manager, max_live)
            session.add(row)
        return row

    def get(self, run_id: str) -> RunRow:
        with self._database.read() as session:
            return _get(session, run_id)

    def update(self, run_id: str, **changes: Any) -> RunRow:
        with self._database.write() as session:
            return self.change(session, run_id, **changes)

    def change(self, session: Session, run_id: str, **changes: Any) -> RunRow:
        """Update a run inside the caller's write transaction."""
        row = _get(session, run_id)
        row.sqlmodel_update(changes)
        return row

    def visible(self, viewer: Viewer | None, part: Part, run_id: str) -> RunRow:
        """Return a run if the viewer may see this part of it; otherwise raise the reason."""
        row = self.get(run_id)
        require_sight(viewer, part, self.subject(row), time.time())
        return row

    def subject(self, row: RunRow) -> Subject:
        """Return what `rules.access` needs to know of a run."""
        repeat_over = revealed = False
        if row.mode != "practice":
            with self._database.read() as session:
                first = _get(session, row.repeat_of or row.id)
                repeat = deciding_repeat(session, first.id)
                # Until it is published, a ruling could void the repeat and allow another.
                repeated = repeat is not None and repeat.publication == "published"
                repeat_over = repeated or first.status == "void"
                holdout = row.course if row.mode == "holdout" else ""
                revealed = bool(session.get_one(SecretRow, (row.season, holdout)).revealed_at)
        return Subject(
            owner=row.entrant,
            mode=cast(Mode, row.mode),
            live=row.status == "live",
            opened_at=row.opened_at,
            ledger_open_days=self._seasons.get(row.season).manifest.rules.ledger_open_days,
            repeat_over=repeat_over,
            revealed=revealed,
        )


def _get(session: Session, run_id: str) -> RunRow:
    row = session.get(RunRow, run_id)
    if row is None:
        raise NotFoundError(f"there is no run {run_id[:60]!r}")
    return row
