"""Lists of runs, a page at a time."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import Query
from pydantic import AfterValidator

from bashpar.league.run_queries import RunFilter
from bashpar.league.summary import RunSummary
from bashpar.web.queries import Queries
from bashpar.web.templating import Visit

PAGE_ROWS = 50
PageNumber = Annotated[int, Query(ge=1, le=100_000)]
Sought = Annotated[str, Query(), AfterValidator(lambda text: text.strip()[:200])]


@dataclass(frozen=True)
class RunList:
    runs: list[RunSummary]
    page: int
    more: bool

    @property
    def window(self) -> dict[str, int]:
        """Asks the API for the same page."""
        return {"offset": (self.page - 1) * PAGE_ROWS, "limit": PAGE_ROWS}


def run_list(queries: Queries, visit: Visit, wanted: RunFilter, page: int) -> RunList:
    runs = queries.runs.summaries(visit.viewer, wanted, (page - 1) * PAGE_ROWS, PAGE_ROWS + 1)
    return RunList(runs[:PAGE_ROWS], page, len(runs) > PAGE_ROWS)
