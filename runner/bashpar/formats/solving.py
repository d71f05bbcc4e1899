"""Has the reference solver play the runs that name it as their agent. No ledger may hold it."""

import asyncio
import itertools
from functools import lru_cache
from typing import Any, cast

from bashpar.content import shipped
from bashpar.errors import InvalidError, TooLargeError
from bashpar.files import parse_toml
from bashpar.formats.format import Format
from bashpar.formats.room_game import RoomGame
from bashpar.judging.referees import RoomError
from bashpar.league.seasons import Seasons
from bashpar.runs.live import LiveRun
from bashpar.seasons.definition import SeasonFile
from bashpar.store.retry import retry_in_thread
from bashpar.wire import CallReply


class SolverPlayer:
    """For one room. Its calls are keyed, so after a takeover it can begin again from the first."""

    def __init__(self, game: RoomGame) -> None:
        self.room, self.sandbox = game.room(), game.sandbox
        """The sandbox is for laying in the solver's files, which so stay out of the ledger."""
        self._calls = game.calls
        self._keys = (f"solver-{game.index}-{number}" for number in itertools.count())

    @classmethod
    async def ready(cls, game: RoomGame) -> "SolverPlayer":
        """Wait until the room is open, and the calls of an earlier manager are answered."""
        await game.run.phase.settled()
        if game.run.in_flight:
            await asyncio.wait(game.run.in_flight)
            await game.run.phase.settled()
        return cls(game)

    async def run(self, script: str, timeout_s: float) -> CallReply:
        """Run a bash script. The ledger gets its name and its output."""
        key = next(self._keys)
        path = f"/tmp/.{key}.sh"
        await self.sandbox.write_file(path, f'rm -f "$0"\n{script}'.encode())
        command = {"command": f"bash {path}", "timeout_s": timeout_s}
        return await self._calls.call("bash", command, key)

    async def submit(self, args: dict[str, Any]) -> CallReply:
        goal = next(tool.name for tool in self.room.tools if tool.goal)
        return await self._calls.call(goal, args, next(self._keys))


class Solving:
    def __init__(self, seasons: Seasons, formats: dict[str, Format]) -> None:
        self._seasons, self._formats = seasons, formats
        self._source = lru_cache(maxsize=16)(self._read_source)

    async def play(self, run: LiveRun) -> None:
        """A solver that can't clear its room gives up, so that it is seen to have lost."""
        game, format = cast(RoomGame, run.game), self._formats[run.row.format]
        notice = None
        try:
            source = await retry_in_thread(self._source, run.row.season, run.row.course)
            while (player := await SolverPlayer.ready(game)) and not run.phase.over:
                await format.solve_room(source, player)
                if game.index == player.room.index:
                    break
        except (RoomError, InvalidError, TooLargeError) as error:
            # It may quote the solver's source.
            notice = str(error)
        run.end_soon("gave_up", "the reference solver didn't clear the room", notice)

    def _read_source(self, season: str, course: str) -> str:
        if source := self._seasons.source(season, course):
            return source
        # An earlier release kept no solvers with its seasons, so those on disk stand in.
        file = parse_toml(self._seasons.row(season).definition, SeasonFile, origin=season)
        path = shipped() / "seasons" / f"{season}.toml"
        return self._formats[file.formats[course]].read(path, file, course)
