"""What monitoring asks for."""

from fastapi import APIRouter, Response
from fastapi.responses import PlainTextResponse
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4

from bashpar.actions import oversight
from bashpar.api.routing import BoundedRoute, expose

router = APIRouter(tags=["operations"], route_class=BoundedRoute)


@router.get("/healthz")
async def health() -> dict[str, str]:
    """200 once the server is ready."""
    return {"status": "ok"}


expose(
    router,
    "GET",
    "/metrics",
    oversight.metrics,
    response_class=PlainTextResponse,
    respond=lambda text: Response(text, media_type=CONTENT_TYPE_PLAIN_0_0_4),
)
