"""Reading, stopping and killing the sandbox's processes, without starting any."""

from __future__ import annotations

import ctypes
import os
import signal
import time

from wrapper.kernel import libc

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

_SETTLE_S = 2.0
_KERNEL_WAIT_S = 0.05
_RESTLESS = "a process kept waking while the room was stopped"
_STOP_BIT = 1 << signal.SIGSTOP - 1


class DisturbedError(OSError):
    """The agent's processes meddled, or may have, with what the referee is to be shown."""


class Process:
    def __init__(self, pid: int) -> None:
        with open(f"/proc/{pid}/stat", "rb", buffering=0) as file:
            fields = file.read().rpartition(b")")[2].split()
        self.pid = pid
        # A process whose first thread has ended shows as a zombie, though its others run on.
        self.state = "D" if fields[0] == b"Z" and int(fields[17]) > 1 else fields[0].decode()
        self.parent = int(fields[1])
        self.session = int(fields[3])
        self.birth = (int(fields[19]), pid)
        """Orders processes by age, and tells one from a later one with the same id."""


def table() -> list[Process]:
    """List every process but the wrapper."""
    found = []
    for name in os.listdir("/proc"):
        if name.isdigit() and name != "1":
            try:
                found.append(Process(int(name)))
            except (OSError, IndexError):
                continue
    return found


class Births:
    """Tells the present moment in the terms of `Process.birth`."""

    def __init__(self) -> None:
        self._loadavg = os.open("/proc/loadavg", os.O_RDONLY)
        self._tick_ns = 10**9 // os.sysconf("SC_CLK_TCK")

    def now(self) -> tuple[int, int]:
        last_pid = int(os.pread(self._loadavg, 128, 0).split()[-1])
        return time.clock_gettime_ns(time.CLOCK_BOOTTIME) // self._tick_ns, last_pid


def child_signals() -> int:
    """Return a descriptor that is readable after a SIGCHLD. Children must unblock that signal."""
    signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGCHLD])
    # The C library's set of signals is 128 bytes, of which the kernel reads the first word.
    mask = (ctypes.c_uint64 * 16)(1 << signal.SIGCHLD - 1)
    fd: int = libc.signalfd(-1, mask, os.O_NONBLOCK | os.O_CLOEXEC)
    return fd


def pending_signals(pid: int) -> int:
    """Return a bit for each signal on its way to a process; SIGSTOP's also once it has stopped."""
    try:
        with open(f"/proc/{pid}/status", "rb", buffering=0) as file:
            status = file.read(4096)
        pending = int(status.partition(b"\nShdPnd:\t")[2][:16], 16)
    except (OSError, ValueError):
        return 0
    return pending | (_STOP_BIT if b"\nState:\tT" in status else 0)


def memory_kills() -> int:
    """Count the processes that the kernel has killed for passing the container's memory limit."""
    for path in ("/sys/fs/cgroup/memory.events", "/sys/fs/cgroup/memory/memory.oom_control"):
        try:
            with open(path, "rb", buffering=0) as file:
                words = file.read().split()
            return int(words[words.index(b"oom_kill") + 1])
        except (OSError, ValueError):
            continue
    return 0


def send(pid: int, number: int) -> None:
    try:  # noqa: SIM105  (contextlib is slow to import)
        os.kill(pid, number)
    except ProcessLookupError:
        pass


class Freezer:
    """Stops every process inside `with`, and afterwards wakes those that were running."""

    def __init__(self) -> None:
        self.depth = 0
        self.stopped_before: set[int] = set()

    def __enter__(self) -> None:
        self.depth += 1
        if self.depth == 1:
            self.stopped_before = {
                each.pid
                for each in table()
                if each.state == "t" or pending_signals(each.pid) & _STOP_BIT
            }
        send(-1, signal.SIGSTOP)
        _wait_until(lambda: not any(each.state in "RS" for each in table()))

    def __exit__(self, *_: object) -> None:
        self.depth -= 1
        if not self.depth:
            for each in table():
                if each.pid not in self.stopped_before:
                    send(each.pid, signal.SIGCONT)

    def kill(self, is_root: Callable[[Process], bool]) -> None:
        """Kill the chosen processes and their descendants, with no time for them to fork."""
        with self:
            everyone = table()
            doomed = {each.pid for each in everyone if is_root(each)}
            while children := {each.pid for each in everyone if each.parent in doomed} - doomed:
                doomed |= children
            for pid in doomed:
                send(pid, signal.SIGKILL)
            _wait_until(lambda: all(each.state == "Z" for each in table() if each.pid in doomed))


class Stillness:
    """Proves that stopped processes stayed stopped. One can have a timer send it SIGCONT."""

    def __init__(self, ignored: set[int]) -> None:
        self._ignored = ignored
        self._seen, self._changed_at = self._switches(), time.monotonic()
        if not _wait_until(self._has_settled):
            raise DisturbedError(_RESTLESS)

    def check(self) -> None:
        if self._switches() != self._seen or self._any_awake():
            raise DisturbedError(_RESTLESS)

    def _has_settled(self) -> bool:
        before, self._seen = self._seen, self._switches()
        if before != self._seen:
            self._changed_at = time.monotonic()
            return False
        # One that waits in the kernel mostly does so briefly, and then runs on to its stop.
        is_waiting = any(state == b"D" for state, _ in before.values())
        waited_s = time.monotonic() - self._changed_at
        return not self._any_awake() and (not is_waiting or waited_s > _KERNEL_WAIT_S)

    def _any_awake(self) -> bool:
        return any(state in b"RS" for state, _ in self._seen.values())

    def _switches(self) -> dict[str, tuple[bytes, bytes]]:
        """Return each living thread's state, and how often it has left a processor."""
        found = {}
        for pid in os.listdir("/proc"):
            if not pid.isdigit() or pid == "1" or int(pid) in self._ignored:
                continue
            try:
                for thread in os.listdir(f"/proc/{pid}/task"):
                    with open(f"/proc/{pid}/task/{thread}/status", "rb", buffering=0) as file:
                        status = file.read()
                    if (state := status.partition(b"\nState:\t")[2][:1]) not in b"ZX":
                        found[thread] = state, status.partition(b"\nvoluntary_ctxt_switches")[2]
            except OSError:
                found[pid] = b"R", b""
        return found


def _wait_until(condition: Callable[[], bool]) -> bool:
    deadline = time.monotonic() + _SETTLE_S
    while not (holds := condition()) and time.monotonic() < deadline:
        time.sleep(0.0002)
    return holds
