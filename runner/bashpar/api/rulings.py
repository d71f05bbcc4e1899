"""A season's rulings, and amendments on their way to becoming one."""

from fastapi import APIRouter

from bashpar.actions import rulings
from bashpar.api.callers import Anyone, ServiceDep
from bashpar.api.routing import BoundedRoute, body_limit, expose
from bashpar.api.seasons import DRAFT_BYTES
from bashpar.league.ruling_book import ruling_views
from bashpar.rules.ruling_views import RulingView

router = APIRouter(prefix="/v1", tags=["rulings"], route_class=BoundedRoute)


@router.get("/seasons/{season}/rulings")
def list_rulings(season: str, viewer: Anyone, service: ServiceDep) -> list[RulingView]:
    """Every strike, amendment, withdrawn room and moved baseline, signed and in order."""
    return ruling_views(service.database, service.seasons, viewer, season)


expose(router, "POST", "/seasons/{season}/rulings", rulings.make_ruling)
expose(router, "POST", "/seasons/{season}/rulings/preview", rulings.preview_ruling)
expose(router, "GET", "/seasons/{season}/amendments", rulings.list_amendments)
expose(
    router,
    "POST",
    "/seasons/{season}/amendments",
    rulings.propose_amendment,
    openapi_extra=body_limit(DRAFT_BYTES),
)
expose(router, "GET", "/amendments/{amendment_id}", rulings.get_amendment)
expose(router, "POST", "/amendments/{amendment_id}/confirm", rulings.confirm_amendment)
expose(router, "POST", "/amendments/{amendment_id}/cancel", rulings.cancel_amendment)
