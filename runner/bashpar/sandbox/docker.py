"""The Docker backend."""

import asyncio
import contextlib
import errno
import socket
import struct
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from docker.errors import APIError
from docker.types import LogConfig

from bashpar.sandbox import seccomp, volumes, witness
from bashpar.sandbox.backend import (
    EXITS_OF_OURS,
    INSTALLATION_LABEL,
    ROOT_CAPABILITIES,
    RUNTIME_FOLDER,
    USER_ID,
    Backend,
    FalseStartError,
    Fate,
    NoRoomError,
    Passthrough,
    Receiver,
    SandboxUnavailableError,
    Spec,
    Stream,
)
from bashpar.sandbox.builder import Builder
from bashpar.sandbox.image_copies import ImageCopies

Attached = tuple[socket.socket, bytes]
"""An attach stream, and what has been read of it already."""

_MULTIPLEX_HEADER = struct.Struct(">BxxxI")
_STDOUT = 1
_KILLED = 137
_EXPENDABLE = 700
"""The kernel adds a process's thousandths of the memory, and other sandboxes' commands get 300.
So one of those goes first only if it holds 40% of the machine."""


class DockerBackend(Builder, Backend):
    name = "docker"
    isolation = "container"
    outlives_manager = True
    loopback_only = True
    logs_output = False

    def __init__(self, installation: str, home: Path, base_image: str | None = None) -> None:
        super().__init__(base_image)
        if self.client.api.base_url.startswith(("https:", "http+docker://ssh")):
            raise SandboxUnavailableError(
                "bashpar attaches to containers over a plain socket, not TLS or ssh; forward the "
                "engine's socket with `ssh -L`, and name it in DOCKER_HOST"
            )
        self._installation = installation
        self._witness = witness.Witness(self.client, installation)
        self._copies = ImageCopies(self.client, home / "images")
        self._base_pin = ""
        self._volumes: dict[str, str] = {}
        self._making_volume = asyncio.Lock()
        self._stocking: defaultdict[str, asyncio.Lock] = defaultdict(asyncio.Lock)

    async def has_image(self, image: str) -> bool:
        return await self._call(self._copies.find, image) is not None

    async def keep_image(self, image: str) -> None:
        # Entrants who submit together need the same image, which is then copied once.
        async with self._stocking[image]:
            await self._call(self._copies.keep, image)

    async def start(self, name: str, spec: Spec, receiver: Receiver) -> Stream:
        image = spec.image or await self.build()
        self._base_pin = self._base_pin or await self.build()
        volume = None
        if spec.root_mb is not None:
            volume = await self._volume("runtime")
        elif image == self._base_pin:
            volume = await self._volume("etc")
        return await _connect(await self._call(self._start, name, image, spec, volume), receiver)

    async def stock(self, image: str, digest: str, size: int, content: Iterable[bytes]) -> None:
        async with self._stocking[digest]:
            await self._call(volumes.stock, self.client, image, digest, size, content)

    async def attach(self, name: str, receiver: Receiver) -> Stream:
        return await _connect(await self._call(self._reattach, name), receiver)

    async def fate(self, name: str) -> Fate:
        return await self._call(self._fate, name)

    async def destroy(self, name: str) -> None:
        await self._call(self._destroy, name)

    async def names(self) -> list[str]:
        label = {"label": f"{INSTALLATION_LABEL}={self._installation}"}
        found = await self._call(lambda: self.client.api.containers(all=True, filters=label))
        return [name.lstrip("/") for container in found for name in container["Names"]]

    async def root_refusal(self) -> str | None:
        return None

    async def ranked_refusal(self) -> str | None:
        """An engine that can't enforce a limit only warns, and starts the container without it."""
        if self._info.get("MemoryLimit") and self._info.get("PidsLimit"):
            return None
        return (
            "the engine can't limit memory and processes; turn on the kernel's memory and pids "
            "cgroups, and for a rootless engine use cgroup v2"
        )

    async def close(self) -> None:
        if self._witness.called:
            with contextlib.suppress(SandboxUnavailableError):
                if not await self.names():
                    await self._call(self._witness.dismiss)
        await super().close()

    async def _volume(self, folder: str) -> str:
        async with self._making_volume:
            name = self._volumes.get(folder)
            if not name or not await self._call(volumes.exists, self.client, name):
                name = await self._call(volumes.provide, self.client, await self.build(), folder)
                self._volumes[folder] = name
        return name

    def _start(self, name: str, pin: str, spec: Spec, volume: str | None) -> Attached:
        try:
            self._witness.call(self._base_pin)
            return self._run(name, self._copies.find(pin) or pin, spec, volume)
        except OSError as error:
            if _is_crowded(error):
                raise FalseStartError(f"Docker: {error}") from None
            raise

    def _run(self, name: str, image: str, spec: Spec, volume: str | None) -> Attached:
        api, limits = self.client.api, spec.limits
        mount = f"rw,exec,nosuid,nodev,uid={USER_ID},gid={USER_ID},nr_inodes={limits.files}"
        rights: dict[str, Any] = {"read_only": True, "security_opt": ["no-new-privileges"]}
        # Half of a container's cost is the engine's setting up of a network, even of `none`. Told
        # to skip that, it still gives a namespace with only a loopback, but no /etc/hosts.
        # Where the root is writable, the wrapper writes that file.
        if volume and spec.root_mb is None:
            rights["binds"] = [f"{volume}:/etc:ro,nocopy"]
        if spec.root_mb is not None:
            mount = "rw,exec,nosuid,nodev,mode=1777"
            binds = [f"{volume}:{RUNTIME_FOLDER}:ro,nocopy"]
            binds += map(volumes.stock_bind, spec.stock)
            rights = {"cap_add": ROOT_CAPABILITIES, "binds": binds}
            if not spec.commands_are_roots():
                rights["security_opt"] = [f"seccomp={seccomp.PROFILE}"]
        api.create_container(
            image,
            name=name,
            entrypoint=spec.boot_command(),
            environment=spec.boot_environment(),
            user=spec.user if spec.root_mb is None else "0:0",
            healthcheck={"test": ["NONE"]},
            hostname="room",
            network_disabled=bool(volume),
            stdin_open=True,
            # Without this, the engine closes stdin when the first manager goes away.
            detach=True,
            use_config_proxy=False,
            stop_signal="SIGKILL",
            labels={INSTALLATION_LABEL: self._installation},
            host_config=api.create_host_config(
                network_mode="none",
                init=False,
                cap_drop=["ALL"],
                log_config=LogConfig(type="none"),
                mem_limit=f"{limits.memory_mb}m",
                memswap_limit=f"{limits.memory_mb}m",
                cpu_period=100_000,
                cpu_quota=round(limits.cpus * 100_000),
                oom_score_adj=_EXPENDABLE if spec.expendable else 0,
                pids_limit=limits.processes,
                tmpfs={path: f"{mount},size={size}m" for path, size in spec.mounts().items()},
                **rights,
            ),
        )
        try:
            return self._attach_and_start(name)
        except APIError:
            # Until a container has started, `docker container prune` takes it for a leftover.
            if witness.state_of(self.client, name)["Status"] in ("removed", "removing", "dead"):
                raise NoRoomError("the container was removed before it could start") from None
            raise

    def _attach_and_start(self, name: str) -> Attached:
        connection, early = self._attach(name)
        try:
            self.client.api.start(name)
        except BaseException:
            connection.close()
            raise
        return connection, early

    def _reattach(self, name: str) -> Attached:
        self._witness.call(self.client.api.inspect_container(name)["Image"])
        return self._attach(name)

    def _attach(self, name: str) -> Attached:
        params = {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}
        attached: Any = self.client.api.attach_socket(name, params=params)
        try:
            connection: socket.socket = attached._sock.dup()
            # Output that came with the reply's headers is in the HTTP library's buffer.
            attached._sock.setblocking(False)
            early = attached._response.raw._fp.fp.read1() or b""
        finally:
            attached._response.close()
        return connection, early

    def _fate(self, name: str) -> Fate:
        state = witness.state_of(self.client, name)
        if state["Status"] == "running":
            return "running"
        if state["Status"] != "exited" or state["ExitCode"] in EXITS_OF_OURS:
            return "gone"
        # An engine that stops kills its containers, and so can an entrant, with a CPU limit.
        if state["ExitCode"] == _KILLED:
            return "exited" if self._witness.saw(state["FinishedAt"]) else "gone"
        return "exited"

    def _destroy(self, name: str) -> None:
        try:
            self.client.api.remove_container(name, force=True, v=True)
        except APIError as error:
            # 409: someone else is removing it right now.
            if error.status_code not in (404, 409):
                raise


