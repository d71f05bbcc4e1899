"""The containers of one live run, which are paused, destroyed and handed over with it."""

import contextlib
from collections.abc import Callable

from bashpar.league.run_table import RunTable
from bashpar.runs.journal import RunOverError
from bashpar.runs.phase import Phase
from bashpar.sandbox.backend import SandboxUnavailableError
from bashpar.sandbox.link import SandboxClosedError
from bashpar.sandbox.pool import Sandboxes
from bashpar.sandbox.sandbox import Sandbox
from bashpar.store.retry import retry_in_thread
from bashpar.store.tables.core import RunRow


class Containers:
    def __init__(
        self,
        pool: Sandboxes,
        table: RunTable,
        row: RunRow,
        phase: Phase,
        on_failure: Callable[[Exception], None],
    ) -> None:
        self.pool = pool
        self.attached: dict[str, Sandbox] = {}
        self._table, self._row, self._phase, self._on_failure = table, row, phase, on_failure
        self._names = dict(row.containers)
        """By role; also those of an earlier manager that aren't attached yet."""

    async def hold(self, role: str, sandbox: Sandbox) -> None:
        self._watch(role, sandbox)
        self._names[role] = sandbox.name
        await retry_in_thread(self._table.hold_containers, self._row.id, dict(self._names))

    async def reattach(self, role: str) -> Sandbox:
        """Take over a container that an earlier manager held."""
        if role not in self._names:
            raise SandboxUnavailableError("the container was lost while its manager was away")
        sandbox = await self.pool.attach(self._names[role], self._row.epoch)
        self._watch(role, sandbox)
        await sandbox.freeze(False)
        return sandbox

    def release(self, role: str) -> None:
        self._names.pop(role, None)
        if sandbox := self.attached.pop(role, None):
            sandbox.destroy()

    def release_all(self, but: str | None = None) -> None:
        for role in self.attached.keys() - {but}:
            self.release(role)

    async def freeze(self, frozen: bool) -> None:
        for sandbox in list(self.attached.values()):
            with contextlib.suppress(SandboxClosedError):
                await sandbox.freeze(frozen)

    def _watch(self, role: str, sandbox: Sandbox) -> None:
        if self._phase.over:
            # It arrived after the run began to wind up, so nothing else would destroy it.
            sandbox.destroy()
            raise RunOverError("live")
        self.attached[role] = sandbox
        sandbox.link.on_failure = self._on_failure
