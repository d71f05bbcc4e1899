"""What can be done in a sandbox, on any backend."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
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
SNAPSHOT_FILES = 10_000
_PROBE_TIMEOUT_S = 5.0
_PROBE_BYTES = 16 << 10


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

    async def arm(self) -> None:
        """Start the evidence trail, and note the processes so far as the room's own."""
        await self._do({"op": "arm"})

    async def disarm(self) -> None:
        """Undo `arm`, so that `reset` kills every process. Only `room check` reuses a sandbox."""
        await self._do({"op": "disarm"})

    async def snapshot(self, probes: Mapping[str, str]) -> bytes:
        """Run the probes, then copy /work with every process stopped. May raise RefusedError."""
        await self._do({"op": "trail"})
        results = {}
        for name, command in probes.items():
            # Away from the agent's home, a probe's tools read no ~/.curlrc or ~/.gitconfig of its.
            command = f"HOME=/; {command}"
            result = await self.bash(command, timeout_s=_PROBE_TIMEOUT_S, cap=_PROBE_BYTES)
            results[name] = {"exit_code": result.exit_code, "output": result.text}
        limits = {"max_bytes": SNAPSHOT_BYTES, "max_files": SNAPSHOT_FILES}
        return await self._do({"op": "snapshot", "probes": results, **limits})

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
        self, module: str, function: str, argument: bytes, *, timeout_s: float, memory_mb: int
    ) -> CommandResult:
        """Call a loaded function from bytes to bytes, in a process of its own."""
        request = {"op": "apply", "module": module, "function": function, "timeout_s": timeout_s}
        request |= {"memory_bytes": memory_mb << 20, "cap": 2 * SNAPSHOT_BYTES}
        return _result(*await self.link.request(request, argument))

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
