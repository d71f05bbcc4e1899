"""The rules, and how to enter."""

from bashpar.rules.settings import DEFAULT_RULES
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit


def rules_page(queries: Queries, visit: Visit, *, season: str | None = None) -> Page:
    season = season or queries.featured_season()
    manifest = queries.manifest(season) if season else None
    rules = manifest.rules if manifest else DEFAULT_RULES
    return Page("rules.html", season=manifest, rules=rules)


def entering_page(queries: Queries, visit: Visit) -> Page:
    season = queries.seasons.current()
    values = queries.settings.model_dump(include={"contact", "client_source"})
    return Page("enter.html", **values, season=queries.manifest(season) if season else None)