def _is_crowded(error: OSError) -> bool:
    """Tell an engine that is slow or short of something from one that is away or refuses."""
    if isinstance(error, APIError):
        return error.is_server_error()
    shortages = (errno.EMFILE, errno.ENFILE, errno.ENOMEM, errno.EAGAIN)
    cause: BaseException | None = error
    while cause and not isinstance(cause, TimeoutError):
        if isinstance(cause, OSError) and cause.errno in shortages:
            return True
        cause = cause.__cause__ or cause.__context__
    return cause is not None


async def _connect(attached: Attached, receiver: Receiver) -> Stream:
    connection, early = attached
    protocol = _Demultiplexer(receiver)
    protocol.data_received(early)
    loop = asyncio.get_running_loop()
    transport, _ = await loop.connect_accepted_socket(lambda: protocol, connection)
    return transport


class _Demultiplexer(Passthrough):
    """Takes stdout out of an attach stream. Stderr is read too, or the container would block."""

    def __init__(self, receiver: Receiver) -> None:
        super().__init__(receiver)
        self._header = b""
        self._channel = self._left = 0

    def data_received(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            if self._left:
                chunk, rest = rest[: self._left], rest[self._left :]
                self._left -= len(chunk)
                if self._channel == _STDOUT:
                    self.receiver.data_received(chunk)
                else:
                    self.receiver.stderr_received(chunk)
                continue
            missing = _MULTIPLEX_HEADER.size - len(self._header)
            self._header, rest = self._header + rest[:missing], rest[missing:]
            if len(self._header) == _MULTIPLEX_HEADER.size:
                self._channel, self._left = _MULTIPLEX_HEADER.unpack(self._header)
                self._header = b""
