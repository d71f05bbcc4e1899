"""The seasons, what each one pinned, and its holdouts and heats."""

from bashpar.actions.seasons import season_view
from bashpar.formats.worlds.figures.reports import task_summaries
from bashpar.league.ruling_book import ruling_views
from bashpar.league.run_queries import RunFilter
from bashpar.scheduling.report import list_schedules, show_schedule
from bashpar.web.pages.paging import PageNumber, run_list
from bashpar.web.pages.progress import outage_since
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit

_MOST_SCHEDULES = 12


def seasons_page(queries: Queries, visit: Visit) -> Page:
    seasons = [
        season_view(queries.seasons, row.name, visit.viewer) for row in queries.seasons.rows()
    ]
    return Page("seasons.html", seasons=seasons)


def season_page(queries: Queries, visit: Visit, *, season: str, page: PageNumber = 1) -> Page:
    view = season_view(queries.seasons, season, visit.viewer)
    # Only the season before is named in a manifest, so the history is read from all of them.
    manifests = (queries.manifest(row.name) for row in queries.seasons.rows())
    retargets = {each.name: each.retargeted for each in manifests if each.retargeted}
    return Page(
        "season.html",
        season=view.manifest,
        view=view,
        tasks=task_summaries(view.manifest),
        schedules=list_schedules(
            queries.database, queries.runs, visit.viewer, season=season, limit=_MOST_SCHEDULES
        ),
        rulings=ruling_views(queries.database, queries.seasons, visit.viewer, season),
        retargets=_history(season, retargets),
        void=run_list(queries, visit, RunFilter(season=season, status="void"), page),
    )


def schedule_page(queries: Queries, visit: Visit, *, schedule_id: str) -> Page:
    schedule = show_schedule(queries.database, queries.runs, visit.viewer, schedule_id)
    season = queries.manifest(schedule.season)
    runs = (run for entry in schedule.entries for run in (entry.run, entry.repeat) if run)
    live = (run for run in runs if run.status == "live" and "film" in run.visible)
    stopped = {run.id for run in live if outage_since(queries, run.id)}
    return Page("schedule.html", season=season, schedule=schedule, stopped=stopped)


def _history(season: str, retargets: dict[str, dict[str, object]]) -> dict[str, object]:
    """Return the retargets that followed this season and those that led to it, newest first."""
    history: dict[str, object] = {
        name: each for name, each in retargets.items() if each.get("season") == season
    }
    while season in retargets and season not in history:
        history[season] = retargets[season]
        season = str(retargets[season].get("season"))
    return history
