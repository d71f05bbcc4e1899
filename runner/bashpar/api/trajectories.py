"""Self-reported usage, and runs as ATIF trajectories."""

from fastapi.responses import StreamingResponse

from bashpar.actions import runs
from bashpar.api.callers import Anyone, ServiceDep
from bashpar.api.downloads import in_chunks
from bashpar.api.routing import Routes
from bashpar.errors import ConflictError
from bashpar.publishing.atif import trajectory

router = Routes("trajectories", "/v1/runs")


@router.get("/{run_id}/trajectory", response_class=StreamingResponse)
def get_trajectory(run_id: str, viewer: Anyone, service: ServiceDep) -> StreamingResponse:
    """The run so far as an ATIF trajectory, for those who may pull its ledger."""
    row = service.run_queries.visible(viewer, "ledger", run_id)
    if next(service.ledgers.milestones(run_id, payloads=False), None) is None:
        raise ConflictError("the run is still opening; try again")
    pieces = trajectory(service.ledgers.entries(run_id), row.reported_usage)
    return StreamingResponse(in_chunks(pieces), media_type="application/json")


router.expose("POST", "/{run_id}/reported-usage", runs.report_usage)
