"""The figures of world tasks, and characters on real servers."""

from fastapi import Response

from bashpar.actions import worlds
from bashpar.api.callers import Anyone, ServiceDep
from bashpar.api.downloads import ALSO_CSV, Format, in_format
from bashpar.api.routing import Routes
from bashpar.formats.worlds.figures import reports, tables
from bashpar.formats.worlds.figures.shapes import TaskFigures, TaskSummary
from bashpar.rules.figures import CrossRow

router = Routes("worlds")


@router.get("/seasons/{season}/tasks")
def list_tasks(season: str, service: ServiceDep) -> list[TaskSummary]:
    """A season's world tasks. A run of one is opened with its name as the `course`."""
    return reports.task_summaries(service.seasons.get(season).manifest)


@router.get(
    "/seasons/{season}/tasks/{task}/figures", response_model=TaskFigures, responses=ALSO_CSV
)
def get_task_figures(
    season: str, task: str, service: ServiceDep, format: Format = "json"
) -> Response:
    """One task's entries, best first, and the published runs behind them."""
    figures = reports.task_figures(service.database, service.seasons.get(season).manifest, task)
    return in_format(format, figures, lambda: tables.task_sheet(figures.rows), f"{season}-{task}")


@router.get("/seasons/{season}/figures", response_model=list[CrossRow], responses=ALSO_CSV)
def get_figures_across_tasks(season: str, service: ServiceDep, format: Format = "json") -> Response:
    """Each entry's percentile in each task that has been played, and their mean."""
    rows = reports.across_tasks(service.database, service.seasons.get(season).manifest)
    return in_format(format, rows, lambda: tables.across_sheet(rows), f"{season}-percentiles")


@router.get("/runs/{run_id}/xp", response_model=list[tuple[float, int]], responses=ALSO_CSV)
def get_xp(run_id: str, viewer: Anyone, service: ServiceDep, format: Format = "json") -> Response:
    """XP over time in a world run: up to 200 pairs of play seconds and XP earned."""
    curve = reports.xp_curve(service.ledgers, service.run_queries.visible(viewer, "film", run_id))
    return in_format(format, curve, lambda: tables.xp_sheet(curve), f"{run_id}-xp")


router.expose("POST", "/seasons/{season}/figures/prices", worlds.price_runs)
router.expose("GET", "/characters", worlds.list_characters)
router.expose("POST", "/characters", worlds.assign_character)
router.expose("DELETE", "/characters/{server}/{name}", worlds.unassign_character, status_code=204)
