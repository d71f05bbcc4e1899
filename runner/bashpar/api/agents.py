"""Hosted agents and schedules."""

import asyncio
from typing import Annotated

from fastapi import APIRouter, Query, Request

from bashpar.agents.hosted import logs, versions
from bashpar.agents.hosted.shapes import AgentView, LogPage
from bashpar.agents.hosted.upload import UPLOAD_BYTES
from bashpar.api.bodies import BoundedRoute, body_limit
from bashpar.api.callers import Admin, Anyone, Competitor, ServiceDep, SignedIn
from bashpar.errors import ConflictError
from bashpar.rules.access import Viewer, has_power
from bashpar.scheduling import booking, report
from bashpar.scheduling.shapes import ScheduleRequest, ScheduleView
from bashpar.service import Service
from bashpar.wire import OpenRequest, RunView

router = APIRouter(prefix="/v1", tags=["agents"], route_class=BoundedRoute)

Offset = Annotated[int, Query(ge=0, le=2**31 - 1)]
Limit = Annotated[int, Query(ge=1, le=200)]
_ZIP = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


@router.post("/agents", openapi_extra=body_limit(UPLOAD_BYTES) | {"requestBody": _ZIP})
async def submit_agent(request: Request, viewer: Competitor, service: ServiceDep) -> AgentView:
    """Upload a zip of an agent's folder. The reply comes once the agent is built."""
    return versions.view_of(await service.intake.submit(viewer.name, await request.body()))


@router.get("/agents")
def list_agents(
    viewer: SignedIn, service: ServiceDep, offset: Offset = 0, limit: Limit = 200
) -> list[AgentView]:
    """The versions of your agents, newest first. Admins and auditors get everyone's."""
    entrant = None if has_power(viewer, "oversee") else viewer.name
    rows = versions.list_agents(service.core.database, entrant, offset, limit)
    return [versions.view_of(row) for row in rows]


@router.post("/agents/{name}/runs")
async def run_agent(
    name: str, request: OpenRequest, viewer: Competitor, service: ServiceDep
) -> RunView:
    """Open a run that this agent plays: NAME for its newest version, or NAME@VERSION."""
    core = service.core
    agent = await asyncio.to_thread(versions.find_agent, core.database, viewer.name, name)
    if request.repeat_of:
        first = await asyncio.to_thread(core.runs.get, request.repeat_of)
        played = first.agent and f"{first.agent['name']}@{first.agent['version']}"
        if played and name not in (played, played.partition("@")[0]):
            raise ConflictError(f"a repeat uses the agent of the first run, which was {played}")
    return await service.runs.open_for(viewer, request, versions.pin_of(agent))


@router.get("/runs/{run_id}/agent-log")
def get_agent_log(
    run_id: str,
    viewer: Anyone,
    service: ServiceDep,
    offset: Annotated[int, Query(ge=0, le=2**53)] = 0,
) -> LogPage:
    """What the run's hosted agent has printed, from a position on."""
    service.core.runs.visible(viewer, "agent_log", run_id)
    return logs.read_log(service.core.database, run_id, offset)


@router.post("/holdouts")
async def schedule_holdout(
    request: ScheduleRequest, admin: Admin, service: ServiceDep
) -> ScheduleView:
    """Have hosted agents play a holdout on one seed, each with its A/A repeat."""
    return await _book("holdout", request, admin, service)


@router.post("/heats")
async def schedule_heat(
    request: ScheduleRequest, admin: Admin, service: ServiceDep
) -> ScheduleView:
    """Start a world task, or an open course, for several hosted agents at once."""
    return await _book("heat", request, admin, service)


@router.get("/schedules")
def list_schedules(
    viewer: Anyone,
    service: ServiceDep,
    kind: booking.Kind | None = None,
    season: str | None = None,
    offset: Offset = 0,
    limit: Limit = 50,
) -> list[ScheduleView]:
    """Holdouts and heats, the latest first."""
    return report.list_schedules(
        service.core.database,
        service.core.runs,
        viewer,
        kind=kind,
        season=season,
        offset=offset,
        limit=limit,
    )


@router.get("/schedules/{schedule_id}")
def get_schedule(schedule_id: str, viewer: Anyone, service: ServiceDep) -> ScheduleView:
    """Every entry's result, tokens and cost. Of a sealed holdout, entrants get only totals."""
    return report.show_schedule(service.core.database, service.core.runs, viewer, schedule_id)


@router.post("/schedules/{schedule_id}/cancel")
def cancel_schedule(schedule_id: str, admin: Admin, service: ServiceDep) -> ScheduleView:
    """Start no more of its runs, and void the live ones. Those that are over stand."""
    booking.cancel(service.core.database, schedule_id)
    return report.show_schedule(service.core.database, service.core.runs, admin, schedule_id)


@router.post("/seasons/{season}/holdouts/{course}/retire")
def retire_holdout(season: str, course: str, admin: Admin, service: ServiceDep) -> dict[str, str]:
    """Reveal a holdout's secret and unseal its runs. It can't be played again."""
    secret = booking.retire(service.core.database, service.core.seasons, season, course)
    return {"season": season, "course": course, "secret": secret}


async def _book(
    kind: booking.Kind, request: ScheduleRequest, admin: Viewer, service: Service
) -> ScheduleView:
    schedule_id = await asyncio.to_thread(
        booking.book,
        service.core.database,
        service.core.seasons,
        service.core.settings.home,
        kind,
        request,
    )
    service.scheduler.wake()
    return await asyncio.to_thread(
        report.show_schedule, service.core.database, service.core.runs, admin, schedule_id
    )
