"""Starting evals, following them and reading their reports."""

import asyncio

from sqlmodel import delete

from bashpar.actions.action import Limit, Offset, action
from bashpar.league.freezer import Freezer
from bashpar.league.seasons import Seasons
from bashpar.rules.access import Viewer
from bashpar.rules.eval_report import EvalReport
from bashpar.rules.evals import EvalProgress, EvalRequest, Resumption
from bashpar.scheduling.evals import booking, report
from bashpar.scheduling.scheduler import Scheduler
from bashpar.settings import Settings
from bashpar.store.database import Database
from bashpar.store.tables.agents import ScheduledRunRow


@action()
async def start_eval(
    settings: Settings,
    database: Database,
    seasons: Seasons,
    freezer: Freezer,
    scheduler: Scheduler,
    viewer: Viewer,
    request: EvalRequest,
) -> EvalProgress:
    """Queue agents × rooms × seeds × repeats as practice runs.

    If an eval of yours that plays the same is unfinished, that one goes on.
    """
    booking.entrant_for(viewer)
    name = request.season or await freezer.current_season()
    season = await asyncio.to_thread(seasons.get, name)
    eval_id = await asyncio.to_thread(
        booking.book, database, settings.home, season, viewer, request
    )
    scheduler.serve(eval_id)
    return await asyncio.to_thread(report.show_progress, database, viewer, eval_id)


@action()
async def resume_eval(
    settings: Settings,
    database: Database,
    scheduler: Scheduler,
    viewer: Viewer,
    eval_id: str,
    request: Resumption,
) -> EvalProgress:
    """Play the cells that have no score yet."""
    await asyncio.to_thread(booking.resume, database, settings.home, viewer, eval_id, request)
    scheduler.serve(eval_id)
    return await asyncio.to_thread(report.show_progress, database, viewer, eval_id)


@action()
def stop_eval(database: Database, viewer: Viewer, eval_id: str) -> EvalProgress:
    """Start no more of its runs. The live ones play to their end."""
    booking.entrant_for(viewer)
    with database.write() as session:
        schedule, row = booking.find_eval(session, viewer, eval_id)
        # Voiding the live runs would refund what they have spent.
        if schedule.state == "open":
            schedule.state, row.reason = "stopped", f"{viewer.name} stopped it"
        return report.progress_of(session, schedule)


@action()
def delete_eval(database: Database, viewer: Viewer, eval_id: str) -> None:
    """Forget an eval. Its runs stay, as any other practice."""
    booking.entrant_for(viewer)
    with database.write() as session:
        schedule, row = booking.find_eval(session, viewer, eval_id)
        session.exec(delete(ScheduledRunRow).filter_by(schedule=eval_id))
        session.delete(row)
        session.flush()
        session.delete(schedule)


@action()
def list_evals(
    database: Database, viewer: Viewer, offset: Offset = 0, limit: Limit = 50
) -> list[EvalProgress]:
    """Your evals, newest first. Admins and auditors get everyone's."""
    return report.list_evals(database, viewer, offset, limit)


@action()
def get_eval(database: Database, viewer: Viewer, eval_id: str) -> EvalProgress:
    """How far it is, what it has spent, and how long the rest should take."""
    return report.show_progress(database, viewer, eval_id)


@action()
def get_eval_report(
    database: Database, seasons: Seasons, viewer: Viewer, eval_id: str
) -> EvalReport:
    """The figures of the runs so far."""
    with database.read() as session:
        return report.report_of(session, seasons, *booking.find_eval(session, viewer, eval_id))
