"""What a backend provides: start the wrapper under limits, hand back its streams, destroy it."""

import asyncio
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Protocol, Self, runtime_checkable

from pydantic import Field, model_validator

from bashpar.errors import UnavailableError
from bashpar.files import Strict
from bashpar.kit import Node

USER_ID = 1000
RUNTIME_FOLDER = "/.bashpar"
"""Where a sandbox with a writable root has a Python and a bash of ours, read-only."""
STOCK_FOLDER = "/dev/.stock"
"""Where such a sandbox has each file of its `stock`, as HASH/HASH. No snapshot holds /dev."""
ROOT_CAPABILITIES = [
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "NET_BIND_SERVICE"),
    *("SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
]
"""Docker's defaults, less NET_RAW and MKNOD."""
INSTALLATION_LABEL = "bashpar.installation"
BOOT_COMMAND = [
    *("python3", "-I", "-S", "-X", "utf8", "-c"),
    "f=open(0,'rb',closefd=False);exec(f.read(int(f.readline())))",
]
"""Reads the wrapper from stdin, so that any image with Python and bash will do."""

Isolation = Literal["namespace", "container"]
Fate = Literal["running", "exited", "gone"]
"""A container has `exited` if anything inside it could have ended it. Otherwise it is `gone`."""
EXITS_OF_OURS = (0, 255)
"""A wrapper exits with 0 when its manager has left it. An engine reports 255 for a container that
it lost track of, as after a reboot. Ruining a wrapper gives neither."""


class SandboxUnavailableError(UnavailableError):
    """The engine, the image or the container is gone. It is our fault, so a run is void."""


class NoRoomError(SandboxUnavailableError):
    """The engine can't take another container just now. The pool waits until it can."""


class FalseStartError(SandboxUnavailableError):
    """The engine is there, but a container didn't come up: a bad image, or a crowded machine."""


class SandboxWreckedError(Exception):
    """The wrapper died or stopped answering while its engine was healthy."""


class Limits(Strict):
    memory_mb: int = Field(512, ge=128)
    cpus: float = Field(2.0, gt=0)
    processes: int = Field(256, ge=16)
    work_mb: int = Field(128, ge=1)
    tmp_mb: int = Field(128, ge=1)
    files: int = Field(20_000, ge=100)
    """For each of /work and /tmp."""

    @model_validator(mode="after")
    def _files_leave_room(self) -> Self:
        # Files are held in memory. If they could fill it, the kernel would kill the wrapper.
        if self.work_mb + self.tmp_mb > self.memory_mb * 3 // 4:
            raise ValueError("work_mb and tmp_mb together may be at most 3/4 of memory_mb")
        return self

    def mounts(self) -> dict[str, int]:
        """Return the folders that can be written to, with their sizes in MB."""
        return {"/work": self.work_mb, "/tmp": self.tmp_mb, "/dev/shm": 16}


@dataclass(frozen=True)
class Spec:
    image: str | None
    """What `Backend.build` returned."""
    limits: Limits
    judging: bool = field(default=False, compare=False)
    """A run that holds a room waits for it, so it may use what a cluster keeps in reserve."""
    expendable: bool = False
    """It is practice, so it goes first when the whole machine runs out of memory."""
    user: str = f"{USER_ID}:{USER_ID}"
    """Who runs the commands, as Docker writes it: a name or number, and perhaps a group."""
    workdir: str = "/work"
    env: tuple[tuple[str, str], ...] = ()
    root_mb: int | None = None
    """How much may be written to the root. None makes it read-only.

    With a writable root, the image may be any Linux image. The wrapper is then root, runs from
    RUNTIME_FOLDER, and starts commands as `user`.
    """
    stock: tuple[str, ...] = ()
    """The hashes of stocked files that a sandbox with a writable root may read."""

    def __post_init__(self) -> None:
        if self.root_mb is None and (self.user, self.workdir) != (Spec.user, Spec.workdir):
            raise ValueError(f"with a read-only root, the user is {USER_ID} and works in /work")

    def mounts(self) -> dict[str, int]:
        """Return the folders that are held in memory, with their sizes in MB."""
        return self.limits.mounts() if self.root_mb is None else {"/dev/shm": 64}

    def commands_are_roots(self) -> bool:
        return self.user.partition(":")[0] in ("0", "root")

    def boot_command(self) -> list[str]:
        if self.root_mb is None:
            return BOOT_COMMAND
        loader = [f"{RUNTIME_FOLDER}/ld.so", "--library-path", f"{RUNTIME_FOLDER}/lib"]
        return [*loader, f"{RUNTIME_FOLDER}/bin/python3", *BOOT_COMMAND[1:]]

    def boot_environment(self) -> dict[str, str]:
        """Return what is set over the image's variables when the wrapper starts."""
        if self.root_mb is None:
            return dict(self.env)
        setup = {"user": self.user, "workdir": self.workdir, "env": dict(self.env)}
        # These would have the wrapper load code from files that the room can write.
        blanked = dict.fromkeys(("LD_PRELOAD", "LD_AUDIT", "GCONV_PATH", "LOCPATH"), "")
        return blanked | {
            "LC_ALL": "C",
            "OPENSSL_CONF": f"{RUNTIME_FOLDER}/none",
            "BASHPAR_WRITABLE_ROOT": json.dumps(setup | {"root_mb": self.root_mb}),
        }


