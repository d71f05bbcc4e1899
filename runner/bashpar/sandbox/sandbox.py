"""What can be done in a sandbox, on any backend."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Self

import msgspec

from bashpar.kit import Node
from bashpar.sandbox.backend import SandboxWreckedError
from bashpar.sandbox.link import Link
from bashpar.sandbox.relay import Accept, Relay

if TYPE_CHECKING:
    from bashpar.sandbox.frames import Head

OUTPUT_BYTES = 1 << 20
FILE_BYTES = 8 << 20
SNAPSHOT_BYTES = 32 << 20
SMALL_BYTES = 4 << 20
SNAPSHOT_FILES = 10_000
_PROBE_TIMEOUT_S = 5.0
_PROBE_BYTES = 16 << 10
_KILLED_BY_SIGPROF = 155
_PROBE_TRIES = 3
"""A process that is slow to stop can disturb a probe without meaning to."""


class RefusedError(Exception):
    """The sandbox is fine, but its state didn't allow this: a full disk, too many files."""


class CommandResult(msgspec.Struct, frozen=True, gc=False):
    exit_code: int | None
    """None when the command was killed at its deadline."""
    output: bytes
    size: int
    """Of all the output, also what was cut off."""

    @property
    def truncated(self) -> bool:
        return self.size > len(self.output)

    @property
    def text(self) -> str:
        return self.output.decode(errors="replace")


