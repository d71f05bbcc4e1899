"""Evals: the list of them, and one's report."""

from typing import Any

from bashpar.rules.access import require_power
from bashpar.rules.eval_report import EvalReport
from bashpar.scheduling.evals.booking import find_eval
from bashpar.scheduling.evals.cells import page_of_cells
from bashpar.scheduling.evals.figures import figures_of
from bashpar.scheduling.evals.report import list_evals
from bashpar.web.charts import eval_cost_chart, interval_axis
from bashpar.web.pages.paging import PAGE_ROWS, PageNumber
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit


def evals_page(queries: Queries, visit: Visit, *, page: PageNumber = 1) -> Page:
    viewer = require_power(visit.viewer, None)
    found = list_evals(queries.database, viewer, (page - 1) * PAGE_ROWS, PAGE_ROWS + 1)
    return Page("evals.html", evals=found[:PAGE_ROWS], page=page, more=len(found) > PAGE_ROWS)


def eval_page(
    queries: Queries,
    visit: Visit,
    *,
    eval_id: str,
    agent: str = "",
    room: str = "",
    page: PageNumber = 1,
) -> Page:
    """`agent` and `room` pick the runs that are listed."""
    viewer = require_power(visit.viewer, None)
    rows = range((page - 1) * PAGE_ROWS, page * PAGE_ROWS)
    with queries.database.read() as session:
        found = find_eval(session, viewer, eval_id)
        report = figures_of(session, queries.seasons, *found)
        cells, count = page_of_cells(session, *found, agent, room, rows)
    listed = {"cells": cells, "agent": agent, "room": room}
    paged = {"page": page, "pages": -(-count // PAGE_ROWS)}
    season = queries.seasons.get(report.progress.season).manifest
    return Page("eval.html", **report_values(report), **listed, **paged, season=season)


def report_values(report: EvalReport) -> dict[str, Any]:
    return {
        "report": report,
        "grid": {(each.room, each.agent): each for each in report.rooms},
        "rooms": list(dict.fromkeys(each.room for each in report.rooms)),
        "score_axis": interval_axis(each.to_par for each in report.agents),
        "gap_axis": interval_axis(each.to_par for each in report.differences),
        "chart": eval_cost_chart(report.agents),
    }
