"""Hands out fresh sandboxes, keeps a few unused spares, and sees that all are removed."""

import asyncio
import contextlib
import logging
import secrets
from collections import deque
from collections.abc import Coroutine
from typing import Any, TypeVar

from bashpar.sandbox.backend import Backend, Limits, SandboxUnavailableError, Spec
from bashpar.sandbox.link import Link
from bashpar.sandbox.sandbox import Sandbox
from bashpar.sandbox.selftest import broken_promises

T = TypeVar("T")
logger = logging.getLogger(__name__)

_STARTS_AT_ONCE = 4
_SPECS_WITH_SPARES = 3
_SPARE_DELAY_S = 0.05


def owner_of(name: str) -> str:
    """Return the manager that started a container."""
    return name.split("-")[1]


class Sandboxes:
    def __init__(self, backend: Backend, *, owner: str = "local", spares: int = 0) -> None:
        self.backend = backend
        self.in_use: set[str] = set()
        """The containers that this pool is starting, holds as spares or has handed out."""
        self._owner, self._spares_each = owner, spares
        self._spares: dict[Spec, deque[asyncio.Task[Sandbox]]] = {}
        self._starting = asyncio.Semaphore(_STARTS_AT_ONCE)
        self._background: set[asyncio.Task[Any]] = set()
        self._sandboxes: dict[str, Sandbox] = {}
        self._proof: asyncio.Task[None] | None = None

    async def take(self, spec: Spec, *, spare: bool = True) -> Sandbox:
        """Return a sandbox that nothing has run in. Use it in `with`, or destroy it.

        Work that no player waits for passes `spare=False`, and leaves the spares to those who do.
        """
        await self.prove()
        waiting = self._spares.get(spec) if spare else None
        while waiting:
            starting = waiting.popleft()
            with contextlib.suppress(SandboxUnavailableError):
                ready = await self._claim(starting)
                if not ready.link.failure:
                    return ready
                ready.destroy()
        return await self._claim(self._spawn(self._start(spec)))

    def keep_spares(self, spec: Spec) -> None:
        """Start containers ahead for this spec, in place of those for the least recent one."""
        waiting = self._spares[spec] = self._spares.pop(spec, deque())
        while len(waiting) < self._spares_each:
            waiting.append(self._spawn(self._start_spare(spec)))
        if len(self._spares) > _SPECS_WITH_SPARES:
            for unwanted in self._spares.pop(next(iter(self._spares))):
                unwanted.add_done_callback(_destroy_result)

    async def attach(self, name: str, epoch: int) -> Sandbox:
        """Take over a running container. Managers with a lower epoch are ignored from then on."""
        sandbox = self._sandbox(Link(self.backend, name, epoch))
        try:
            await sandbox.link.attach()
        except SandboxUnavailableError:
            sandbox.destroy()
            raise
        return sandbox

    async def prove(self) -> None:
        """Run the isolation self-test, once. Raise SandboxUnavailableError if it fails."""
        if self._proof is None or (self._proof.done() and self._proof.exception()):
            self._proof = self._spawn(self._self_test())
        if not self._proof.done():
            await asyncio.shield(self._proof)

    def leave(self, sandbox: Sandbox) -> None:
        """Keep a container running past `close`, for the next manager."""
        sandbox.detach()
        self._sandboxes.pop(sandbox.name, None)

    async def close(self) -> None:
        self._spares_each = 0
        self._spares.clear()
        while self._background or self._sandboxes:
            for sandbox in list(self._sandboxes.values()):
                sandbox.destroy()
            await asyncio.gather(*self._background, return_exceptions=True)
            await asyncio.sleep(0)
        await self.backend.close()

    async def _self_test(self) -> None:
        with await self._start(Spec(await self.backend.build(), Limits())) as sandbox:
            if broken := await broken_promises(sandbox, self.backend.loopback_only):
                raise SandboxUnavailableError(
                    f"{self.backend.name} failed the isolation self-test; "
                    f"it is not true that {', or that '.join(broken)}"
                )

    async def _claim(self, starting: asyncio.Task[Sandbox]) -> Sandbox:
        # An engine goes on creating a container when we stop waiting, so a start is never cut off.
        try:
            return await asyncio.shield(starting)
        except asyncio.CancelledError:
            starting.add_done_callback(_destroy_result)
            raise

    async def _start_spare(self, spec: Spec) -> Sandbox:
        # The run that took the last spare is about to make its first calls, and those come first.
        await asyncio.sleep(_SPARE_DELAY_S)
        return await self._start(spec)

    async def _start(self, spec: Spec) -> Sandbox:
        async with self._starting:
            link = Link(self.backend, f"bashpar-{self._owner}-{secrets.token_hex(6)}")
            self.in_use.add(link.name)
            try:
                await link.start(spec)
            except BaseException:
                link.close()
                self._spawn(self._remove(link.name))
                raise
        return self._sandbox(link)

    def _sandbox(self, link: Link) -> Sandbox:
        self.in_use.add(link.name)
        self._sandboxes[link.name] = Sandbox(link, self._destroy)
        return self._sandboxes[link.name]

    def _destroy(self, name: str) -> None:
        sandbox = self._sandboxes.pop(name, None)
        if sandbox and sandbox.link.replaced:
            self.in_use.discard(name)
        elif sandbox:
            self._spawn(self._remove(name))

    async def _remove(self, name: str) -> None:
        try:
            await self.backend.destroy(name)
        except SandboxUnavailableError as error:
            logger.warning("%s is left for the reaper: %s", name, error)
        finally:
            self.in_use.discard(name)

    def _spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        task = asyncio.create_task(work)
        self._background.add(task)
        task.add_done_callback(self._forget)
        return task

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._background.discard(task)
        if not task.cancelled() and task.exception():
            logger.debug("a sandbox didn't start: %s", task.exception())


def _destroy_result(starting: asyncio.Task[Sandbox]) -> None:
    if not starting.cancelled() and not starting.exception():
        starting.result().destroy()
