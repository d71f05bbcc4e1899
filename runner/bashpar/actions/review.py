"""Looking into what entrants did."""

from bashpar.actions.action import action
from bashpar.rules.access import Viewer
from bashpar.rules.review import Review
from bashpar.service import Service


@action("oversee")
def review_season(service: Service, overseer: Viewer, season: str) -> Review:
    """What deserves a look in a season's runs, each with its evidence. A flag changes no score."""
    return service.reviewer.review(season)
