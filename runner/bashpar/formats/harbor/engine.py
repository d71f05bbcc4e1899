"""Playing and grading pinned tasks. Seasons, runs and audits need nothing else of this package."""

import asyncio
import contextlib
import dataclasses
import re
from collections.abc import AsyncIterator

from bashpar.errors import TooLargeError
from bashpar.formats.harbor import installs, starting
from bashpar.formats.harbor.grading import Grade, Verifier
from bashpar.formats.harbor.pin import Pin
from bashpar.formats.harbor.task import Task
from bashpar.judging import snapshots
from bashpar.judging.snapshots import Root
from bashpar.packages import Packages, Proxy
from bashpar.sandbox.backend import (
    SandboxUnavailableError,
    SandboxWreckedError,
    Spec,
    Stocking,
    WritableRoots,
)
from bashpar.sandbox.pool import Sandboxes
from bashpar.sandbox.sandbox import CommandResult, RefusedError, Sandbox
from bashpar.store.blobs import Blobs
from bashpar.store.trees import Entry, Tree, summarise

SOLUTION_TIMEOUT_S = 3600
SOLVE = "/solution/solve.sh"
_ALL_BUT_THE_SOLUTION = (Root("/", whole=False, exclude=["./solution"]),)
"""Time can run out while the reference solver works, and no bundle may hold its files."""
_NOISE = re.compile(
    r"^/(?:var/(?:log|cache)|run|logs/agent|solution)/"
    r"|/(?:__pycache__|\.pytest_cache|\.cache)(?:/|$)|/\.\w+_history$"
)


