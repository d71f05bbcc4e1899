"""A season's rulings, and amendments on their way to becoming one."""

from bashpar.actions import rulings
from bashpar.api.callers import Anyone, ServiceDep
from bashpar.api.routing import Routes
from bashpar.api.seasons import DRAFT_BYTES
from bashpar.league.ruling_book import ruling_views
from bashpar.rules.ruling_views import RulingView

router = Routes("rulings")


@router.get("/seasons/{season}/rulings")
def list_rulings(season: str, viewer: Anyone, service: ServiceDep) -> list[RulingView]:
    """Every strike, amendment, withdrawn room and moved baseline, signed and in order."""
    return ruling_views(service.database, service.seasons, viewer, season)


router.expose("POST", "/seasons/{season}/rulings", rulings.make_ruling)
router.expose("POST", "/seasons/{season}/rulings/preview", rulings.preview_ruling)
router.expose("GET", "/seasons/{season}/amendments", rulings.list_amendments)
router.expose("POST", "/seasons/{season}/amendments", rulings.propose_amendment, takes=DRAFT_BYTES)
router.expose("GET", "/amendments/{amendment_id}", rulings.get_amendment)
router.expose("POST", "/amendments/{amendment_id}/confirm", rulings.confirm_amendment)
router.expose("POST", "/amendments/{amendment_id}/cancel", rulings.cancel_amendment)
