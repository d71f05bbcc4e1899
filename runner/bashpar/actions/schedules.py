"""Holdouts and heats."""

import asyncio

from bashpar.actions.action import action
from bashpar.rules.access import Viewer
from bashpar.scheduling import booking, report
from bashpar.scheduling.shapes import ScheduleRequest, ScheduleView
from bashpar.service import Service


@action("administer")
async def schedule_holdout(
    service: Service, admin: Viewer, request: ScheduleRequest
) -> ScheduleView:
    """Have hosted agents play a round of a holdout, or join the latest one, with A/A repeats."""
    return await _book("holdout", request, admin, service)


@action("administer")
async def schedule_heat(service: Service, admin: Viewer, request: ScheduleRequest) -> ScheduleView:
    """Start a world task, or an open course, for several hosted agents at once."""
    return await _book("heat", request, admin, service)


@action("administer")
def cancel_schedule(service: Service, admin: Viewer, schedule_id: str) -> ScheduleView:
    """Start no more of its runs, and void the live ones. Those that are over stand."""
    booking.cancel(service.database, schedule_id)
    return report.show_schedule(service.database, service.run_queries, admin, schedule_id)


@action("administer")
def retire_holdout(service: Service, admin: Viewer, season: str, course: str) -> dict[str, str]:
    """Reveal a holdout's secret and unseal its runs. It can't be played again."""
    secret = booking.retire(service.database, service.seasons, season, course)
    return {"season": season, "course": course, "secret": secret}


async def _book(
    kind: booking.Kind, request: ScheduleRequest, admin: Viewer, service: Service
) -> ScheduleView:
    schedule_id = await asyncio.to_thread(
        booking.book,
        service.database,
        service.seasons,
        service.settings.home,
        kind,
        request,
    )
    service.scheduler.wake()
    return await asyncio.to_thread(
        report.show_schedule, service.database, service.run_queries, admin, schedule_id
    )
