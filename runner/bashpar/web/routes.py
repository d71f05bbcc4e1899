"""The site's addresses."""

from collections.abc import Callable
from inspect import signature
from typing import Annotated, Any

from fastapi import APIRouter, Query, Response

from bashpar.actions.evals import get_eval_report
from bashpar.api.callers import ServiceDep
from bashpar.errors import NotFoundError
from bashpar.web.pages.admin import admin_page
from bashpar.web.pages.boards import board_page, front_page
from bashpar.web.pages.compare import compare_page
from bashpar.web.pages.entrants import entrant_page
from bashpar.web.pages.evals import eval_page, evals_page
from bashpar.web.pages.film import MOST_ENTRIES, film_page, step_page
from bashpar.web.pages.film_search import MOST_MATCHES, Only, Search, search_page
from bashpar.web.pages.guide import entering_page, rules_page
from bashpar.web.pages.paging import Sought
from bashpar.web.pages.run import run_page
from bashpar.web.pages.runs import runs_page
from bashpar.web.pages.seasons import schedule_page, season_page, seasons_page
from bashpar.web.pages.tasks import task_page, tasks_page
from bashpar.web.standalone import eval_file
from bashpar.web.templating import ASSETS, Page, asset
from bashpar.web.visits import NO_PAGE, PageRoute, VisitorDep

router = APIRouter(route_class=PageRoute, include_in_schema=False)


def _serve(path: str, build: Callable[..., Page]) -> None:
    """Add a page's route, whose parameters are the builder's keyword-only ones."""

    async def endpoint(visitor: VisitorDep, **values: Any) -> Response:
        return await visitor.page(build, **values)

    own = [each for each in signature(build).parameters.values() if each.kind == each.KEYWORD_ONLY]
    visitor = signature(endpoint).parameters["visitor"]
    vars(endpoint).update(__signature__=signature(endpoint).replace(parameters=[visitor, *own]))
    router.add_api_route(path, endpoint)


_serve("/", front_page)
_serve("/rules", rules_page)
_serve("/enter", entering_page)
_serve("/seasons", seasons_page)
_serve("/seasons/{season}", season_page)
_serve("/seasons/{season}/boards/{board}", board_page)
_serve("/seasons/{season}/entrants/{name}", entrant_page)
_serve("/seasons/{season}/tasks", tasks_page)
_serve("/seasons/{season}/tasks/{task}", task_page)
_serve("/schedules/{schedule_id}", schedule_page)
_serve("/runs", runs_page)
_serve("/runs/{run_id}", run_page)
_serve("/runs/{run_id}/compare", compare_page)
_serve("/runs/{run_id}/film/{seq}", step_page)
_serve("/admin", admin_page)
_serve("/evals", evals_page)
_serve("/evals/{eval_id}", eval_page)


@router.get("/evals/{eval_id}/file")
async def eval_download(eval_id: str, visitor: VisitorDep, service: ServiceDep) -> Response:
    report = await get_eval_report(service, visitor.visit.viewer, eval_id)
    reply = await visitor.ready(eval_file(report))
    reply.headers["Content-Disposition"] = f'attachment; filename="eval-{report.id}.html"'
    return reply


@router.get("/runs/{run_id}/film")
async def film(
    run_id: str,
    visitor: VisitorDep,
    at: Annotated[int | None, Query(ge=0, le=MOST_ENTRIES)] = None,
    page: Annotated[int | None, Query(ge=1, le=MOST_ENTRIES)] = None,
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


@router.get("/static/{name}")
async def static(name: str) -> Response:
    if name not in ASSETS:
        raise NotFoundError(NO_PAGE)
    kept = {"Cache-Control": "public, max-age=31536000, immutable", "Vary": "Accept-Encoding"}
    return Response(asset(name), headers=kept, media_type=ASSETS[name])
