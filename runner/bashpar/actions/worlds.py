"""Prices of world runs, and characters on real servers."""

from pydantic import Field

from bashpar.actions.action import action
from bashpar.files import Strict
from bashpar.formats.worlds.figures.late_prices import price_late
from bashpar.formats.worlds.figures.shapes import Assignment
from bashpar.formats.worlds.format import Worlds
from bashpar.league.seasons import Seasons
from bashpar.rules.access import Viewer
from bashpar.settings import Settings
from bashpar.store.database import Database
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.tables.worlds import CharacterRow


class AssignRequest(Strict):
    season: str
    task: str
    name: str = Field(min_length=1, max_length=12)
    entrant: str
    login: str = Field("", max_length=2000, description="Added to the run's brief.")


@action("administer")
def price_runs(
    settings: Settings,
    database: Database,
    ledgers: LedgerReader,
    seasons: Seasons,
    admin: Viewer,
    season: str,
) -> dict[str, float | None]:
    """Price the published world runs that have tokens and no cost, at today's list prices."""
    return price_late(database, ledgers, settings.home, seasons.get(season).manifest)


@action("oversee")
def list_characters(worlds: Worlds, overseer: Viewer) -> list[Assignment]:
    """The characters on real servers, and whom each is assigned to."""
    return [_assignment(row) for row in worlds.roster.characters()]


@action("administer")
async def assign_character(worlds: Worlds, admin: Viewer, request: AssignRequest) -> Assignment:
    """Check a character against a task, and lock it out of the game until the entrant's run."""
    return _assignment(await worlds.assign(**request.model_dump()))


@action("administer")
async def unassign_character(worlds: Worlds, admin: Viewer, server: str, name: str) -> None:
    """Forget a character that no live run is playing, and let it log in again."""
    await worlds.unassign(server, name)


def _assignment(row: CharacterRow) -> Assignment:
    return Assignment(row.server, row.name, row.entrant, row.season, row.task, row.run)
