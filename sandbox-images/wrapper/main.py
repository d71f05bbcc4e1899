"""Hardens PID 1, then answers the manager's requests until it has been away for too long."""

from __future__ import annotations

import os
import resource
import signal
import time

from wrapper import files, kernel
from wrapper.jobs import Jobs
from wrapper.loop import Link, Loop
from wrapper.processes import Freezer
from wrapper.snapshots import Snapshots

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from bashpar.sandbox.frames import Head
    from wrapper.relay import Relay

_KINDS_OF_LIMIT = 16
_REUSED_BLOCK_BYTES = 12 << 20
_ENVIRONMENT = {"HOME": files.HOME, "LC_CTYPE": "C.UTF-8", "SHELL": "/bin/bash", "TERM": "dumb"}
_ENVIRONMENT |= {"TZ": "UTC", "USER": files.USER, "PYTHONDONTWRITEBYTECODE": "1"}


class Wrapper:
    def __init__(self) -> None:
        self._loop = Loop()
        self._link = Link(self._loop, self._on_request)
        self._freezer = Freezer()
        self._frozen_at: float | None = None
        self._jobs = self._new_jobs()
        self._relay: Relay | None = None
        self._limits = {kind: resource.getrlimit(kind) for kind in range(_KINDS_OF_LIMIT)}
        snapshots = self._snapshots = Snapshots(self._jobs, self._freezer)
        self._operations: dict[str, Callable[[Head, bytes], tuple[Head, bytes] | None]] = {
            "hello": self._hello,
            "ping": lambda *_: ({}, b""),
            "bash": self._jobs.bash,
            "read": files.read,
            "write": files.write,
            "lay": files.lay,
            "arm": snapshots.arm,
            "disarm": snapshots.disarm,
            "trail": snapshots.note_trail,
            "snapshot": snapshots.take,
            "list_work": snapshots.list_work,
            "reset": self._reset,
            "freeze": self._freeze,
            "listen": self._listen,
            "load": self._load,
            "apply": self._apply,
            "tree": self._tree,
        }

    def _new_jobs(self) -> Jobs:
        return Jobs(self._loop, self._link, self._freezer, {**os.environ, **_ENVIRONMENT})

    def serve(self, hello: Head) -> None:
        self._link.greet(hello)
        self._jobs.top_up()
        while (abandon_at := self._link.heard_at + hello["abandon_s"]) > time.monotonic():
            self._loop.turn(min(self._jobs.expire(), abandon_at) - time.monotonic())

    def _on_request(self, request: Head, body: bytes) -> None:
        if "stream" in request:
            if self._relay:
                self._relay.handle(request, body)
            return
        try:
            # A probe is asked for as a command, which is all that a wrapper from before knows.
            operation = self._probe if "probe" in request else self._operations[request["op"]]
            reply = operation(request, body)
        except Exception as error:
            reply = {"error": _describe(error)}, b""
        if reply:
            self._link.reply(request["id"], *reply)

    def _hello(self, request: Head, _: bytes) -> None:
        if self._relay:
            self._relay.drop_streams()
        self._link.greet(request)

    def _reset(self, request: Head, _: bytes) -> tuple[Head, bytes]:
        self._jobs.reset()
        return {}, b""

    def _freeze(self, request: Head, _: bytes) -> tuple[Head, bytes]:
        if request["frozen"] and self._frozen_at is None:
            self._frozen_at = time.monotonic()
            self._freezer.__enter__()
        elif not request["frozen"] and self._frozen_at is not None:
            self._jobs.postpone(time.monotonic() - self._frozen_at)
            self._frozen_at = None
            self._freezer.__exit__()
        return {}, b""

    # Most sandboxes need none of those below, so their modules are imported on first use.

    def _probe(self, request: Head, command: bytes) -> None:
        from wrapper.probes import Probe

        Probe(request, command, self._jobs, self._freezer, self._snapshots.probed, self._limits)

    def _listen(self, request: Head, _: bytes) -> tuple[Head, bytes]:
        from wrapper.relay import Relay

        self._relay = self._relay or Relay(self._loop, self._link)
        self._relay.listen(request["address"])
        return {}, b""

    def _tree(self, request: Head, body: bytes) -> tuple[Head, bytes]:
        from wrapper import trees

        return trees.STEPS[request["step"]](request, body)

    def _load(self, request: Head, _: bytes) -> tuple[Head, bytes]:
        from wrapper import functions

        return functions.load(request), b""

    def _apply(self, request: Head, argument: bytes) -> None:
        from wrapper import functions

        functions.apply(self._jobs, request, argument)


def _describe(error: Exception) -> str:
    text = str(error) or "out of memory"
    if isinstance(error, OSError) and error.strerror:
        text = f"{error.filename}: {error.strerror}" if error.filename else error.strerror
    return text[-500:].encode(errors="replace").decode()


def _name_loopback() -> None:
    """An engine that is spared setting up a network leaves /etc/hosts empty."""
    if not os.path.getsize("/etc/hosts"):
        with open("/etc/hosts", "w") as file:
            file.write("127.0.0.1\tlocalhost\n::1\tlocalhost ip6-localhost ip6-loopback\n")
        os.chmod("/etc/hosts", 0o644)
        # What is stamped in the same tick as the start would count as changed by the room.
        stamped_ns = os.stat("/etc/hosts").st_ctime_ns
        while time.clock_gettime_ns(kernel.CLOCK_OF_FILES) <= stamped_ns:
            time.sleep(0.001)


def main(hello: Head) -> None:
    # Undumpable, our memory and descriptors are closed to processes of the same user. And the
    # kernel drops any signal for which PID 1 has no handler.
    kernel.libc.prctl(kernel.PR_SET_DUMPABLE, 0, 0, 0, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    descriptors = min(resource.getrlimit(resource.RLIMIT_NOFILE)[1], 8192)
    resource.setrlimit(resource.RLIMIT_NOFILE, (descriptors, descriptors))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.umask(0o022)
    # Once glibc has freed a block, it keeps those up to that size for reuse. Without that, each
    # large reply would wait for new pages.
    bytes(_REUSED_BLOCK_BYTES)
    if setup := os.environ.get("BASHPAR_WRITABLE_ROOT"):
        _name_loopback()
        from wrapper.writable_root import WritableRoot

        WritableRoot(setup).serve(hello)
        return
    kernel.guard_limits()
    os.chdir("/work")
    Wrapper().serve(hello)
