"""Keeps sandboxes that have a course's code loaded, and lends each to one call at a time."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager
from typing import Any

from bashpar.fair_share import NOBODY, on_behalf_of
from bashpar.judging.code import Code
from bashpar.sandbox.sandbox import Sandbox

_MOST_IDLE = 12
_SURPLUS_S = 30.0
"""An idle sandbox still counts against a cluster's quota, so in time each code keeps only one."""


class WarmSandboxes:
    def __init__(self, start: Callable[[Code], Awaitable[Sandbox]]) -> None:
        self.idle: dict[Sandbox, str] = {}
        """With the digest of each one's code, the longest unused first."""
        self._start = start
        self._starting: dict[str, asyncio.Task[None]] = {}
        self._chores: set[asyncio.Task[None]] = set()
        self._changed = asyncio.Event()
        self._trimming: asyncio.TimerHandle | None = None

    @asynccontextmanager
    async def lend(self, code: Code) -> AsyncIterator[Sandbox]:
        """Lend the first to come free, whether it is new or another call is done with it."""
        while (sandbox := self._take_idle(code)) is None:
            if code.digest not in self._starting or self._starting[code.digest].done():
                self._starting[code.digest] = self._chore(self._add(code))
            starting = self._starting[code.digest]
            await self._changed.wait()
            if starting.done():
                starting.result()
        try:
            yield sandbox
        except asyncio.CancelledError:
            self._chore(self._recover(sandbox, code))
            raise
        except BaseException:
            sandbox.destroy()
            raise
        self._keep(sandbox, code)

    def _take_idle(self, code: Code) -> Sandbox | None:
        for sandbox, digest in reversed(list(self.idle.items())):
            if digest == code.digest:
                del self.idle[sandbox]
                if not sandbox.link.failure:
                    return sandbox
                sandbox.destroy()
        return None

    async def _add(self, code: Code) -> None:
        # It serves everyone, so it mustn't queue behind the containers of whoever asked first.
        with on_behalf_of(NOBODY):
            self._keep(await self._start(code), code)

    async def _recover(self, sandbox: Sandbox, code: Code) -> None:
        """End an abandoned call. Destroying its sandbox would let one entrant keep all cold."""
        try:
            await sandbox.freeze(False)
            await sandbox.apply("builtins", "bytes", b"", timeout_s=1, memory_mb=1024)
        except BaseException:
            sandbox.destroy()
            raise
        self._keep(sandbox, code)

    def _keep(self, sandbox: Sandbox, code: Code) -> None:
        self.idle[sandbox] = code.digest
        if len(self.idle) > _MOST_IDLE:
            del self.idle[oldest := next(iter(self.idle))]
            oldest.destroy()
        if not self._trimming and len(self.idle) > len(set(self.idle.values())):
            self._trimming = asyncio.get_running_loop().call_later(_SURPLUS_S, self._trim)
        self._wake()

    def _trim(self) -> None:
        self._trimming = None
        newest = {digest: sandbox for sandbox, digest in self.idle.items()}
        for sandbox in self.idle.keys() - newest.values():
            del self.idle[sandbox]
            sandbox.destroy()

    def _wake(self) -> None:
        self._changed.set()
        self._changed.clear()

    def _chore(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        def forget(task: asyncio.Task[None]) -> None:
            self._chores.discard(task)
            # Those who wait for a start raise its error, and nobody else needs to hear of it.
            if task.cancelled() or task.exception():
                self._wake()

        task = asyncio.create_task(work)
        self._chores.add(task)
        task.add_done_callback(forget)
        return task
