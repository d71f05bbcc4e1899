"""Stops a run's clock, processes and game together, for as long as anyone asks."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from typing import TYPE_CHECKING

from bashpar.rules.entries import Noted
from bashpar.sandbox.link import SandboxClosedError

if TYPE_CHECKING:
    from bashpar.runs.live import LiveRun


class Pauses:
    def __init__(self, run: "LiveRun") -> None:
        self._run = run
        self._count = 0
        self._changing = asyncio.Lock()

    @contextlib.asynccontextmanager
    async def paused(self, reason: str) -> AsyncIterator[None]:
        """Pauses that overlap go on record as one."""
        with self._run.holding_calls():
            try:
                await asyncio.shield(self._change(+1, reason))
                yield
            finally:
                await asyncio.shield(self._change(-1, reason))

    async def _change(self, step: int, reason: str) -> None:
        async with self._changing:
            self._count += step
            if self._run.ending or self._count != max(step, 0):
                return
            try:
                await (self._pause(reason) if step > 0 else self._resume(reason))
            except Exception as error:
                self._run.blame(error)

    async def _pause(self, reason: str) -> None:
        await self._run.game.pause(True)
        await self._freeze(True)
        self._run.journal.clock.stop()
        await self._run.record("pause", {}, Noted(reason))

    async def _resume(self, reason: str) -> None:
        await self._run.record("resume", {}, Noted(reason))
        self._run.journal.clock.start()
        await self._run.game.pause(False)
        await self._freeze(False)

    async def _freeze(self, frozen: bool) -> None:
        for sandbox in list(self._run.sandboxes.values()):
            with contextlib.suppress(SandboxClosedError):
                await sandbox.freeze(frozen)
