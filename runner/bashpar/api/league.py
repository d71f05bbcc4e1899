"""Boards, lists of runs, and the log of admins' actions."""

from typing import Annotated

from fastapi import Depends, Query, Response

from bashpar.actions import oversight, review
from bashpar.api.callers import Anyone, ServiceDep
from bashpar.api.downloads import ALSO_CSV, Format, ZipResponse, in_format
from bashpar.api.routing import Routes
from bashpar.league.board_view import Board
from bashpar.league.round_view import RoundBoard
from bashpar.league.run_queries import RunFilter
from bashpar.league.summary import RunSummary
from bashpar.rules.boards import BoardName

router = Routes("league")

Offset = Annotated[int, Query(ge=0, le=10_000_000)]
Limit = Annotated[int, Query(ge=1, le=1000)]


@router.get(
    "/seasons/{season}/boards/{board}", response_model=Board | RoundBoard, responses=ALSO_CSV
)
def get_board(
    season: str,
    board: BoardName,
    viewer: Anyone,
    service: ServiceDep,
    course: str | None = None,
    offset: Offset = 0,
    limit: Annotated[int, Query(ge=1, le=100_000)] = 1000,
    format: Format = "json",
) -> Response:
    """Official rows by rank, then the marked ones. The course defaults to `main`."""
    page = service.boards.page(viewer, season, board, course, offset, limit)
    name = f"{page.season}-{page.course}-{board}"
    return in_format(format, page, page.csv_table, name)


@router.get("/runs")
def list_runs(
    viewer: Anyone,
    service: ServiceDep,
    wanted: Annotated[RunFilter, Depends()],
    offset: Offset = 0,
    limit: Limit = 100,
) -> list[RunSummary]:
    """Runs, newest first. Practice is listed only to its entrant, admins and auditors."""
    return service.run_queries.summaries(viewer, wanted, offset, limit)


@router.get("/runs/{run_id}/summary")
def get_summary(run_id: str, viewer: Anyone, service: ServiceDep) -> RunSummary:
    """As much of a run's result as the caller may see."""
    return service.run_queries.summary(viewer, run_id)


router.expose("GET", "/runs/{run_id}/grades", oversight.get_grades)
router.expose("GET", "/admin/log", oversight.get_admin_log)
router.expose("GET", "/seasons/{season}/review", review.review_season)
router.expose(
    "GET", "/entrants/{entrant}/agents/{name}/source", review.get_agent_source, ZipResponse
)
router.expose("GET", "/search", review.search_runs)
