"""Plays world tasks on the run manager."""

import asyncio
import logging

from sqlmodel import Session

from bashpar.errors import BashparError, ConflictError, InvalidError
from bashpar.formats.worlds.azerothcore.roster import Roster, claim_character
from bashpar.formats.worlds.azerothcore.servers import Servers
from bashpar.formats.worlds.azerothcore.world import ServerWorld, prove_start
from bashpar.formats.worlds.clock import GameClock
from bashpar.formats.worlds.command import offer_standings
from bashpar.formats.worlds.figures.reports import task_pin
from bashpar.formats.worlds.game import TaskGame
from bashpar.formats.worlds.island.versions import Islands
from bashpar.formats.worlds.island.world import IslandWorld
from bashpar.formats.worlds.pinning import pinned_task
from bashpar.formats.worlds.task import Task
from bashpar.formats.worlds.world import World
from bashpar.league.admission import Application
from bashpar.league.seasons import Season
from bashpar.runs.calls import Calls
from bashpar.runs.live import LiveRun
from bashpar.runs.manager import RunManager
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.worlds import CharacterRow

logger = logging.getLogger(__name__)


class Worlds:
    def __init__(self, runs: RunManager) -> None:
        core = self._core = runs.core
        self.roster = Roster(core.database)
        self._servers = Servers(core.settings.home)
        self._islands = Islands(core)
        runs.games["task"] = lambda run: TaskGame(run, self._find_world)
        runs.checks.append(self._check)
        runs.companions.append(_offer_command)

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *_: object) -> None:
        self._islands.close()
        self._servers.close()

    async def assign(
        self, *, season: str, task: str, name: str, entrant: str, login: str
    ) -> CharacterRow:
        """Lock a real server's character out until the entrant's next run of a task."""
        manifest = (await asyncio.to_thread(self._core.seasons.get, season)).manifest
        pinned = pinned_task(task_pin(manifest, task))
        if pinned.world.built_in:
            raise InvalidError(f"{task} is in the built-in world, which makes its own characters")
        await asyncio.to_thread(self.roster.check_assignable, pinned.world.server, name, entrant)
        server = await self._servers.get(pinned.world.server)
        guid = await asyncio.to_thread(server.reader.find, name)
        await prove_start(server, pinned, guid)
        await server.console.keep_out(name, "Waiting for its run")
        character = CharacterRow(
            server=pinned.world.server,
            name=name,
            guid=str(guid),
            entrant=entrant,
            season=season,
            task=task,
            login=login,
            run=None,
        )
        await asyncio.to_thread(self.roster.assign, character)
        return character

    async def unassign(self, server: str, name: str) -> None:
        """Forget a character, and let it log in again."""
        console = (await self._servers.get(server)).console
        await asyncio.to_thread(self.roster.remove, server, name)
        await console.let_in(name)

    def _find_world(self, run: LiveRun, task: Task, clock: GameClock) -> World:
        if task.world.built_in:
            return IslandWorld(run, task, clock, self._islands)
        return ServerWorld(run, task, clock, self._servers, self.roster)

    async def _check(self, season: Season, application: Application) -> None:
        pin = season.manifest.tasks.get(application.course)
        if pin is None:
            return
        task = pinned_task(pin)
        if not task.world.built_in:
            await self._check_character(task, application)

    async def _check_character(self, task: Task, application: Application) -> None:
        wanted = application.entrant, application.season, application.course
        character = await asyncio.to_thread(self.roster.waiting_for, *wanted)
        name = character.name
        try:
            await prove_start(await self._servers.get(character.server), task, int(character.guid))
        except BashparError as error:
            # The cause names the server's addresses, which are not for entrants.
            logger.warning("%s can't start %s: %s", name, application.course, error)
            raise ConflictError(
                f"the game server or your character {name} isn't ready; "
                "an admin finds the cause in the log, or by assigning the character again"
            ) from None


def reserve_character(session: Session, season: Season, run: RunRow) -> None:
    """Refuse the second of two runs that open at once for one character, which would be void."""
    pin = season.manifest.tasks.get(run.course)
    if pin and not pinned_task(pin).world.built_in:
        claim_character(session, run)


async def _offer_command(calls: Calls) -> None:
    if isinstance(game := calls.run.game, TaskGame):
        await offer_standings(game.sandbox, calls)
