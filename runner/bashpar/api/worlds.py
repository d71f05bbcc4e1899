"""The figures of world tasks, and characters on real servers."""

from fastapi import APIRouter, Response
from pydantic import Field

from bashpar.api.bodies import BoundedRoute
from bashpar.api.callers import Admin, Anyone, Overseer, ServiceDep
from bashpar.api.downloads import ALSO_CSV, Format, in_format
from bashpar.files import Strict
from bashpar.formats.worlds.figures import reports, tables
from bashpar.formats.worlds.figures.late_prices import price_late
from bashpar.formats.worlds.figures.shapes import Assignment, TaskFigures, TaskSummary
from bashpar.rules.figures import CrossRow
from bashpar.store.tables.worlds import CharacterRow

router = APIRouter(prefix="/v1", tags=["worlds"], route_class=BoundedRoute)


class AssignRequest(Strict):
    season: str
    task: str
    name: str = Field(min_length=1, max_length=12)
    entrant: str
    login: str = Field("", max_length=2000, description="How to log in, for the run's brief.")


@router.get("/seasons/{season}/tasks")
def list_tasks(season: str, service: ServiceDep) -> list[TaskSummary]:
    """A season's world tasks. A run of one is opened with its name as the `course`."""
    return reports.task_summaries(service.core.seasons.get(season).manifest)


@router.get(
    "/seasons/{season}/tasks/{task}/figures", response_model=TaskFigures, responses=ALSO_CSV
)
def get_task_figures(
    season: str, task: str, service: ServiceDep, format: Format = "json"
) -> Response:
    """One task's entries, best first, and the published runs behind them."""
    figures = reports.task_figures(
        service.core.database, service.core.seasons.get(season).manifest, task
    )
    return in_format(format, figures, lambda: tables.task_sheet(figures.rows), f"{season}-{task}")


@router.get("/seasons/{season}/figures", response_model=list[CrossRow], responses=ALSO_CSV)
def get_figures_across_tasks(season: str, service: ServiceDep, format: Format = "json") -> Response:
    """Each entry's percentile in each task that has been played, and their mean."""
    rows = reports.across_tasks(service.core.database, service.core.seasons.get(season).manifest)
    return in_format(format, rows, lambda: tables.across_sheet(rows), f"{season}-percentiles")


@router.post("/seasons/{season}/figures/prices")
def price_runs(season: str, admin: Admin, service: ServiceDep) -> dict[str, float | None]:
    """Price the published world runs that have tokens and no cost, at today's list prices."""
    core = service.core
    return price_late(
        core.database, core.ledgers, core.settings.home, core.seasons.get(season).manifest
    )


@router.get("/runs/{run_id}/xp", response_model=list[tuple[float, int]], responses=ALSO_CSV)
def get_xp(run_id: str, viewer: Anyone, service: ServiceDep, format: Format = "json") -> Response:
    """XP over time in a world run: up to 200 pairs of play seconds and XP earned."""
    curve = reports.xp_curve(
        service.core.ledgers, service.core.runs.visible(viewer, "film", run_id)
    )
    return in_format(format, curve, lambda: tables.xp_sheet(curve), f"{run_id}-xp")


@router.get("/characters")
def list_characters(overseer: Overseer, service: ServiceDep) -> list[Assignment]:
    """The characters on real servers, and whom each is assigned to."""
    return [_assignment(row) for row in service.worlds.roster.characters()]


@router.post("/characters")
async def assign_character(request: AssignRequest, admin: Admin, service: ServiceDep) -> Assignment:
    """Check a character against a task, and lock it out of the game until the entrant's run."""
    return _assignment(await service.worlds.assign(**request.model_dump()))


@router.delete("/characters/{server}/{name}", status_code=204)
async def unassign_character(server: str, name: str, admin: Admin, service: ServiceDep) -> None:
    """Forget a character that no live run is playing, and let it log in again."""
    await service.worlds.unassign(server, name)


def _assignment(row: CharacterRow) -> Assignment:
    return Assignment(row.server, row.name, row.entrant, row.season, row.task, row.run)
