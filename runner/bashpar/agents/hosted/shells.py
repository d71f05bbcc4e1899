"""An agent's container, opened for its entrant to look around in. Nothing in it is kept."""

import asyncio
import shlex
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path

from bashpar.agents.hosted import folder, versions
from bashpar.agents.hosted.policy import read_policy
from bashpar.agents.hosted.shapes import ShellReply
from bashpar.errors import BusyError, ConflictError, NotFoundError
from bashpar.fair_share import on_behalf_of
from bashpar.packages import Packages
from bashpar.sandbox.backend import Limits, SandboxWreckedError, Spec
from bashpar.sandbox.link import SandboxClosedError
from bashpar.sandbox.pool import Sandboxes
from bashpar.sandbox.sandbox import RefusedError, Sandbox
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database

COMMAND_S = 600
IDLE_S = 900
_OUTPUT_BYTES = 256 << 10
_STATE = "/tmp/.shell"
_KEEP_STATE = shlex.quote(f'{{ export -p; printf "cd %q" "$PWD"; }} >{_STATE}')


@dataclass
class _Shell:
    closers: ExitStack = field(default_factory=ExitStack)
    sandbox: Sandbox | None = None
    busy: bool = True
    idle: asyncio.TimerHandle | None = None


@dataclass
class Shells:
    """An entrant has one shell on a manager, and a new one replaces it."""

    home: Path
    database: Database
    blobs: Blobs
    sandboxes: Callable[[], Sandboxes]
    packages: Packages
    _open: dict[str, _Shell] = field(default_factory=dict)

    async def open(self, entrant: str, reference: str) -> ShellReply:
        agent = await asyncio.to_thread(versions.find_agent, self.database, entrant, reference)
        layer = await asyncio.to_thread(versions.layer_of, self.database, agent)
        policy = await asyncio.to_thread(read_policy, self.home)
        if entrant in self._open and not self._open[entrant].sandbox:
            raise BusyError("your last shell is still being opened; try again")
        self._end(entrant)
        shell = self._open[entrant] = _Shell()
        try:
            with on_behalf_of(entrant):
                spec = Spec(agent.image, Limits(**agent.limits))
                sandbox = shell.closers.enter_context(await self.sandboxes().take(spec))
                await folder.restore(sandbox, self.blobs, agent, layer)
                proxy = self.packages.live(policy.registries, policy.download_mb)
                variables = await shell.closers.enter_context(proxy).offer(sandbox)
                await sandbox.write_file(_STATE, folder.enter(variables).encode())
        except BaseException as error:
            self._end(entrant)
            if isinstance(error, RefusedError | SandboxWreckedError):
                raise ConflictError(f"the agent's container can't be opened: {error}") from None
            raise
        shell.sandbox = sandbox
        self._rest(entrant, shell)
        return ShellReply(sandbox.name, "", 0, truncated=False)

    async def run(self, entrant: str, shell_id: str, command: str) -> ShellReply:
        """The working folder and exported variables carry over to the next command."""
        shell, sandbox = self._find(entrant, shell_id)
        if shell.busy:
            raise ConflictError("the shell's last command is still running")
        shell.busy = True
        script = f". {_STATE}; trap {_KEEP_STATE} EXIT; eval {shlex.quote(command)}"
        try:
            done = await sandbox.bash(script, timeout_s=COMMAND_S, cap=_OUTPUT_BYTES)
        except (SandboxWreckedError, SandboxClosedError):
            if self._open.get(entrant) is shell:
                self._end(entrant)
            raise ConflictError("the shell's container has ended; open another") from None
        finally:
            self._rest(entrant, shell)
        return ShellReply(shell_id, done.text, done.exit_code, done.truncated)

    def close(self, entrant: str, shell_id: str) -> None:
        self._find(entrant, shell_id)
        self._end(entrant)

    def close_all(self) -> None:
        for entrant in list(self._open):
            self._end(entrant)

    def _find(self, entrant: str, shell_id: str) -> tuple[_Shell, Sandbox]:
        shell = self._open.get(entrant)
        if not (shell and shell.sandbox and shell.sandbox.name == shell_id):
            raise NotFoundError(
                f"you have no such shell; one ends after {IDLE_S // 60} idle minutes, "
                "or when you open another"
            )
        return shell, shell.sandbox

    def _rest(self, entrant: str, shell: _Shell) -> None:
        def end_if_idle() -> None:
            if self._open.get(entrant) is shell and not shell.busy:
                self._end(entrant)

        if shell.idle:
            shell.idle.cancel()
        shell.busy, shell.idle = False, asyncio.get_running_loop().call_later(IDLE_S, end_if_idle)

    def _end(self, entrant: str) -> None:
        if shell := self._open.pop(entrant, None):
            shell.closers.close()
