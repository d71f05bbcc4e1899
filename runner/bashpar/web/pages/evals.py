"""Evals: the list of them, and one's report."""

from functools import lru_cache
from typing import Any

from bashpar.league.run_queries import practice_totals
from bashpar.rules.access import Viewer, require_power
from bashpar.rules.eval_report import EvalReport
from bashpar.scheduling.evals.report import list_evals, show_progress, show_report
from bashpar.web.charts import eval_cost_chart, interval_axis
from bashpar.web.pages.paging import PAGE_ROWS
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit


def evals_page(queries: Queries, visit: Visit, *, page: int) -> Page:
    viewer = require_power(visit.viewer, None)
    found = list_evals(queries.database, viewer, (page - 1) * PAGE_ROWS, PAGE_ROWS + 1)
    values = {"evals": found[:PAGE_ROWS], "page": page, "more": len(found) > PAGE_ROWS}
    return Page("evals.html", values)


def eval_page(
    queries: Queries, visit: Visit, *, eval_id: str, agent: str, room: str, page: int
) -> Page:
    """`agent` and `room` pick the runs that are listed."""
    viewer = require_power(visit.viewer, None)
    progress = show_progress(queries.database, viewer, eval_id)
    with queries.database.read() as session:
        # Deleting a run changes the report, but not the progress.
        kept_runs, _ = practice_totals(session, progress.entrant)
    version = progress.state, progress.reason, progress.played, progress.live, kept_runs
    report = _report(queries, viewer, eval_id, version)
    cells = report.cells
    if agent or room:
        cells = [each for each in cells if agent in ("", each.agent) and room in ("", each.room)]
    start = (page - 1) * PAGE_ROWS
    listed = {"cells": cells[start : start + PAGE_ROWS], "agent": agent, "room": room}
    paged = {"page": page, "pages": -(-len(cells) // PAGE_ROWS)}
    season = queries.seasons.get(progress.season).manifest
    return Page("eval.html", report_values(report) | listed | paged | {"season": season})


def report_values(report: EvalReport) -> dict[str, Any]:
    return {
        "report": report,
        "grid": {(each.room, each.agent): each for each in report.rooms},
        "rooms": list(dict.fromkeys(each.room for each in report.rooms)),
        "score_axis": interval_axis(each.to_par for each in report.agents),
        "gap_axis": interval_axis(each.to_par for each in report.differences),
        "chart": eval_cost_chart(report.agents),
    }


@lru_cache(maxsize=4)
def _report(queries: Queries, viewer: Viewer, eval_id: str, version: object) -> EvalReport:
    return show_report(queries.database, queries.seasons, viewer, eval_id)
