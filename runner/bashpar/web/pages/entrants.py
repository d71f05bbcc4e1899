"""An entrant's page."""

from collections.abc import Iterator
from typing import Any, get_args

from bashpar.agents.hosted.versions import list_agents, view_of
from bashpar.league.run_queries import RunFilter
from bashpar.rules.access import has_power
from bashpar.rules.boards import BoardName
from bashpar.scheduling.evals.report import list_evals
from bashpar.web.charts import season_chart
from bashpar.web.pages.paging import PAGE_ROWS, PageNumber, run_list
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit

_MOST_EVALS = 12


def entrant_page(
    queries: Queries, visit: Visit, *, season: str, name: str, page: PageNumber = 1
) -> Page:
    manifest, entrant = queries.manifest(season), queries.accounts.find(name)
    name, viewer = entrant.name, visit.viewer
    runs = run_list(queries, visit, RunFilter(season=season, entrant=name), page)
    private = has_power(viewer, "oversee") or (viewer is not None and viewer.name == name)
    # Others know an agent only from the runs that it played in public.
    played = {run.agent["sha256"]: run.agent for run in runs.runs if run.agent}
    submitted = list_agents(queries.database, name, 0, PAGE_ROWS) if private else []
    agents: list[object] = [*map(view_of, submitted)] or [*played.values()]
    shows_evals = private and entrant.role == "entrant"
    return Page(
        "entrant.html",
        season=manifest,
        entrant=name,
        role=entrant.role,
        private=private,
        standings=[*_standings(queries, visit, season, name)],
        ranks=_ranks(queries, name),
        agents=agents,
        evals=list_evals(queries.database, entrant, 0, _MOST_EVALS) if shows_evals else [],
        runs=runs,
    )


def _ranks(queries: Queries, entrant: str) -> list[dict[str, Any]]:
    """Return their place on each board of every season."""
    return [
        {"season": season, "course": course, "board": board, "row": row}
        | {"rows": len(queries.boards.rows(season, course, board))}
        for season, course in queries.courses_played(entrant)
        for board in get_args(BoardName)
        if course in queries.boards.courses(season, board)
        and (row := queries.row_of(season, course, board, entrant))
    ]


def _standings(queries: Queries, visit: Visit, season: str, name: str) -> Iterator[dict[str, Any]]:
    for course in queries.boards.courses(season, "growth"):
        growth = queries.row_of(season, course, "growth", name)
        results = queries.boards.history(visit.viewer, season, course, name)
        if growth and results:
            absolute = queries.row_of(season, course, "absolute", name)
            chart = season_chart(results, growth.baseline)
            yield {"course": course, "growth": growth, "absolute": absolute, "chart": chart}
