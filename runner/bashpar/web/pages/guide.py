"""The rules, and how to enter."""

from bashpar.rules.settings import DEFAULT_RULES
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit


def rules_page(queries: Queries, visit: Visit, *, season: str | None) -> Page:
    season = season or queries.featured_season()
    manifest = queries.seasons.get(season).manifest if season else None
    rules = manifest.rules if manifest else DEFAULT_RULES
    return Page("rules.html", {"season": manifest, "rules": rules})


def entering_page(queries: Queries, visit: Visit) -> Page:
    season, settings = queries.seasons.current(), queries.settings
    return Page(
        "enter.html",
        {
            "season": queries.seasons.get(season).manifest if season else None,
            "contact": settings.contact,
            "client_source": settings.client_source,
        },
    )
