"""A world run's clock: the play clock, sped up as the task says."""

import asyncio
import contextlib

from bashpar.runs.journal import PlayClock


class GameClock:
    def __init__(self, play: PlayClock, speed: float) -> None:
        self._play, self._speed = play, speed
        self._unpaused = asyncio.Event()
        self._unpaused.set()
        self._over = asyncio.Event()

    def at(self, clock_ms: int) -> float:
        """Return the game seconds of a ledger entry."""
        return clock_ms * self._speed / 1000

    def now(self) -> float:
        """Return game seconds, as coarsely as the ledger would, so no later entry is earlier."""
        return self.at(int(self._play.now() * 1000))

    async def until(self, game_seconds: float) -> bool:
        """Wait for that moment. Return False if the run ended first."""
        while (remaining := game_seconds - self.now()) > 0:
            await self._unpaused.wait()
            if self._over.is_set():
                return False
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._over.wait(), remaining / self._speed + 0.001)
        return True

    def pause(self) -> None:
        self._unpaused.clear()

    def resume(self) -> None:
        self._unpaused.set()

    def end(self) -> None:
        self._over.set()
        self._unpaused.set()
