"""A run's page."""

from collections.abc import Iterable
from dataclasses import dataclass

from bashpar.audit.report import Check
from bashpar.formats.worlds.figures.reports import task_summaries, xp_curve
from bashpar.publishing.reports import audit_report
from bashpar.rules.grouping import grouped
from bashpar.web.charts import xp_chart
from bashpar.web.pages.progress import progress_of
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit

_MOST_ALIKE = 3


@dataclass(frozen=True)
class CheckGroup:
    shown: Check
    count: int


def run_page(queries: Queries, visit: Visit, *, run_id: str) -> Page:
    row, run = queries.runs.get(run_id), queries.runs.summary(visit.viewer, run_id)
    season = queries.seasons.get(row.season)
    audit = audit_report(queries.database, queries.runs, visit.viewer, row)
    task = next((each for each in task_summaries(season.manifest) if each.name == row.course), None)
    filmed = "film" in run.visible
    curve = xp_curve(queries.ledgers, row) if task and filmed else []
    return Page(
        "run.html",
        season=season.manifest,
        manifest_sha256=season.manifest_sha256,
        run=run,
        progress=progress_of(queries, row) if filmed else None,
        task=task,
        curve=curve,
        chart=xp_chart(curve),
        audit=audit,
        checks=_grouped(audit.checks),
        no_ledger=queries.runs.refusal(visit.viewer, "ledger", row),
        no_seed=queries.runs.refusal(visit.viewer, "seed", row),
    )


def _grouped(checks: Iterable[Check]) -> list[CheckGroup]:
    """There is a check for each attempt, so those alike are folded. Failures come first."""
    alike = grouped(checks, lambda check: (check.name, check.status))
    groups = []
    for (_, status), same in sorted(alike.items(), key=lambda each: each[0][1] == "passed"):
        if status != "passed" and len(same) <= _MOST_ALIKE:
            groups += [CheckGroup(check, 1) for check in same]
        else:
            groups.append(CheckGroup(same[0], len(same)))
    return groups
