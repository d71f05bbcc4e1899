"""The boards, and an entrant's page."""

from typing import Any

from bashpar.league.run_queries import RunFilter
from bashpar.rules.boards import BoardName, Row
from bashpar.runs.core import Core
from bashpar.web.charts import journey_axis, season_chart
from bashpar.web.pages.paging import PAGE_ROWS, run_list
from bashpar.web.templating import Page, Visit

_LIVE_RUNS = 6


def front_page(core: Core, visit: Visit) -> Page:
    season = core.seasons.current()
    if season is None:
        return Page("no_season.html")
    if not core.boards.courses(season, "growth"):
        return Page("no_season.html", {"season": core.seasons.get(season).manifest})
    return board_page(core, visit, season=season, board="growth", course=None, page=1)


def board_page(
    core: Core, visit: Visit, *, season: str, board: BoardName, course: str | None, page: int
) -> Page:
    boards, offset = core.boards, (page - 1) * PAGE_ROWS
    shown = boards.page(visit.viewer, season, board, course, offset, PAGE_ROWS)
    live = RunFilter(season=season, course=shown.course, status="live")
    return Page(
        "board.html",
        {
            "season": core.seasons.get(season).manifest,
            "closed": core.seasons.row(season).closed_at is not None,
            "board": shown,
            "page": page,
            "courses": boards.courses(season, board),
            "has_holdout": bool(boards.courses(season, "holdout")),
            "has_open_course": bool(boards.courses(season, "growth")),
            "axis": journey_axis(shown.rows),
            "live": core.runs.summaries(visit.viewer, live, 0, _LIVE_RUNS),
        },
    )


def entrant_page(core: Core, visit: Visit, *, season: str, name: str, page: int) -> Page:
    manifest, entrant = core.seasons.get(season).manifest, core.accounts.find(name).name
    courses = core.boards.courses(season, "growth")
    return Page(
        "entrant.html",
        {
            "season": manifest,
            "entrant": entrant,
            "standings": list(
                filter(None, (_standing(core, visit, season, each, entrant) for each in courses))
            ),
            "runs": run_list(core, visit, RunFilter(season=season, entrant=entrant), page),
        },
    )


def _standing(
    core: Core, visit: Visit, season: str, course: str, entrant: str
) -> dict[str, Any] | None:
    boards = core.boards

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
