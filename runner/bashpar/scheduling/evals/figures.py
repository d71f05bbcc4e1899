"""Keeps the figures of large evals worked out, so that a page needn't read their every run."""

import asyncio
from dataclasses import replace

import msgspec
from sqlmodel import Session, col, or_, select

from bashpar.background import BackgroundLoop, logging_failures
from bashpar.league.seasons import Seasons
from bashpar.rules.eval_report import EvalReport, with_progress
from bashpar.scheduling.evals.report import progress_of, report_of
from bashpar.store.database import Database
from bashpar.store.tables.agents import ScheduleRow
from bashpar.store.tables.evals import EvalFiguresRow, EvalRow

LARGE_RUNS = 100
_LAG = 0.05
"""The share of a running eval's results that its figures may leave out. It keeps the work of all
refreshes together in proportion to the eval."""
_TICK_S = 1.0


def figures_of(
    session: Session, seasons: Seasons, schedule: ScheduleRow, row: EvalRow
) -> EvalReport:
    """Return the report without its cells. It blocks."""
    kept = session.get(EvalFiguresRow, row.id)
    lag = _LAG * row.changes if schedule.state == "open" else 0
    if kept and kept.state == schedule.state and row.changes - kept.changes <= lag:
        report = msgspec.json.decode(kept.report, type=EvalReport)
        return with_progress(report, progress_of(session, schedule))
    return replace(report_of(session, seasons, schedule, row), cells=[], void=[])


class FigureKeeper(BackgroundLoop):
    def __init__(self, database: Database, seasons: Seasons) -> None:
        self._database, self._seasons = database, seasons

    def refresh(self) -> None:
        """It blocks."""
        kept = EvalFiguresRow
        behind = col(EvalRow.changes) - col(kept.changes)
        outdated = or_(
            col(kept.state).is_distinct_from(ScheduleRow.state),
            behind > _LAG / 2 * col(EvalRow.changes),
            (behind > 0) & (col(ScheduleRow.state) != "open"),
        )
        due = select(ScheduleRow, EvalRow).join(EvalRow).outerjoin(kept)
        with self._database.read() as session:
            found = session.exec(due.where(EvalRow.played >= LARGE_RUNS, outdated)).all()
        for schedule, row in found:
            # A run that changes from here on is counted past `row.changes`, and so comes due again.
            report = self._database.query(report_of, self._seasons, schedule, row)
            encoded = msgspec.json.encode(replace(report, cells=[], void=[]))
            with self._database.write() as session:
                session.merge(
                    kept(id=row.id, changes=row.changes, state=schedule.state, report=encoded)
                )

    async def _loop(self) -> None:
        while True:
            await asyncio.sleep(_TICK_S)
            with logging_failures("working out evals' figures"):
                await asyncio.to_thread(self.refresh)
