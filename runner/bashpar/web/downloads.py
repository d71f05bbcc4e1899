"""The API's own downloads, for a viewer who has a cookie in place of a bearer token."""

import inspect
import re
from collections.abc import Callable
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Response

from bashpar.api import agents, audit, league, seasons, worlds
from bashpar.api.callers import ServiceDep
from bashpar.api.runs import get_ledger
from bashpar.api.trajectories import get_trajectory
from bashpar.rules.access import Viewer
from bashpar.web.visits import PageRoute, VisitorDep

router = APIRouter(route_class=PageRoute, include_in_schema=False)

_DATA: dict[str, Callable[..., Any]] = {
    "/runs": league.list_runs,
    "/runs/{run_id}/audit": audit.get_audit,
    "/runs/{run_id}/summary": league.get_summary,
    "/runs/{run_id}/xp": worlds.get_xp,
    "/schedules": agents.list_schedules,
    "/schedules/{schedule_id}": agents.get_schedule,
    "/seasons/{season}": seasons.get_season,
    "/seasons/{season}/boards/{board}": league.get_board,
    "/seasons/{season}/figures": worlds.get_figures_across_tasks,
    "/seasons/{season}/tasks/{task}/figures": worlds.get_task_figures,
}
"""Each answers under /data as it does under /v1. Only routes that change nothing belong here."""

_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_MISREAD_CELL = re.compile(
    rf'(?<![^,\n])"(\d[\d.e -]*(?:{_MONTH})?|{_MONTH}[ -]?\d+|true|false)"(?=[,\r])', re.IGNORECASE
)


def for_spreadsheets(csv: str) -> bytes:
    """Mark the file as UTF-8, and keep text such as `007` from being read as a number or a date."""
    return _MISREAD_CELL.sub(r'"=""\1"""', csv).encode("utf-8-sig")


@router.get("/runs/{run_id}/bundle")
async def bundle(run_id: str, visitor: VisitorDep, service: ServiceDep) -> Response:
    return await audit.get_bundle(run_id, visitor.visit.viewer, service)


@router.get("/runs/{run_id}/ledger")
def ledger(run_id: str, visitor: VisitorDep, service: ServiceDep) -> Response:
    return _saved_as(get_ledger(run_id, visitor.visit.viewer, service), f"{run_id}.jsonl")


@router.get("/runs/{run_id}/trajectory")
def trajectory(run_id: str, visitor: VisitorDep, service: ServiceDep) -> Response:
    return _saved_as(get_trajectory(run_id, visitor.visit.viewer, service), f"{run_id}.atif.json")


def _saved_as(response: Response, name: str) -> Response:
    response.headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return response


async def _viewer(visitor: VisitorDep) -> Viewer | None:
    return visitor.visit.viewer


def _with_cookie(endpoint: Callable[..., Any]) -> Callable[..., Any]:
    def route(**arguments: Any) -> Any:
        reply = endpoint(**arguments)
        if isinstance(reply, Response) and reply.media_type == "text/csv":
            saved = {"Content-Disposition": reply.headers["Content-Disposition"]}
            return Response(for_spreadsheets(bytes(reply.body).decode()), 200, saved, "text/csv")
        return reply

    signature = inspect.signature(endpoint)
    by_cookie = Annotated[Viewer | None, Depends(_viewer)]
    parameters = [
        each.replace(annotation=by_cookie) if each.name == "viewer" else each
        for each in signature.parameters.values()
    ]
    route.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    return route


for _path, _endpoint in _DATA.items():
    router.add_api_route(f"/data{_path}", _with_cookie(_endpoint))
