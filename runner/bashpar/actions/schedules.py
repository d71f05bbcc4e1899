"""Holdouts and heats."""

import asyncio

from bashpar.actions.action import CallableAction, action
from bashpar.errors import ConflictError
from bashpar.league.run_queries import RunQueries
from bashpar.league.seasons import Seasons
from bashpar.rules.access import Viewer
from bashpar.scheduling import booking, report
from bashpar.scheduling.scheduler import Scheduler
from bashpar.scheduling.shapes import ScheduleRequest, ScheduleView
from bashpar.settings import Settings
from bashpar.store.database import Database


def _scheduling(
    kind: booking.Kind, description: str
) -> CallableAction[[ScheduleRequest], ScheduleView]:
    async def schedule(
        settings: Settings,
        database: Database,
        seasons: Seasons,
        run_queries: RunQueries,
        scheduler: Scheduler,
        admin: Viewer,
        request: ScheduleRequest,
    ) -> ScheduleView:
        home = settings.home
        booked = await asyncio.to_thread(booking.book, database, seasons, home, kind, request)
        scheduler.wake()
        return await asyncio.to_thread(report.show_schedule, database, run_queries, admin, booked)

    schedule.__name__, schedule.__doc__ = f"schedule_{kind}", description
    return action("administer")(schedule)


schedule_holdout = _scheduling(
    "holdout",
    "Have hosted agents play a round of a holdout, or join the latest one, with A/A repeats.",
)
schedule_heat = _scheduling(
    "heat", "Start a world task, or an open course, for several hosted agents at once."
)


@action("administer")
def cancel_schedule(
    database: Database, run_queries: RunQueries, admin: Viewer, schedule_id: str
) -> ScheduleView:
    """Start no more of its runs, and void the live ones. Those that are over stand."""
    with database.write() as session:
        row = report.find_schedule(session, schedule_id)
        if row.state == "done":
            raise ConflictError(f"{row.id} has been played, and its results stand")
        row.state = "cancelled"
    return report.show_schedule(database, run_queries, admin, schedule_id)


@action("administer")
def retire_holdout(
    database: Database, seasons: Seasons, admin: Viewer, season: str, course: str
) -> dict[str, str]:
    """Reveal a holdout's secret and unseal its runs. It can't be played again."""
    secret = booking.retire(database, seasons, season, course)
    return {"season": season, "course": course, "secret": secret}
