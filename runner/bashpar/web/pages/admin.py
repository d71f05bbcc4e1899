"""What is being played, what waits, and what needs a ruling."""

from bashpar.league import admin_log
from bashpar.league.run_queries import RunFilter
from bashpar.publishing.reports import audit_report
from bashpar.rules.access import require_power
from bashpar.scheduling.report import list_schedules
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit

_MOST_RUNS = 300
_MOST_HELD = 50
_MOST_ACTIONS = 10


def admin_page(queries: Queries, visit: Visit) -> Page:
    viewer, runs = visit.viewer, queries.runs
    require_power(viewer, "oversee")
    pending = runs.summaries(viewer, RunFilter(publication="pending"), 0, _MOST_RUNS + 1)
    held = runs.summaries(viewer, RunFilter(publication="held"), 0, _MOST_HELD + 1)
    auditing = [run for run in pending[:_MOST_RUNS] if run.status != "live"]
    waiting = [*held[:_MOST_HELD], *auditing[-_MOST_HELD:]]
    return Page(
        "admin.html",
        current=queries.seasons.current(),
        live=[run for run in pending[:_MOST_RUNS] if run.status == "live"],
        auditing=auditing,
        held=held[:_MOST_HELD],
        more=len(pending) > _MOST_RUNS or len(held) > _MOST_HELD,
        audits={
            run.id: audit_report(queries.database, runs, viewer, runs.get(run.id))
            for run in waiting
        },
        schedules=list_schedules(queries.database, runs, viewer, unfinished=True)[::-1],
        actions=admin_log.actions(queries.database, 0, _MOST_ACTIONS),
    )
