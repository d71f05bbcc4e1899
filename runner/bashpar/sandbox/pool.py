"""Hands out fresh sandboxes, keeps a few unused spares, and sees that all are removed."""

import asyncio
import contextlib
import dataclasses
import logging
import os
import secrets
from collections import deque
from collections.abc import Coroutine
from typing import Any, TypeVar

from bashpar.fair_share import NOBODY, FairShare, on_behalf_of
from bashpar.sandbox.backend import (
    Backend,
    FalseStartError,
    Limits,
    NoRoomError,
    SandboxUnavailableError,
    SandboxWreckedError,
    Spec,
    root_refusal,
)
from bashpar.sandbox.line import Line, is_for_practice
from bashpar.sandbox.link import Link
from bashpar.sandbox.sandbox import Sandbox
from bashpar.sandbox.selftest import broken_promises

T = TypeVar("T")
logger = logging.getLogger(__name__)

_STARTS_AT_ONCE = min(max(os.cpu_count() or 1, 4), 8)
_REMOVALS_AT_ONCE = 4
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
        # Both are bounded so that no flood of runs slows the engine until it seems to be lost.
        self._starting = FairShare(_STARTS_AT_ONCE)
        self._removing = asyncio.Semaphore(_REMOVALS_AT_ONCE)
        self._line = Line(make_room=self._drop_spares)
        self._have_started: set[tuple[object, ...]] = set()
        self._background: set[asyncio.Task[Any]] = set()
        self._sandboxes: dict[str, Sandbox] = {}
        self._proof: asyncio.Task[None] | None = None

    async def take(self, spec: Spec, *, spare: bool = True, judging: bool = False) -> Sandbox:
        """Return a sandbox that nothing has run in. Use it in `with`, or destroy it.

        Work that no player waits for passes `spare=False`, and leaves the spares to those who do.
        Referees and graders pass `judging=True`. While the engine has no room, this waits as
        `line.starting_for` says.
        """
        spec = dataclasses.replace(spec, judging=judging, expendable=is_for_practice())
        taken: list[Sandbox] = []

        async def attempt() -> None:
            taken.append(await self._take(spec, spare))

        try:
            await self._line.through(attempt, judging=judging)
        except BaseException:
            # The caller may be cancelled while it is being told that the wait is over.
            for sandbox in taken:
                sandbox.destroy()
            raise
        return taken[0]

    def keep_spares(self, spec: Spec) -> None:
        """Start containers ahead for this spec, in place of those for the least recent one."""
        if self._line:
            return
        spec = dataclasses.replace(spec, expendable=is_for_practice())
        waiting = self._spares[spec] = self._spares.pop(spec, deque())
        with on_behalf_of(NOBODY):
            while len(waiting) < self._spares_each:
                waiting.append(self._spawn(self._start_spare(spec)))
        if len(self._spares) > _SPECS_WITH_SPARES:
            for unwanted in self._spares.pop(next(iter(self._spares))):
                _discard(unwanted)

    async def attach(self, name: str, epoch: int) -> Sandbox:
        """Take over a running container. Managers with a lower epoch are ignored from then on."""
        sandbox = self._sandbox(Link(self.backend, name, epoch))
        try:
            await sandbox.link.attach()
        except (SandboxUnavailableError, SandboxWreckedError):
            sandbox.destroy()
            raise
        return sandbox

    async def prove(self) -> None:
        """Raise SandboxUnavailableError unless the backend has shown that it isolates."""
        await self._line.through(self._prove, judging=True)

    def leave(self, sandbox: Sandbox) -> None:
        """Keep a container running past `close`, for the next manager."""
        sandbox.detach()
        self._sandboxes.pop(sandbox.name, None)

    async def close(self) -> None:
        self._spares_each = 0
        self._drop_spares()
        while self._background or self._sandboxes:
            for sandbox in list(self._sandboxes.values()):
                sandbox.destroy()
            await asyncio.gather(*self._background, return_exceptions=True)
            await asyncio.sleep(0)
        await self.backend.close()

    async def _take(self, spec: Spec, spare: bool) -> Sandbox:
        await self._prove()
        if spec.root_mb is not None and (refusal := await root_refusal(self.backend)):
            raise SandboxUnavailableError(refusal)
        waiting = self._spares.get(spec) if spare else None
        while waiting:
            with contextlib.suppress(SandboxUnavailableError):
                ready = await _claim(waiting.popleft())
                if not ready.link.failure:
                    return ready
                ready.destroy()
        return await _claim(self._spawn(self._start(spec)))

    def _drop_spares(self) -> None:
        while self._spares:
            waiting = self._spares.popitem()[1]
            while waiting:
                _discard(waiting.pop())

    async def _prove(self) -> None:
        if refusal := await self.backend.refusal():
            raise SandboxUnavailableError(refusal)
        if self._proof is None or (self._proof.done() and self._proof.exception()):
            self._proof = self._spawn(self._self_test())
        if not self._proof.done():
            await asyncio.shield(self._proof)

    async def _self_test(self) -> None:
        spec = Spec(await self.backend.build(), Limits(), judging=True)
        with await self._start(spec) as sandbox:
            if broken := await broken_promises(sandbox, self.backend.loopback_only):
                raise SandboxUnavailableError(
                    f"{self.backend.name} failed the isolation self-test; "
                    f"it is not true that {', or that '.join(broken)}"
                )

    async def _start_spare(self, spec: Spec) -> Sandbox:
        # The run that took the last spare is about to make its first calls, and those come first.
        await asyncio.sleep(_SPARE_DELAY_S)
        return await self._start(spec)

    async def _start(self, spec: Spec) -> Sandbox:
        async with self._starting.turn():
            # An engine goes on creating a container when we stop waiting, so a start is never cut
            # off, and keeps its turn to the end.
            booting = self._spawn(self._boot(spec))
            try:
                return await asyncio.shield(booting)
            except asyncio.CancelledError:
                booting.add_done_callback(_destroy_result)
                await asyncio.wait([booting])
                raise

    async def _boot(self, spec: Spec) -> Sandbox:
        link = Link(self.backend, f"bashpar-{self._owner}-{secrets.token_hex(6)}")
        self.in_use.add(link.name)
        setup = (spec.image, spec.user, spec.workdir, spec.env)
        try:
            await link.start(spec)
        except BaseException as error:
            link.close()
            self._spawn(self._remove(link.name))
            if isinstance(error, FalseStartError) and setup in self._have_started:
                # Entrants can crowd a machine, so that must not void a run.
                raise NoRoomError(str(error)) from None
            raise
        self._have_started.add(setup)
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
            async with self._removing:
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


async def _claim(starting: asyncio.Task[Sandbox]) -> Sandbox:
    try:
        return await asyncio.shield(starting)
    except asyncio.CancelledError:
        _discard(starting)
        raise


def _discard(starting: asyncio.Task[Sandbox]) -> None:
    starting.cancel()
    starting.add_done_callback(_destroy_result)


def _destroy_result(starting: asyncio.Task[Sandbox]) -> None:
    if not starting.cancelled() and not starting.exception():
        starting.result().destroy()
