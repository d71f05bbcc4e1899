"""Opening, deleting and ruling on runs, and what an entrant reports of them."""

import asyncio
from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from bashpar.actions.action import action
from bashpar.audit.record import Decision
from bashpar.errors import ConflictError, ForbiddenError
from bashpar.files import Strict, validate
from bashpar.league import disk
from bashpar.league.run_queries import RunQueries
from bashpar.league.run_table import RunTable
from bashpar.publishing.publisher import Publisher
from bashpar.publishing.reports import AuditReport, audit_report
from bashpar.rules.access import Viewer
from bashpar.rules.usage import Usage
from bashpar.runs.manager import RunManager, require_owner
from bashpar.runs.practice import PracticeLimits
from bashpar.store.database import Database
from bashpar.store.tables.core import RunRow
from bashpar.wire import DiskUsage, OpenRequest, RunView

AUDIT_WAIT_S = 25


@action("compete")
def get_disk_usage(practice: PracticeLimits, viewer: Viewer) -> DiskUsage:
    """How much of your quota your practice runs and agents take."""
    return practice.usage(viewer.name)


@action("compete")
async def delete_run(
    run_queries: RunQueries,
    run_table: RunTable,
    publisher: Publisher,
    practice: PracticeLimits,
    viewer: Viewer,
    run_id: str,
) -> None:
    """Delete a practice run of yours that is over, for good. What it spent stays spent."""
    run = await asyncio.to_thread(run_queries.get, run_id)
    disk.require_deletable(run, viewer.name)
    await publisher.settled(run, AUDIT_WAIT_S)
    await asyncio.to_thread(run_table.delete, run_id, viewer.name)
    await practice.purge()


@action("compete")
async def open_run(runs: RunManager, viewer: Viewer, request: OpenRequest) -> RunView:
    """Open a run and its first room. A ranked run is on record from this moment."""
    return await runs.open_for(viewer, request)


_Count = Annotated[int, Field(ge=0, le=10**12)]


class ReportedTokens(Strict):
    input: _Count = 0
    output: _Count = 0
    cache_read: _Count = 0
    cache_write: _Count = 0


@action("compete")
def report_usage(
    run_table: RunTable, viewer: Viewer, run_id: str, tokens: ReportedTokens
) -> ReportedTokens:
    """Add to the tokens that you report for your live run, and get the total. They never rank."""

    def add(row: RunRow) -> Usage:
        require_owner(viewer, row)
        if row.agent:
            raise ForbiddenError("a hosted run's tokens are measured by the gateway")
        if row.status != "live":
            raise ConflictError("the run is over; report tokens before each goal action")
        usage = Usage(**tokens.model_dump(), cost_usd=None)
        usage += Usage.from_meta(row.reported_usage) if row.reported_usage else Usage()
        _buckets(usage)
        return usage

    return _buckets(run_table.report_usage(run_id, add))


@dataclass(frozen=True)
class RulingRequest:
    decision: Decision
    reason: str
    """It is public, and is signed into the run's record."""


@action("administer")
async def settle_run(
    database: Database,
    run_queries: RunQueries,
    publisher: Publisher,
    admin: Viewer,
    run_id: str,
    request: RulingRequest,
) -> AuditReport:
    """Rule on a held or disputed run.

    `cap` gives the cap to each room where a pass didn't reproduce. `uphold` lets recorded failures
    stand. `void` is for the server's own faults alone. `recheck` audits the run again, and
    reopens any automatic ruling.
    """
    ruling = request.decision, request.reason, admin.name
    row = await asyncio.to_thread(publisher.rulings.settle, run_id, *ruling)
    if row.publication == "pending":
        publisher.take_up(row)
    return await asyncio.to_thread(audit_report, database, run_queries, admin, row)


def _buckets(usage: Usage) -> ReportedTokens:
    buckets = {name: getattr(usage, name) for name in ReportedTokens.model_fields}
    return validate(buckets, ReportedTokens, origin="the run's total")
