"""Hosted agents and schedules."""

from typing import Annotated
from urllib.parse import quote

import msgspec
from fastapi import Query, Request

from bashpar.actions import agents, schedules
from bashpar.actions.action import Limit, Offset
from bashpar.agents.hosted import logs
from bashpar.agents.hosted.shapes import LogPage, ShellCommand, ShellReply
from bashpar.agents.hosted.upload import UPLOAD_BYTES
from bashpar.api.callers import Anyone, ServiceDep, SignedIn, Token
from bashpar.api.downloads import LinesResponse
from bashpar.api.routing import Routes
from bashpar.api.run_router import RunRouter
from bashpar.errors import NotFoundError
from bashpar.sandbox.pool import owner_of
from bashpar.scheduling import booking, report
from bashpar.scheduling.shapes import ScheduleView

router = Routes("agents")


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
    entries: bool = True,
    offset: Offset = 0,
    limit: Limit = 50,
) -> list[ScheduleView]:
    """Holdouts and heats, the latest first. `entries=false` omits the entries of those over."""
    return report.list_schedules(
        service.database,
        service.run_queries,
        viewer,
        kind=kind,
        season=season,
        entries=entries,
        offset=offset,
        limit=limit,
    )


@router.get("/schedules/{schedule_id}")
def get_schedule(schedule_id: str, viewer: Anyone, service: ServiceDep) -> ScheduleView:
    """Every entry's result, tokens and cost. Of a sealed holdout, entrants get only totals."""
    return report.show_schedule(service.database, service.run_queries, viewer, schedule_id)


router.expose("POST", "/agents", agents.submit_agent, takes=UPLOAD_BYTES)
router.expose("DELETE", "/agents/{name}", agents.delete_agent, status_code=204)
router.expose("GET", "/agents", agents.list_agents)
router.expose("POST", "/agents/{name}/runs", agents.run_agent)
router.expose("GET", "/me/nomination", agents.get_nomination)
router.expose("PUT", "/me/nomination", agents.nominate_agent)
router.expose("DELETE", "/me/nomination", agents.withdraw_nomination, status_code=204)
router.expose("POST", "/holdouts", schedules.schedule_holdout)
router.expose("POST", "/heats", schedules.schedule_heat)
router.expose("POST", "/schedules/{schedule_id}/cancel", schedules.cancel_schedule)
router.expose("POST", "/seasons/{season}/holdouts/{course}/retire", schedules.retire_holdout)
router.expose("POST", "/agent-builds", agents.build_agent, LinesResponse, takes=UPLOAD_BYTES)
router.expose("POST", "/agents/{name}/shell", agents.open_shell)


@router.post("/agent-shells/{shell}")
async def run_in_shell(
    shell: str,
    request: ShellCommand,
    http: Request,
    viewer: SignedIn,
    token: Token,
    service: ServiceDep,
) -> ShellReply:
    """Run bash in your shell. Its working folder and exported variables carry over."""
    try:
        return await agents.run_in_shell(service, viewer, shell, request)
    except NotFoundError as absent:
        answer = await _ask_its_manager(http, token, shell, absent, msgspec.json.encode(request))
        return msgspec.json.decode(answer, type=ShellReply)


@router.delete("/agent-shells/{shell}")
async def close_shell(
    shell: str, http: Request, viewer: SignedIn, token: Token, service: ServiceDep
) -> None:
    try:
        await agents.close_shell(service, viewer, shell)
    except NotFoundError as absent:
        await _ask_its_manager(http, token, shell, absent, None)


async def _ask_its_manager(
    http: Request, token: str, shell: str, absent: NotFoundError, body: bytes | None
) -> bytes:
    """A shell's id is its container's name, which says whose it is."""
    manager = owner_of(shell) if "-" in shell else ""
    path = f"/v1/agent-shells/{quote(shell, safe='')}"
    peers: RunRouter = http.app.state.run_router
    return (await peers.ask_owner(manager, absent, token, http.method, path, body, None)).content
