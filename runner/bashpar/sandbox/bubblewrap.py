"""The bubblewrap backend: namespaces over the host's /usr, for machines without an engine."""

import asyncio
import os
import shutil
import socket
import subprocess
from collections.abc import Mapping
from pathlib import Path

from bashpar.sandbox.backend import (
    BOOT_COMMAND,
    USER_ID,
    Backend,
    FalseStartError,
    Fate,
    Limits,
    Passthrough,
    Receiver,
    SandboxUnavailableError,
    Spec,
    Stream,
)

_NOBODY = 65534
_PATH = "/usr/bin:/bin:/usr/sbin:/sbin:/usr/local/bin"
_TOOLS = {name: name for name in ("curl", "file", "gawk", "git", "jq", "lsof", "patch")}
_TOOLS |= {"sqlite3": "sqlite3", "xxd": "xxd", "ps": "procps", "python": "python-is-python3"}
_TOOLS |= {"hexdump": "bsdextrautils", "ss": "iproute2", "strings": "binutils"}


def missing_tools() -> list[str]:
    """Name the Debian packages that the base image has and this machine's /usr lacks."""
    return [package for tool, package in _TOOLS.items() if not shutil.which(tool, path=_PATH)]


class BubblewrapBackend(Backend):
    name = "bubblewrap"
    isolation = "namespace"
    outlives_manager = False
    loopback_only = True
    logs_output = False

    def __init__(self) -> None:
        program = shutil.which("bwrap")
        if program is None:
            raise SandboxUnavailableError("bubblewrap is not installed")
        self._program = program
        self._processes: dict[str, subprocess.Popen[bytes]] = {}

    async def build(self, context: Mapping[str, bytes] | None = None) -> None:
        if context:
            raise SandboxUnavailableError("bubblewrap can't build a Dockerfile; use Docker")

    async def has_image(self, image: str) -> bool:
        return False

    async def save_image(self, image: str, path: Path) -> None:
        raise SandboxUnavailableError("bubblewrap has no images to save; use Docker")

    async def load_image(self, path: Path) -> None:
        raise SandboxUnavailableError("bubblewrap can't load an image; use Docker")

    async def start(self, name: str, spec: Spec, receiver: Receiver) -> Stream:
        try:
            return await self._start(name, spec, receiver)
        except OSError as error:
            raise FalseStartError(f"bubblewrap didn't start: {error}") from None

    async def _start(self, name: str, spec: Spec, receiver: Receiver) -> Stream:
        ours, theirs = socket.socketpair()
        # Not a pipe: uvloop closes a pipe's descriptor twice, and by the second time another
        # thread may have opened something else under that number.
        our_stderr, their_stderr = socket.socketpair()
        with theirs, their_stderr:
            # Started from the loop's thread: --die-with-parent follows the thread, not the process.
            self._processes[name] = subprocess.Popen(
                self._command(spec.limits),
                stdin=theirs.fileno(),
                stdout=theirs.fileno(),
                stderr=their_stderr.fileno(),
                env={"PATH": _PATH},
                cwd="/",
                start_new_session=True,
            )
        loop = asyncio.get_running_loop()
        await loop.connect_accepted_socket(lambda: _Stderr(receiver), our_stderr)
        transport, _ = await loop.connect_accepted_socket(lambda: Passthrough(receiver), ours)
        return transport

    async def attach(self, name: str, receiver: Receiver) -> Stream:
        raise SandboxUnavailableError("a bubblewrap sandbox ends with its manager")

    async def fate(self, name: str) -> Fate:
        if name not in self._processes:
            return "gone"
        return "running" if self._processes[name].poll() is None else "exited"

    async def destroy(self, name: str) -> None:
        if process := self._processes.pop(name, None):
            process.kill()
            await asyncio.to_thread(process.wait)

    async def names(self) -> list[str]:
        return list(self._processes)

    async def close(self) -> None:
        for name in list(self._processes):
            await self.destroy(name)

    def _command(self, limits: Limits) -> list[str]:
        command = [self._program, "--unshare-all", "--unshare-user", "--die-with-parent"]
        if os.geteuid() == 0:
            ids = [f"--reuid={_NOBODY}", f"--regid={_NOBODY}", "--clear-groups"]
            command = ["setpriv", *ids, *command]
        # In a user namespace of its own, a command could mount a tmpfs of any size.
        command += ["--disable-userns", "--as-pid-1", "--uid", str(USER_ID), "--gid", str(USER_ID)]
        command += ["--hostname", "room", "--ro-bind", "/usr", "/usr"]
        for path in ("/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ld.so.cache"):
            command += ["--ro-bind-try", path, path]
        command += ["--proc", "/proc", "--dev", "/dev"]
        for path, size_mb in limits.mounts().items():
            command += ["--size", str(size_mb << 20), "--tmpfs", path]
        command += ["--remount-ro", "/dev", "--remount-ro", "/"]
        rlimits = [f"--nproc={limits.processes}", f"--data={limits.memory_mb << 20}"]
        return [*command, "prlimit", *rlimits, *BOOT_COMMAND]


class _Stderr(asyncio.Protocol):
    def __init__(self, receiver: Receiver) -> None:
        self._receiver = receiver

    def data_received(self, data: bytes) -> None:
        self._receiver.stderr_received(data)