@dataclass(frozen=True)
class Recipe:
    """A build context whose Dockerfile may start from any image."""

    context: Mapping[str, Node]
    timeout_s: float = 600


@dataclass(frozen=True)
class Image:
    """A built image, and what it says about running it."""

    pin: str
    user: str
    workdir: str
    env: dict[str, str]
    entrypoint: list[str]
    health_command: list[str]


@runtime_checkable
class WritableRoots(Protocol):
    """A backend that can start a Spec with `root_mb`."""

    async def build_own(self, recipe: Recipe) -> Image:
        """Raise InvalidError if the recipe doesn't build."""

    async def root_refusal(self) -> str | None:
        """Say why no such Spec may start here, if none may."""


@runtime_checkable
class Stocking(Protocol):
    """A backend that keeps large files, so that they needn't be sent to each new sandbox."""

    async def stock(self, image: str, digest: str, size: int, content: Iterable[bytes]) -> None:
        """The content is read in a thread, and only if the engine lacks it. Any image will do."""


class Receiver(Protocol):
    def data_received(self, data: bytes | memoryview) -> None: ...
    def stderr_received(self, data: bytes | memoryview) -> None: ...
    def connection_lost(self) -> None: ...


class Stream(Protocol):
    def write(self, data: bytes | memoryview) -> None: ...
    def close(self) -> None: ...


class Backend(Protocol):
    """Every method raises SandboxUnavailableError when the engine doesn't do its part."""

    name: str
    isolation: Isolation
    outlives_manager: bool
    loopback_only: bool
    """If not, containers have an address, and `refusal` proves that it leads nowhere."""
    logs_output: bool
    """The engine keeps a log of a container's stdout that can't be turned off."""

    async def build(self, context: Mapping[str, bytes] | None = None) -> str | None:
        """Return the pin of the base image, or of the image that this context builds on it.

        None where the backend has no images.
        """

    async def has_image(self, image: str) -> bool: ...

    async def keep_image(self, image: str) -> None:
        """See that a pinned image outlasts the engine's pruning, where it could be pruned."""
        return

    async def save_image(self, image: str, path: Path) -> None:
        """Write a pinned image to a tar file."""

    async def load_image(self, path: Path) -> None:
        """Make an image that `save_image` wrote available under the same pin."""

    async def start(self, name: str, spec: Spec, receiver: Receiver) -> Stream:
        """Run BOOT_COMMAND in a new container. Its stdout goes to the receiver."""

    async def attach(self, name: str, receiver: Receiver) -> Stream: ...

    async def fate(self, name: str) -> Fate: ...

    async def destroy(self, name: str) -> None:
        """Remove the container; it may be gone already."""

    async def names(self) -> list[str]:
        """List the containers of this installation, and of no other."""

    async def refusal(self) -> str | None:
        """Say why no entrant's code may run here, if none may."""
        return None

    async def ranked_refusal(self) -> str | None:
        """Say why ranked play isn't safe here, if it isn't."""
        return None

    async def close(self) -> None: ...


async def root_refusal(backend: Backend) -> str | None:
    """Say why a backend can't start a sandbox with a writable root, if it can't."""
    if isinstance(backend, WritableRoots):
        return await backend.root_refusal()
    return f"Harbor tasks don't run on {backend.name}; use Docker"


class Passthrough(asyncio.Protocol):
    """Hands a socket's bytes to a receiver."""

    def __init__(self, receiver: Receiver) -> None:
        self.receiver = receiver

    def data_received(self, data: bytes) -> None:
        self.receiver.data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self.receiver.connection_lost()
