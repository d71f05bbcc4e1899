"""World tasks: a judge samples a game character from its world's database."""

import asyncio
import logging
import math
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from sqlmodel import Session

from bashpar.errors import BashparError, ConflictError, InvalidError
from bashpar.files import read_text
from bashpar.formats.format import Format, Resources
from bashpar.formats.worlds.azerothcore.lock_outs import LockOuts
from bashpar.formats.worlds.azerothcore.roster import Roster, claim_character
from bashpar.formats.worlds.azerothcore.servers import Servers
from bashpar.formats.worlds.azerothcore.world import ServerWorld, prove_start
from bashpar.formats.worlds.clock import GameClock
from bashpar.formats.worlds.examiner import TaskExaminer
from bashpar.formats.worlds.figures.reports import task_pin
from bashpar.formats.worlds.game import TaskGame
from bashpar.formats.worlds.island.versions import Islands
from bashpar.formats.worlds.island.world import IslandWorld
from bashpar.formats.worlds.pinning import find_task, pin_task, pinned_task
from bashpar.formats.worlds.task import Task
from bashpar.formats.worlds.world import World
from bashpar.league.admission import Application
from bashpar.runs.calls import Calls
from bashpar.runs.live import LiveRun
from bashpar.seasons.course import Course, Timing
from bashpar.seasons.definition import SeasonFile
from bashpar.seasons.manifest import Manifest, TaskPin
from bashpar.seasons.pinning import Pinning, ReadBlob
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.worlds import CharacterRow

logger = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class TaskCourse(Course):
    task: Task


class Worlds(Format):
    examiner = staticmethod(TaskExaminer)

    @staticmethod
    def read(path: Path, file: SeasonFile, name: str) -> str:
        return read_text(find_task(path, name, file.tasks[name]))

    @staticmethod
    async def pin(pinning: Pinning) -> TaskPin:
        return pin_task(pinning.name, pinning.source, pinning.keep)

    @staticmethod
    def load(manifest: Manifest, name: str, read_blob: ReadBlob) -> TaskCourse:
        task = pinned_task(manifest.tasks[name])
        # On a real server, a program plays without making a call, and while the ledger is away.
        timing = Timing(
            run_seconds=math.ceil(task.time_limit_seconds / task.world.speed),
            idle_seconds=None,
            ends_itself=True,
            waits_for_ledger=task.world.built_in,
        )
        return TaskCourse(timing=timing, task=task)

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        self.roster = Roster(resources.database)
        self._servers = Servers(resources.home)
        self.lock_outs = LockOuts(self._servers, self.roster)
        self._islands = Islands(resources)

    async def check(self, course: Course, application: Application) -> None:
        if not (task := cast(TaskCourse, course).task).world.built_in:
            await self._check_character(task, application)

    def admit(self, session: Session, run: RunRow) -> None:
        """Of two runs that open at once for one character, the second would be void."""
        course = self.resources.seasons.get(run.season).courses[run.course]
        if not cast(TaskCourse, course).task.world.built_in:
            claim_character(session, run)

    def game(self, calls: Calls) -> TaskGame:
        return TaskGame(calls, self._find_world)

    def close(self) -> None:
        self._islands.close()
        self._servers.close()

    async def assign(
        self, *, season: str, task: str, name: str, entrant: str, login: str
    ) -> CharacterRow:
        """Lock a real server's character out until the entrant's next run of a task."""
        manifest = (await asyncio.to_thread(self.resources.seasons.get, season)).manifest
        pinned = pinned_task(task_pin(manifest, task))
        if pinned.world.built_in:
            raise InvalidError(f"{task} is in the built-in world, which makes its own characters")
        await asyncio.to_thread(self.roster.check_assignable, pinned.world.server, name, entrant)
        server = await self._servers.get(pinned.world.server)
        guid = await asyncio.to_thread(server.reader.find, name)
        await prove_start(server, pinned, guid)
        await server.console.account_of(name)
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
