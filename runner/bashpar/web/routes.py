"""The site's addresses."""

from typing import Annotated, Literal

from fastapi import APIRouter, Path, Query, Response
from pydantic import AfterValidator

from bashpar.actions.evals import get_eval_report
from bashpar.api.callers import ServiceDep
from bashpar.errors import NotFoundError
from bashpar.league.run_queries import RunFilter
from bashpar.rules.boards import BoardName
from bashpar.rules.facts import Mode
from bashpar.web.pages.boards import board_page, front_page
from bashpar.web.pages.compare import compare_page
from bashpar.web.pages.entrants import entrant_page
from bashpar.web.pages.evals import eval_page, evals_page
from bashpar.web.pages.film import film_page, step_page
from bashpar.web.pages.film_search import MOST_MATCHES, Only, Search, search_page
from bashpar.web.pages.guide import entering_page, rules_page
from bashpar.web.pages.run import run_page
from bashpar.web.pages.runs import runs_page
from bashpar.web.pages.seasons import schedule_page, season_page, seasons_page
from bashpar.web.pages.tasks import task_page, tasks_page
from bashpar.web.standalone import eval_file
from bashpar.web.templating import ASSETS, asset
from bashpar.web.visits import NO_PAGE, PageRoute, VisitorDep

router = APIRouter(route_class=PageRoute, include_in_schema=False)

_MOST_ENTRIES = 10**9

PageNumber = Annotated[int, Query(ge=1, le=100_000)]
Sought = Annotated[str, Query(), AfterValidator(lambda text: text.strip()[:200])]


@router.get("/")
async def front(visitor: VisitorDep) -> Response:
    return await visitor.page(front_page)


@router.get("/rules")
async def rules(visitor: VisitorDep, season: str | None = None) -> Response:
    return await visitor.page(rules_page, season=season)


@router.get("/enter")
async def enter(visitor: VisitorDep) -> Response:
    return await visitor.page(entering_page)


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
    q: Sought = "",
) -> Response:
    return await visitor.page(board_page, season=season, board=board, course=course, page=page, q=q)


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


@router.get("/evals")
async def evals(visitor: VisitorDep, page: PageNumber = 1) -> Response:
    return await visitor.page(evals_page, page=page)


@router.get("/evals/{eval_id}")
async def eval_report(
    eval_id: str, visitor: VisitorDep, agent: str = "", room: str = "", page: PageNumber = 1
) -> Response:
    return await visitor.page(eval_page, eval_id=eval_id, agent=agent, room=room, page=page)


@router.get("/evals/{eval_id}/file")
async def eval_download(eval_id: str, visitor: VisitorDep, service: ServiceDep) -> Response:
    report = await get_eval_report(service, visitor.visit.viewer, eval_id)
    reply = await visitor.ready(eval_file(report))
    reply.headers["Content-Disposition"] = f'attachment; filename="eval-{report.id}.html"'
    return reply


@router.get("/runs")
async def runs(
    visitor: VisitorDep,
    season: str = "",
    course: str = "",
    mode: Mode | Literal[""] = "",
    q: Sought = "",
    page: PageNumber = 1,
) -> Response:
    wanted = RunFilter(season=season or None, course=course or None, mode=mode or None)
    return await visitor.page(runs_page, wanted=wanted, q=q, page=page)


@router.get("/runs/{run_id}/compare")
async def compare(run_id: str, visitor: VisitorDep, to: Sought = "") -> Response:
    return await visitor.page(compare_page, a=run_id, b=to)


@router.get("/runs/{run_id}")
async def run(run_id: str, visitor: VisitorDep) -> Response:
    return await visitor.page(run_page, run_id=run_id)


@router.get("/runs/{run_id}/film")
async def film(
    run_id: str,
    visitor: VisitorDep,
    at: Annotated[int | None, Query(ge=0, le=_MOST_ENTRIES)] = None,
    page: Annotated[int | None, Query(ge=1, le=_MOST_ENTRIES)] = None,
    q: Sought = "",
    only: Only = "",
    tool: Sought = "",
    found: Annotated[int, Query(ge=0, le=MOST_MATCHES)] = 0,
) -> Response:
    if q or only or tool:
        search = Search(q, only, tool)
        return await visitor.page(
            search_page, run_id=run_id, search=search, at=at or 0, found=found
        )
    return await visitor.page(film_page, run_id=run_id, at=at, part=page)


@router.get("/runs/{run_id}/film/{seq}")
async def step(
    run_id: str, seq: Annotated[int, Path(ge=0, le=_MOST_ENTRIES)], visitor: VisitorDep
) -> Response:
    return await visitor.page(step_page, run_id=run_id, seq=seq)


@router.get("/static/{name}")
async def static(name: str) -> Response:
    if name not in ASSETS:
        raise NotFoundError(NO_PAGE)
    kept = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    return Response(asset(name), headers=kept, media_type=ASSETS[name])
