"""Keeps a warm sandbox for each course's generators and referees, and calls into it."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from bashpar.courses.room import Code
from bashpar.errors import UnavailableError
from bashpar.kit.packing import pack, unpack
from bashpar.sandbox.backend import Limits, SandboxUnavailableError, SandboxWreckedError, Spec
from bashpar.sandbox.pool import Sandboxes
from bashpar.sandbox.sandbox import RefusedError, Sandbox

TIMEOUT_S = 60.0
MEMORY_MB = 768
_CALLS_AT_ONCE = 3
_WARM_SANDBOXES = 8
_LIMITS = Limits(memory_mb=_CALLS_AT_ONCE * MEMORY_MB + 512, tmp_mb=256)


class RoomError(UnavailableError):
    """A room's own code failed. The message is for the admin: it may hold hidden answers."""


@dataclass
class _Host:
    sandbox: Sandbox | None = None
    callers: int = 0
    starting: asyncio.Lock = field(default_factory=asyncio.Lock)
    slots: asyncio.Semaphore = field(default_factory=lambda: asyncio.Semaphore(_CALLS_AT_ONCE))


class Referees:
    def __init__(self, sandboxes: Sandboxes) -> None:
        self.sandboxes = sandboxes
        self._hosts: dict[str, _Host] = {}

    async def call(
        self, code: Code, function: str, head: object, parts: Iterable[bytes] = ()
    ) -> tuple[Any, bytes]:
        """Call a function of the pinned `bashpar.kit.worker`.

        Raises:
            RoomError: The code crashed, overran its limits or answered with nonsense.
            SandboxUnavailableError: It could not be run.
        """
        argument = pack(head, parts)
        try:
            return await self._call(code, function, argument)
        except SandboxUnavailableError:
            # A warm sandbox may have been lost long ago, and the call has no effects.
            return await self._call(code, function, argument)

    async def warm(self, code: Code) -> None:
        await self._ready(self._host(code), code)

    async def _call(self, code: Code, function: str, argument: bytes) -> tuple[Any, bytes]:
        host = self._host(code)
        host.callers += 1
        try:
            async with host.slots:
                sandbox = await self._ready(host, code)
                # Loaded code shares the wrapper's process, so its deadline can't be relied on.
                async with asyncio.timeout(2 * TIMEOUT_S):
                    result = await sandbox.apply(
                        "bashpar.kit.worker",
                        function,
                        argument,
                        timeout_s=TIMEOUT_S,
                        memory_mb=MEMORY_MB,
                    )
            if result.exit_code is None:
                raise RoomError(f"{function} ran for more than {TIMEOUT_S:.0f} seconds")
            if result.exit_code:
                raise RoomError(result.text[-2000:] or f"{function} was killed")
            return unpack(result.output)
        except (SandboxWreckedError, TimeoutError, ValueError, RecursionError) as error:
            raise RoomError(f"{function} broke its sandbox: {error!r}") from None
        finally:
            host.callers -= 1

    def _host(self, code: Code) -> _Host:
        host = self._hosts.pop(code.digest, None) or _Host()
        idle = [key for key, each in self._hosts.items() if not each.callers]
        if idle and len(self._hosts) >= _WARM_SANDBOXES:
            oldest = self._hosts.pop(idle[0])
            if oldest.sandbox:
                oldest.sandbox.destroy()
        self._hosts[code.digest] = host
        return host

    async def _ready(self, host: _Host, code: Code) -> Sandbox:
        async with host.starting:
            if host.sandbox and host.sandbox.link.failure:
                host.sandbox.destroy()
                host.sandbox = None
            if host.sandbox is None:
                host.sandbox = await self._start(code)
            return host.sandbox

    async def _start(self, code: Code) -> Sandbox:
        sandbox = await self.sandboxes.take(Spec(code.image, _LIMITS))
        try:
            await sandbox.load(code.sources, list(code.modules))
        except BaseException as error:
            sandbox.destroy()
            if isinstance(error, RefusedError | SandboxWreckedError):
                raise RoomError(f"the room's code doesn't import: {error}") from None
            raise
        return sandbox