class Engine:
    """Any method may raise UnavailableError, which is our fault, and never the entrant's."""

    def __init__(self, sandboxes: Sandboxes, blobs: Blobs, packages: Packages) -> None:
        self.sandboxes, self.blobs, self.packages = sandboxes, blobs, packages

    @property
    def backend(self) -> WritableRoots:
        if not isinstance(backend := self.sandboxes.backend, WritableRoots):
            raise SandboxUnavailableError(f"Harbor tasks don't run on {backend.name}; use Docker")
        return backend

    async def open(self, pin: Pin, proxy: Proxy | None = None) -> Sandbox:
        """Return a room that is ready for the agent. Use it in `with`, or destroy it."""
        _ = self.backend
        sandbox = await self.sandboxes.take(pin.room.spec(pin.agent_user))
        try:
            await self.connect(pin, sandbox, proxy)
            await starting.make_logs(sandbox)
            if pin.carry != "artifacts":
                await snapshots.track(sandbox)
            await starting.start_entrypoint(sandbox, pin.room)
            await starting.await_health(sandbox, pin.room)
            if pin.carry != "artifacts" and pin.room.entrypoint:
                await snapshots.track(sandbox)
        except BaseException as error:
            sandbox.destroy()
            if isinstance(error, RefusedError | SandboxWreckedError):
                raise RoomFailedError(f"{pin.name}: the room didn't open: {error}") from None
            raise
        return sandbox

    async def expect_attempts(self, pin: Pin) -> None:
        """Start grading containers ahead, for a player who would wait for them."""
        self.sandboxes.keep_spares(await self._verifier_spec(pin))

    async def connect(self, pin: Pin, sandbox: Sandbox, proxy: Proxy | None) -> None:
        """Give a room its packages. Call it again after taking a room over from a manager."""
        await sandbox.freeze(False)
        if proxy and pin.room_has_packages:
            await sandbox.export(await proxy.offer(sandbox))

    async def solve(self, task: Task, sandbox: Sandbox) -> CommandResult:
        """Run the reference solution."""
        async with solution_in(sandbox, task) as variables:
            timeout_s = task.config.agent.timeout_sec or SOLUTION_TIMEOUT_S
            return await sandbox.run(SOLVE, env=variables, timeout_s=timeout_s)

    async def snapshot(
        self, pin: Pin, sandbox: Sandbox, previous: Tree | None = None, owner: str | None = None
    ) -> Tree:
        """Store what carries over to grading. `previous` is this room's last snapshot.

        Raises:
            RefusedError: it can't be taken, which is a failed attempt. The agent may hear why.
            SandboxWreckedError
        """
        for hook in pin.collect:
            user = hook.user or pin.room.user
            await sandbox.run(hook.command, user=user, timeout_s=hook.timeout_sec)
        roots = [Root(each.source, exclude=each.exclude) for each in pin.artifacts]
        try:
            return await snapshots.take(
                sandbox,
                self.blobs,
                roots or _ALL_BUT_THE_SOLUTION,
                daemons=pin.carry == "daemons",
                previous=previous,
                owner=owner,
            )
        except RefusedError as error:
            raise RefusedError(f"{pin.name}: no snapshot could be taken: {error}") from None

    async def grade(self, pin: Pin, attempt: Tree, proxy: Proxy | None = None) -> Grade:
        """Grade a snapshot with what is pinned, and fetch nothing. Only a proof passes `proxy`."""
        try:
            async with self.verifier(pin, proxy) as (_, verifier):
                return await verifier.grade(attempt)
        except SandboxWreckedError as error:
            return Grade(False, cause=f"the grading container was wrecked: {error}")
        except RefusedError as error:
            return Grade(False, cause=f"the attempt couldn't be graded: {error}")

    @contextlib.asynccontextmanager
    async def verifier(
        self, pin: Pin, proxy: Proxy | None
    ) -> AsyncIterator[tuple[Sandbox, Verifier]]:
        _ = self.backend
        with contextlib.ExitStack() as stack:
            if proxy is None and pin.verifier_packages:
                proxy = stack.enter_context(await self.packages.replay(pin.verifier_packages))
            spec = await self._verifier_spec(pin)
            sandbox = stack.enter_context(await self.sandboxes.take(spec, judging=True))
            if proxy and pin.verifier_has_packages:
                await sandbox.export(await proxy.offer(sandbox))
            yield sandbox, Verifier(sandbox, pin, self.blobs, spec.stock)
            if proxy:
                # The attempt's code can pass the limit on downloads, and then simply gets no more.
                with contextlib.suppress(TooLargeError):
                    proxy.check()

    async def _verifier_spec(self, pin: Pin) -> Spec:
        spec, backend = pin.verifier.spec("0"), self.sandboxes.backend
        if not pin.tools or not isinstance(backend, Stocking):
            return spec
        tools, stocked = Tree(self.blobs, pin.tools), []
        for digest, entry in (await asyncio.to_thread(installs.worth_stocking, tools)).items():
            # What the engine doesn't take is sent to the container, as the small files are.
            with contextlib.suppress(SandboxUnavailableError):
                await backend.stock(pin.verifier.image, digest, entry.size, tools.content(entry))
                stocked.append(digest)
        return dataclasses.replace(spec, stock=tuple(stocked))


@contextlib.asynccontextmanager
async def solution_in(sandbox: Sandbox, task: Task) -> AsyncIterator[dict[str, str]]:
    """Lay the reference solution into a room for a while, and yield the variables for SOLVE."""
    for path, node in task.solution.items():
        if node.kind == "file":
            mode = 0o755 if path == "solve.sh" else node.mode
            await snapshots.place(sandbox, f"/solution/{path}", mode, node.content)
    yield {"DEBIAN_FRONTEND": "noninteractive"} | task.config.solution.env
    await snapshots.arrange(sandbox, [Entry("/solution", "gone")])


class RoomFailedError(SandboxUnavailableError):
    """A task's container started, but didn't become ready. No agent had been in it."""


def arguments(pin: Pin, attempt: Tree) -> dict[str, str]:
    """Describe a snapshot as the arguments by which attempts are compared. It blocks."""
    described = summarise(attempt, first=pin.room.workdir, ignored=_NOISE)
    commands = sorted(" ".join(each.argv)[:100] for each in attempt.header().daemons)
    return described | ({"daemons": "\n".join(commands)} if commands else {})
