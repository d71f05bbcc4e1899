"""The boards, and an entrant's page."""

from typing import Any

from bashpar.league.run_queries import RunFilter
from bashpar.rules.boards import BoardName, Row
from bashpar.web.charts import journey_axis, season_chart
from bashpar.web.pages.paging import PAGE_ROWS, run_list
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit

_LIVE_RUNS = 6


def front_page(queries: Queries, visit: Visit) -> Page:
    season = queries.seasons.current()
    if season is None:
        return Page("no_season.html")
    if not queries.boards.courses(season, "growth"):
        return Page("no_season.html", {"season": queries.seasons.get(season).manifest})
    return board_page(queries, visit, season=season, board="growth", course=None, page=1)


def board_page(
    queries: Queries, visit: Visit, *, season: str, board: BoardName, course: str | None, page: int
) -> Page:
    boards, offset = queries.boards, (page - 1) * PAGE_ROWS
    shown = boards.page(visit.viewer, season, board, course, offset, PAGE_ROWS)
    live = RunFilter(season=season, course=shown.course, status="live")
    return Page(
        "board.html",
        {
            "season": queries.seasons.get(season).manifest,
            "closed": queries.seasons.row(season).closed_at is not None,
            "board": shown,
            "page": page,
            "courses": boards.courses(season, board),
            "has_holdout": bool(boards.courses(season, "holdout")),
            "has_open_course": bool(boards.courses(season, "growth")),
            "axis": journey_axis(shown.rows),
            "live": queries.runs.summaries(visit.viewer, live, 0, _LIVE_RUNS),
        },
    )


def entrant_page(queries: Queries, visit: Visit, *, season: str, name: str, page: int) -> Page:
    manifest, entrant = queries.seasons.get(season).manifest, queries.accounts.find(name).name
    courses = queries.boards.courses(season, "growth")
    return Page(
        "entrant.html",
        {
            "season": manifest,
            "entrant": entrant,
            "standings": list(
                filter(None, (_standing(queries, visit, season, each, entrant) for each in courses))
            ),
            "runs": run_list(queries, visit, RunFilter(season=season, entrant=entrant), page),
        },
    )


def _standing(
    queries: Queries, visit: Visit, season: str, course: str, entrant: str
) -> dict[str, Any] | None:
    boards = queries.boards

    def row_on(board: BoardName) -> Row | None:
        rows = boards.rows(season, course, board)
        return next((row for row in rows if row.entrant == entrant), None)

    growth, results = row_on("growth"), boards.history(visit.viewer, season, course, entrant)
    if growth is None or not results:
        return None
    return {
        "course": course,
        "growth": growth,
        "absolute": row_on("absolute"),
        "chart": season_chart(results, growth.baseline),
    }
