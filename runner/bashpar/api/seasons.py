"""Freezing, showing, closing and retargeting seasons."""

from fastapi import APIRouter
from fastapi.responses import StreamingResponse

from bashpar.actions import seasons
from bashpar.api.callers import Anyone, ServiceDep
from bashpar.api.routing import BoundedRoute, body_limit, expose
from bashpar.seasons.pinning import ATTACHMENT_BYTES

router = APIRouter(prefix="/v1/seasons", tags=["seasons"], route_class=BoundedRoute)

DRAFT_BYTES = 64 << 20


@router.get("")
def list_seasons(service: ServiceDep) -> list[str]:
    """The seasons' names, the open one first."""
    current = service.seasons.current()
    return sorted((row.name for row in service.seasons.rows()), key=current.__ne__)


@router.get("/{season}")
def get_season(season: str, viewer: Anyone, service: ServiceDep) -> seasons.SeasonView:
    """A season's rules, pins and commitment, and its secret once that is revealed."""
    return seasons.season_view(service.seasons, season, viewer)


expose(
    router,
    "POST",
    "",
    seasons.freeze_season,
    response_class=StreamingResponse,
    respond=lambda lines: StreamingResponse(lines, media_type="application/jsonl"),
    openapi_extra=body_limit(DRAFT_BYTES),
)
expose(router, "POST", "/missing-attachments", seasons.missing_attachments)
expose(
    router,
    "POST",
    "/attachments",
    seasons.add_attachment,
    openapi_extra=body_limit(ATTACHMENT_BYTES),
)
expose(router, "POST", "/{season}/close", seasons.close_season)
expose(router, "GET", "/{season}/retarget", seasons.retarget_season)
