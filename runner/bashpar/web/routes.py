"""The site's addresses."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Response

from bashpar.api.audit import get_bundle
from bashpar.api.callers import ServiceDep
from bashpar.api.runs import get_ledger
from bashpar.api.trajectories import get_trajectory
from bashpar.errors import NotFoundError
from bashpar.rules.boards import BoardName
from bashpar.web.pages.admin import admin_page
from bashpar.web.pages.boards import board_page, entrant_page, front_page
from bashpar.web.pages.film import film_page, step_page
from bashpar.web.pages.run import run_page
from bashpar.web.pages.seasons import schedule_page, season_page, seasons_page
from bashpar.web.pages.tasks import task_page, tasks_page
from bashpar.web.templating import ASSETS, asset
from bashpar.web.visits import NO_PAGE, PageRoute, VisitorDep

router = APIRouter(route_class=PageRoute, include_in_schema=False)

_MOST_ENTRIES = 10**9

PageNumber = Annotated[int, Query(ge=1, le=100_000)]


@router.get("/")
async def front(visitor: VisitorDep) -> Response:
    return await visitor.page(front_page)


@router.get("/seasons")
async def seasons(visitor: VisitorDep) -> Response:
    return await visitor.page(seasons_page)


@router.get("/seasons/{season}")
async def season(season: str, visitor: VisitorDep, page: PageNumber = 1) -> Response:
    return await visitor.page(season_page, season=season, page=page)


@router.get("/seasons/{season}/boards/{board}")
async def board(
    season: str,
    board: BoardName,
    visitor: VisitorDep,
    course: str | None = None,
    page: PageNumber = 1,
) -> Response:
    return await visitor.page(board_page, season=season, board=board, course=course, page=page)


@router.get("/seasons/{season}/entrants/{name}")
async def entrant(season: str, name: str, visitor: VisitorDep, page: PageNumber = 1) -> Response:
    return await visitor.page(entrant_page, season=season, name=name, page=page)


@router.get("/seasons/{season}/tasks")
async def tasks(season: str, visitor: VisitorDep) -> Response:
    return await visitor.page(tasks_page, season=season)


@router.get("/seasons/{season}/tasks/{task}")
async def task(season: str, task: str, visitor: VisitorDep, page: PageNumber = 1) -> Response:
    return await visitor.page(task_page, season=season, task=task, page=page)


@router.get("/schedules/{schedule_id}")
async def schedule(schedule_id: str, visitor: VisitorDep) -> Response:
    return await visitor.page(schedule_page, schedule_id=schedule_id)


@router.get("/runs/{run_id}")
async def run(run_id: str, visitor: VisitorDep) -> Response:
    return await visitor.page(run_page, run_id=run_id)


@router.get("/runs/{run_id}/film")
async def film(
    run_id: str,
    visitor: VisitorDep,
    at: Annotated[int | None, Query(ge=0, le=_MOST_ENTRIES)] = None,
) -> Response:
    return await visitor.page(film_page, run_id=run_id, at=at)


@router.get("/runs/{run_id}/film/{seq}")
async def step(
    run_id: str, seq: Annotated[int, Path(ge=0, le=_MOST_ENTRIES)], visitor: VisitorDep
) -> Response:
    return await visitor.page(step_page, run_id=run_id, seq=seq)


@router.get("/admin")
async def admin(visitor: VisitorDep) -> Response:
    return await visitor.page(admin_page)


# The API's own downloads, for a viewer who has a cookie in place of a bearer token.


@router.get("/runs/{run_id}/bundle")
async def bundle(run_id: str, visitor: VisitorDep, service: ServiceDep) -> Response:
    return await get_bundle(run_id, visitor.visit.viewer, service)


@router.get("/runs/{run_id}/ledger")
def ledger(run_id: str, visitor: VisitorDep, service: ServiceDep) -> Response:
    return _saved_as(get_ledger(run_id, visitor.visit.viewer, service), f"{run_id}.jsonl")


@router.get("/runs/{run_id}/trajectory")
def trajectory(run_id: str, visitor: VisitorDep, service: ServiceDep) -> Response:
    return _saved_as(get_trajectory(run_id, visitor.visit.viewer, service), f"{run_id}.atif.json")


@router.get("/static/{name}")
async def static(name: str) -> Response:
    if name not in ASSETS:
        raise NotFoundError(NO_PAGE)
    kept = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    return Response(asset(name), headers=kept, media_type=ASSETS[name])


def _saved_as(response: Response, name: str) -> Response:
    response.headers["Content-Disposition"] = f'attachment; filename="{name}"'
    return response
