"""Hosted agents and schedules."""

from typing import Annotated

from fastapi import APIRouter, Query

from bashpar.actions import agents, schedules
from bashpar.agents.hosted import logs
from bashpar.agents.hosted.shapes import LogPage
from bashpar.agents.hosted.upload import UPLOAD_BYTES
from bashpar.api.callers import Anyone, ServiceDep
from bashpar.api.routing import BoundedRoute, body_limit, expose
from bashpar.scheduling import booking, report
from bashpar.scheduling.shapes import ScheduleView

router = APIRouter(prefix="/v1", tags=["agents"], route_class=BoundedRoute)

Offset = Annotated[int, Query(ge=0, le=2**31 - 1)]
Limit = Annotated[int, Query(ge=1, le=200)]
_ZIP = {"content": {"application/octet-stream": {"schema": {"type": "string", "format": "binary"}}}}


@router.get("/runs/{run_id}/agent-log")
def get_agent_log(
    run_id: str,
    viewer: Anyone,
    service: ServiceDep,
    offset: Annotated[int, Query(ge=0, le=2**53)] = 0,
) -> LogPage:
    """What the run's hosted agent has printed, from a position on."""
    service.run_queries.visible(viewer, "agent_log", run_id)
    return logs.read_log(service.database, run_id, offset)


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
        service.database,
        service.run_queries,
        viewer,
        kind=kind,
        season=season,
        offset=offset,
        limit=limit,
    )


@router.get("/schedules/{schedule_id}")
def get_schedule(schedule_id: str, viewer: Anyone, service: ServiceDep) -> ScheduleView:
    """Every entry's result, tokens and cost. Of a sealed holdout, entrants get only totals."""
    return report.show_schedule(service.database, service.run_queries, viewer, schedule_id)


expose(
    router,
    "POST",
    "/agents",
    agents.submit_agent,
    openapi_extra=body_limit(UPLOAD_BYTES) | {"requestBody": _ZIP},
)
expose(router, "GET", "/agents", agents.list_agents)
expose(router, "POST", "/agents/{name}/runs", agents.run_agent)


expose(router, "POST", "/holdouts", schedules.schedule_holdout)
expose(router, "POST", "/heats", schedules.schedule_heat)
expose(router, "POST", "/schedules/{schedule_id}/cancel", schedules.cancel_schedule)
expose(router, "POST", "/seasons/{season}/holdouts/{course}/retire", schedules.retire_holdout)
