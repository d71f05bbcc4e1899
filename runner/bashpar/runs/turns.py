"""A semaphore whose waiters go in order of rank."""

import asyncio
import heapq
import itertools
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Turns:
    def __init__(self, at_once: int) -> None:
        self._free = at_once
        self._waiting: list[tuple[tuple[float, ...], int, asyncio.Future[None]]] = []
        self._arrivals = itertools.count()

    @asynccontextmanager
    async def take(self, *rank: float) -> AsyncIterator[None]:
        """The lowest rank goes first."""
        turn = asyncio.get_running_loop().create_future()
        heapq.heappush(self._waiting, (rank, next(self._arrivals), turn))
        self._deal()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._free += 1
                # Not at once, so that the task that gives a turn back can bid for the next.
                asyncio.get_running_loop().call_soon(self._deal)

    def _deal(self) -> None:
        while self._free and self._waiting:
            turn = heapq.heappop(self._waiting)[2]
            if not turn.cancelled():
                self._free -= 1
                turn.set_result(None)
