"""Self-reported usage, and runs as ATIF trajectories."""

from typing import Annotated

from fastapi import APIRouter
from fastapi.responses import StreamingResponse
from pydantic import Field

from bashpar.api.bodies import BoundedRoute
from bashpar.api.callers import Anyone, Competitor, ServiceDep
from bashpar.api.downloads import in_chunks
from bashpar.errors import ConflictError, ForbiddenError
from bashpar.files import Strict, validate
from bashpar.publishing.atif import trajectory
from bashpar.rules.usage import Usage
from bashpar.runs.manager import require_owner
from bashpar.store.tables.core import RunRow

router = APIRouter(prefix="/v1/runs", tags=["trajectories"], route_class=BoundedRoute)

_Count = Annotated[int, Field(ge=0, le=10**12)]


class ReportedTokens(Strict):
    input: _Count = 0
    output: _Count = 0
    cache_read: _Count = 0
    cache_write: _Count = 0


@router.post("/{run_id}/reported-usage")
def report_usage(
    run_id: str, tokens: ReportedTokens, viewer: Competitor, service: ServiceDep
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

    return _buckets(service.core.run_table.report_usage(run_id, add))


def _buckets(usage: Usage) -> ReportedTokens:
    buckets = {name: getattr(usage, name) for name in ReportedTokens.model_fields}
    return validate(buckets, ReportedTokens, origin="the run's total")


@router.get("/{run_id}/trajectory", response_class=StreamingResponse)
def get_trajectory(run_id: str, viewer: Anyone, service: ServiceDep) -> StreamingResponse:
    """The run so far as an ATIF trajectory, for those who may pull its ledger."""
    core = service.core
    row = core.runs.visible(viewer, "ledger", run_id)
    if next(core.ledgers.milestones(run_id, payloads=False), None) is None:
        raise ConflictError("the run is still opening; try again")
    pieces = trajectory(core.ledgers.entries(run_id), row.reported_usage)
    return StreamingResponse(in_chunks(pieces), media_type="application/json")
