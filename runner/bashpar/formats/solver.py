"""Plays a run with its rooms' reference solvers, which no ledger may hold."""

import asyncio
import itertools
from typing import Any

from bashpar.formats.room_game import RoomGame
from bashpar.wire import CallReply

_SCRIPT_S = 120.0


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

    async def run(self, script: str, timeout_s: float = _SCRIPT_S) -> CallReply:
        """Run a bash script. The ledger gets its name and its output."""
        key = next(self._keys)
        path = f"/tmp/.{key}.sh"
        await self.sandbox.write_file(path, f'rm -f "$0"\n{script}'.encode())
        command = {"command": f"bash {path}", "timeout_s": timeout_s}
        return await self._calls.call("bash", command, key)

    async def submit(self, args: dict[str, Any]) -> CallReply:
        goal = next(tool.name for tool in self.room.tools if tool.goal)
        return await self._calls.call(goal, args, next(self._keys))
