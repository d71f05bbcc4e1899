"""The list of runs, and its search."""

import re
from dataclasses import replace
from typing import Literal

from bashpar.errors import BashparError
from bashpar.league.run_queries import RunFilter
from bashpar.rules.facts import Mode
from bashpar.web.pages.paging import PageNumber, RunList, Sought, run_list
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit

_RUN_ID = re.compile("[0-9a-f]{16}")
_MOST_NAMES = 30


def runs_page(
    queries: Queries,
    visit: Visit,
    *,
    season: str = "",
    course: str = "",
    mode: Mode | Literal[""] = "",
    q: Sought = "",
    page: PageNumber = 1,
) -> Page:
    """`q` is a run's id, an entrant's name, or a part of one."""
    wanted = RunFilter(season=season or None, course=course or None, mode=mode or None)
    manifest = queries.manifest(season) if season else None
    runs, names = _by_id(queries, visit, q), []
    if runs is None:
        names = _names(queries, q) if q else []
        wanted = replace(wanted, entrant=names[0] if len(names) == 1 else q or None)
        runs = run_list(queries, visit, wanted, page)
    return Page(
        "runs.html",
        season=manifest,
        courses=list(manifest.formats) if manifest else [],
        wanted=wanted,
        q=q,
        names=names if len(names) > 1 else [],
        runs=runs,
    )


def _by_id(queries: Queries, visit: Visit, q: str) -> RunList | None:
    try:
        found = _RUN_ID.fullmatch(q) and queries.runs.summary(visit.viewer, q)
    except BashparError:
        return None
    return RunList([found], 1, False) if found else None


def _names(queries: Queries, q: str) -> list[str]:
    try:
        return [queries.accounts.find(q).name]
    except BashparError:
        return queries.entrants_named(q, _MOST_NAMES)
