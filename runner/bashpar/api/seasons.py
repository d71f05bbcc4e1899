"""Freezing, showing, closing and retargeting seasons."""

from bashpar.actions import seasons
from bashpar.api.callers import Anyone, ServiceDep
from bashpar.api.downloads import LinesResponse
from bashpar.api.routing import Routes
from bashpar.seasons.pinning import ATTACHMENT_BYTES

router = Routes("seasons", "/v1/seasons")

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


router.expose("POST", "", seasons.freeze_season, LinesResponse, takes=DRAFT_BYTES)
router.expose("POST", "/missing-attachments", seasons.missing_attachments)
router.expose("POST", "/attachments", seasons.add_attachment, takes=ATTACHMENT_BYTES)
router.expose("POST", "/{season}/close", seasons.close_season)
router.expose("GET", "/{season}/retarget", seasons.retarget_season)
