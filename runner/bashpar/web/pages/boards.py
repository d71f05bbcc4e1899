"""The boards."""

from dataclasses import replace
from functools import partial
from itertools import islice

from bashpar.league.run_queries import RunFilter, endings
from bashpar.rules.boards import BoardName
from bashpar.web.charts import journey_axis
from bashpar.web.pages.paging import PAGE_ROWS, PageNumber, Sought
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit

_LIVE_RUNS = 6


def front_page(queries: Queries, visit: Visit) -> Page:
    season = queries.featured_season()
    if season is None:
        return Page("no_season.html")
    if not queries.boards.courses(season, "growth"):
        return Page("no_season.html", season=queries.manifest(season))
    board = queries.manifest(season).rules.lead_board
    return board_page(queries, visit, season=season, board=board)


def board_page(
    queries: Queries,
    visit: Visit,
    *,
    season: str,
    board: BoardName,
    course: str | None = None,
    page: PageNumber = 1,
    q: Sought = "",
) -> Page:
    """`q` keeps the entrants whose names hold it."""
    boards, offset = queries.boards, (page - 1) * PAGE_ROWS
    shown = boards.page(visit.viewer, season, board, course, offset, 0 if q else PAGE_ROWS)
    places = queries.places(season, shown.course, board)
    pick = partial(boards.page, visit.viewer, season, board, shown.course)
    more = offset + PAGE_ROWS < shown.total
    if q:
        sought = q.casefold()
        matches = (place for name, place in places.items() if sought in name.casefold())
        found = list(islice(matches, offset, offset + PAGE_ROWS + 1))
        shown, more = pick(places=found[:PAGE_ROWS]), len(found) > PAGE_ROWS
    own_place = places.get(visit.viewer.name) if visit.viewer else None
    own = pick(places=[] if own_place is None else [own_place])
    own_rows = [row for row in own.rows if row not in shown.rows]
    results = (each for row in [*own_rows, *shown.rows] for each in (row.result, row.baseline))
    unfinished = [each.run for each in results if each and not each.finished]
    live = RunFilter(season=season, course=shown.course, status="live")
    row = queries.seasons.row(season)
    return Page(
        "board.html",
        season=queries.manifest(season),
        closed=row.closed_at is not None,
        repeats_end_at=queries.seasons.repeats_end_at(row),
        board=replace(shown, estimated=[*shown.estimated, *own.estimated]),
        own_rows=own_rows,
        own_page=(own_place or 0) // PAGE_ROWS + 1,
        ends=queries.database.query(endings, unfinished),
        page=page,
        pages=None if q else -(-shown.total // PAGE_ROWS),
        more=more,
        q=q,
        courses=boards.courses(season, board),
        has_holdout=bool(boards.courses(season, "holdout")),
        has_open_course=bool(boards.courses(season, "growth")),
        axis=journey_axis([*own_rows, *shown.rows]),
        live=queries.runs.summaries(visit.viewer, live, 0, _LIVE_RUNS),
    )
