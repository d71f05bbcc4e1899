"""The manager's end of one run's game, which the island's sandbox works out call by call."""

import asyncio
from collections import deque
from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from bashpar.formats.worlds.island.saves import Save
from bashpar.judging.code import Code
from bashpar.judging.referees import Referees

TimedCall = tuple[str, Mapping[str, Any], float]
"""A tool, its arguments, and the game seconds at which it was called."""


class Reply(msgspec.Struct):
    body: dict[str, Any]
    ready_at: float
    """The player must not see the body before then."""
    crash: str | None = None
    """The traceback of a fault in the game, which left it as it was."""


class _Played(msgspec.Struct):
    replies: list[Reply]
    moments: list[tuple[float, Save]]


class IslandGame:
    """Each method waits for the `play` calls that were begun before it. Begin with one."""

    def __init__(
        self, referees: Referees, code: Code, seed: str, character: dict[str, int]
    ) -> None:
        self._referees, self._code = referees, code
        self._start = {"seed": seed, "character": character}
        self._state = b""
        """Only the sandbox reads it."""
        self._moments: deque[tuple[float, Save]] = deque()
        self._turn = asyncio.Lock()

    async def play(self, calls: Sequence[TimedCall]) -> list[Reply]:
        """Raise UnavailableError if the game can't be run."""
        async with self._turn:
            request = {**self._start, "calls": calls}
            head, self._state = await self._referees.call(
                self._code, "play", request, [self._state]
            )
            played = msgspec.convert(head, _Played)
            self._moments += played.moments
            return played.replies

    async def save_at(self, seconds: float) -> Save:
        """Return the character as finished actions left it, and forget all earlier moments."""
        async with self._turn:
            while len(self._moments) > 1 and self._moments[1][0] <= seconds:
                self._moments.popleft()
            return self._moments[0][1]

    async def safe_at(self, seconds: float) -> float:
        """Return the first moment from then on at which the character is between two actions."""
        async with self._turn:
            return next((ends_at for ends_at, _ in self._moments if ends_at >= seconds), seconds)
