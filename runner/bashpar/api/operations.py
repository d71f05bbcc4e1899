"""What monitoring asks for."""

from fastapi import Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from bashpar.actions import oversight
from bashpar.api.routing import Routes

router = Routes("operations", "")


class _MetricsResponse(Response):
    media_type = CONTENT_TYPE_PLAIN_0_0_4


@router.get("/healthz")
async def health() -> dict[str, str]:
    """200 once the server is ready."""
    return {"status": "ok"}


router.expose("GET", "/metrics", oversight.metrics, _MetricsResponse)