class Sandbox:
    """One container. A command that fails or overruns is a result, not an exception.

    Any method may raise SandboxWreckedError, SandboxUnavailableError or SandboxClosedError.
    A `key` is a ledger position: the request runs once, and its reply is kept until acknowledged.
    """

    def __init__(self, link: Link, destroy: Callable[[str], None]) -> None:
        self.link = link
        self.name = link.name
        self._destroy = destroy
        self._relay = Relay(link)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.destroy()

    def destroy(self) -> None:
        """Stop using the container at once. It is removed in the background."""
        self.detach()
        self._destroy(self.name)

    def detach(self) -> None:
        """Leave the container running for another manager."""
        self._relay.close()
        self.link.close()

    async def bash(
        self, command: str, *, timeout_s: float, cap: int = OUTPUT_BYTES, key: int | None = None
    ) -> CommandResult:
        """Run a command in /work, with stderr merged into stdout and no stdin."""
        request = {"op": "bash", "timeout_s": timeout_s, "cap": cap}
        return _result(*await self.link.request(request, command.encode(), key=key))

    async def run(
        self,
        command: str,
        *,
        timeout_s: float,
        user: str | None = None,
        env: Mapping[str, str] | None = None,
        own_bash: bool = False,
    ) -> CommandResult:
        """Like `bash`, with a writable root. `own_bash` picks the one that the room can't alter."""
        request: Head = {"op": "bash", "timeout_s": timeout_s, "cap": OUTPUT_BYTES, "user": user}
        request |= {"env": dict(env or {}), "own_bash": own_bash}
        return _result(*await self.link.request(request, command.encode()))

    async def export(self, env: Mapping[str, str]) -> None:
        """Set variables for all later commands, in a sandbox with a writable root."""
        await self._do({"op": "export", "env": dict(env)})

    async def read_file(
        self, path: str, *, cap: int = FILE_BYTES, key: int | None = None
    ) -> CommandResult:
        return _result(*await self.link.request({"op": "read", "path": path, "cap": cap}, key=key))

    async def write_file(self, path: str, data: bytes, *, key: int | None = None) -> CommandResult:
        return _result(*await self.link.request({"op": "write", "path": path}, data, key=key))

    async def lay(self, nodes: Mapping[str, Node]) -> None:
        """Create these paths, relative to /work. Raise RefusedError if one can't be."""
        listing = [
            {"path": path, "kind": node.kind, "mode": node.mode, "size": len(node.content)}
            for path, node in nodes.items()
        ]
        body = b"".join(node.content for node in nodes.values())
        await self._do({"op": "lay", "nodes": listing}, body)

    async def arm(self, probes: Iterable[str] = ()) -> None:
        """Start the evidence trail, and note the files and processes so far as the room's own."""
        await self._do({"op": "arm", "probes": "\n".join(probes)})

    async def disarm(self) -> None:
        """Undo `arm`, so that `reset` kills every process. Only `room check` reuses a sandbox."""
        await self._do({"op": "disarm"})

    async def snapshot(
        self, probes: Mapping[str, str], make_room: Callable[[], Awaitable[object]] | None = None
    ) -> bytes:
        """Run the probes, then copy /work with every process stopped. May raise RefusedError.

        `make_room` is awaited before a copy of more than SMALL_BYTES is taken.
        """
        request = await self.probe(probes)
        if make_room:
            try:
                return await self.copy(request)
            except RefusedError:
                await make_room()
        return await self.copy(request, SNAPSHOT_BYTES)

    async def probe(self, probes: Mapping[str, str]) -> Head:
        """Note the trail and run the probes. Return the request for `copy`, which must follow."""
        await self._do({"op": "trail"})
        request: Head = {"op": "snapshot", "probes": {}}
        request |= {"max_bytes": SNAPSHOT_BYTES, "max_files": SNAPSHOT_FILES}
        try:
            for name, command in probes.items():
                result = await self._probe(command)
                request["probes"][name] = {"exit_code": result.exit_code, "output": result.text}
        except RefusedError:
            # It is the snapshot that takes the probes' reads off the trail.
            await self.link.request(request | {"max_files": 0})
            raise
        return request

    async def copy(self, request: Head, max_bytes: int = SMALL_BYTES) -> bytes:
        return await self._do(request | {"max_bytes": max_bytes})

    async def reset(self) -> None:
        """Kill every process but the room's own."""
        await self._do({"op": "reset"})

    async def freeze(self, frozen: bool) -> None:
        """Stop or wake every process, and with them the deadlines of running commands."""
        await self._do({"op": "freeze", "frozen": frozen})

    async def listen(self, address: int | str, accept: Accept) -> None:
        """Relay connections to this loopback port, or unix socket path, inside the sandbox."""
        await self._relay.listen(address, accept)

    async def load(self, sources: Mapping[str, str], modules: Sequence[str]) -> None:
        """Import Python modules for `apply`. Raise RefusedError with a traceback if one fails."""
        await self._do({"op": "load", "sources": dict(sources), "modules": list(modules)})

    async def apply(
        self,
        module: str,
        function: str,
        argument: bytes,
        *,
        timeout_s: float,
        memory_mb: int,
        steady: bool = True,
    ) -> CommandResult:
        """Call a loaded function from bytes to bytes, in a process of its own.

        `timeout_s` counts CPU time. The next call ends this one, and removes its files.
        """
        request = {"op": "apply", "module": module, "function": function, "timeout_s": timeout_s}
        request |= {"memory_bytes": memory_mb << 20, "cap": 2 * SNAPSHOT_BYTES, "steady": steady}
        result = _result(*await self.link.request(request, argument))
        out_of_time = result.exit_code == _KILLED_BY_SIGPROF
        return msgspec.structs.replace(result, exit_code=None) if out_of_time else result

    async def _probe(self, command: str) -> CommandResult:
        # Away from the agent's home, a probe's tools read no ~/.gitconfig of its.
        script = f"HOME=/; {command}".encode()
        for _ in range(_PROBE_TRIES):
            request = {"op": "bash", "timeout_s": _PROBE_TIMEOUT_S, "cap": _PROBE_BYTES}
            head, body = await self.link.request(request | {"probe": True}, script)
            if "error" in head:
                # The agent's processes have left no room for another.
                await self.reset()
            elif "disturbed" not in head:
                return _result(head, body)
        raise RefusedError(f"a probe was disturbed: {head.get('disturbed') or head['error']}")

    async def _do(self, request: Head, body: bytes = b"") -> bytes:
        head, body = await self.link.request(request, body)
        if "error" in head:
            raise RefusedError(str(head["error"]))
        return body


def _result(head: Head, body: bytes) -> CommandResult:
    if "error" in head:
        message = f"{head['error']}\n".encode(errors="replace")
        return CommandResult(1, message, len(message))
    exit_code, size = head.get("exit_code"), head.get("size")
    if not isinstance(exit_code, int | None) or not isinstance(size, int):
        raise SandboxWreckedError("the wrapper sent nonsense")
    return CommandResult(exit_code, body, size)
