"""Calls a course's generators and referees in their sandboxes, giving entrants fair turns."""

import asyncio
import contextlib
from collections.abc import Iterable
from typing import Any

from bashpar.errors import UnavailableError
from bashpar.fair_share import current_entrant
from bashpar.judging.code import Code
from bashpar.judging.lending import ReadFile, lending
from bashpar.judging.shares import Shares
from bashpar.judging.warm import WarmSandboxes
from bashpar.kit.packing import pack, unpack
from bashpar.sandbox.backend import Limits, SandboxUnavailableError, SandboxWreckedError, Spec
from bashpar.sandbox.frames import MAX_MESSAGE_BYTES
from bashpar.sandbox.pool import Sandboxes
from bashpar.sandbox.sandbox import CommandResult, RefusedError, Sandbox

CPU_SECONDS = 60.0
MEMORY_MB = 768
_SLICE_S = 1.0
_ARGUMENT_BYTES = MAX_MESSAGE_BYTES - (1 << 20)
_LIMITS = Limits(memory_mb=MEMORY_MB + 512, tmp_mb=256)


class RoomError(UnavailableError):
    """A room's own code failed. The message is for the admin: it may hold hidden answers."""


class Referees:
    def __init__(self, sandboxes: Sandboxes, shares: Shares | None = None) -> None:
        self.sandboxes, self.shares = sandboxes, shares or Shares()
        self.warm_sandboxes = WarmSandboxes(self._start)

    async def call(
        self,
        code: Code,
        function: str,
        head: object,
        parts: Iterable[bytes] = (),
        *,
        steady: bool = True,
        files: ReadFile | None = None,
    ) -> tuple[Any, bytes]:
        """Call a function of the pinned `bashpar.kit.worker`, in the current entrant's turn.

        While `steady`, SQLite has no clock and no source of chance. It may read the `files`.

        Raises:
            RoomError: The code crashed, overran its limits or answered with nonsense.
            SandboxUnavailableError: It could not be run.
        """
        self.shares.presence.saw(current_entrant())
        try:
            async with self.shares.calls.turn():
                argument = pack(head, parts)
                if len(argument) > _ARGUMENT_BYTES:
                    raise RoomError(f"{function} was given over {_ARGUMENT_BYTES >> 20} MB")
                try:
                    result = await self._apply(code, function, argument, steady, files)
                except (SandboxUnavailableError, SandboxWreckedError):
                    # A warm sandbox may have been lost long ago, and the call has no effects.
                    result = await self._apply(code, function, argument, steady, files)
            if result.exit_code is None:
                raise RoomError(f"{function} ran for more than {CPU_SECONDS:.0f} seconds")
            if result.exit_code:
                raise RoomError(result.text[-2000:] or f"{function} was killed")
            return unpack(result.output)
        except (SandboxWreckedError, ValueError, RecursionError) as error:
            raise RoomError(f"{function} broke its sandbox: {error!r}") from None

    async def _apply(
        self, code: Code, function: str, argument: bytes, steady: bool, files: ReadFile | None
    ) -> CommandResult:
        """A call that outlasts its first slice runs on only in turns, and is stopped between.

        Priorities would do the same for less, but they don't reach from one container to another.
        """
        limits: dict[str, Any] = {"timeout_s": CPU_SECONDS, "memory_mb": MEMORY_MB}
        async with self.warm_sandboxes.lend(code) as sandbox, contextlib.AsyncExitStack() as loan:
            if files:
                await loan.enter_async_context(lending(sandbox, files))
            applying = asyncio.ensure_future(
                sandbox.apply("bashpar.kit.worker", function, argument, steady=steady, **limits)
            )
            try:
                await asyncio.wait([applying], timeout=_SLICE_S)
                while not applying.done():
                    await sandbox.freeze(True)
                    async with self.shares.slices.turn():
                        await self.shares.pace().wait()
                        await sandbox.freeze(False)
                        await asyncio.wait([applying], timeout=_SLICE_S)
                        self.shares.pace().charge(_SLICE_S)
                return applying.result()
            finally:
                applying.cancel()

    async def _start(self, code: Code) -> Sandbox:
        sandbox = await self.sandboxes.take(Spec(code.image, _LIMITS), judging=True)
        try:
            await sandbox.load(code.sources, list(code.modules))
        except BaseException as error:
            sandbox.destroy()
            if isinstance(error, RefusedError | SandboxWreckedError):
                raise RoomError(f"the room's code doesn't import: {error}") from None
            raise
        return sandbox
