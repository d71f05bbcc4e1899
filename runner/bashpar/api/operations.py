"""What monitoring asks for."""

import contextlib
import threading

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest

from bashpar.api.bodies import BoundedRoute
from bashpar.api.callers import Overseer, ServiceDep
from bashpar.errors import UnavailableError
from bashpar.league.run_queries import count_held

router = APIRouter(tags=["operations"], route_class=BoundedRoute)


@router.get("/healthz")
async def health() -> dict[str, str]:
    """200 once the server is ready."""
    return {"status": "ok"}


@router.get("/metrics", response_class=PlainTextResponse)
def metrics(viewer: Overseer, service: ServiceDep) -> Response:
    """This manager's metrics, for Prometheus."""
    core, gauges = service.core, service.core.metrics
    gauges.runs.labels("live").set(len(service.runs.live))
    gauges.runs.labels("auditing").set(len(service.publisher.pending))
    gauges.ledger_failing.set(core.writer.failing)
    gauges.threads.set(threading.active_count())
    # The rest is wanted most when the database is away.
    with contextlib.suppress(UnavailableError), core.database.read() as session:
        gauges.held_runs.set(count_held(session))
    return Response(generate_latest(gauges.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)
