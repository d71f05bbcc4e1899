"""Limits what is written to the root, which most engines can't do.

Asking how full the host's disk is costs nothing, but says nothing of who filled it. So the room is
measured only once the disk has grown by as much as the room had left.
"""

from __future__ import annotations

import os
import stat
import time

from wrapper import processes
from wrapper.trees import NOT_THE_ROOMS, STARTED_NS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

POLL_S = 0.1
_BLOCK_BYTES = 4096
_LEAST_STEP_BYTES = 16 << 20
_RESERVE_BYTES = 2 << 30
_SILENCE_S = 2.0


class Quota:
    def __init__(
        self,
        limit_mb: int,
        freezer: processes.Freezer,
        stop: Callable[[str], None],
        speak: Callable[[], None],
    ) -> None:
        """`stop` kills every process, and tells the agent why. `speak` shows that we live."""
        self._speak = speak
        self._own_limit, self._freezer, self._stop = limit_mb << 20, freezer, stop
        self._limit = self._own_limit
        self._disk_is_crowded = False
        self._free = _free()
        self._grown = self._grown_ever = self._used = 0

    def check(self) -> None:
        before, self._free = self._free, _free()
        growth = max(0, before[0] - self._free[0], (before[1] - self._free[1]) * _BLOCK_BYTES)
        if self._free[0] >= _RESERVE_BYTES:
            self._limit, self._disk_is_crowded = self._own_limit, False
        elif growth and not self._disk_is_crowded:
            # Rooms that each keep to their limit could fill the disk together, so none may grow.
            with self._freezer:
                self._used, self._grown = self._measure(), 0
            self._limit = min(self._own_limit, self._used + _LEAST_STEP_BYTES)
            self._disk_is_crowded = True
        self._grown += growth
        self._grown_ever += growth
        if self._grown > max(self._limit - self._used, _LEAST_STEP_BYTES):
            with self._freezer:
                self._enforce()
        elif growth and self._free[0] < _RESERVE_BYTES and self._grown_ever > self._own_limit:
            # A deleted file can be held open where we can't see it, but not by a dead process.
            self._grown_ever = 0
            self._stop("the machine's disk is nearly full")

    def _enforce(self) -> None:
        before, self._used, self._grown = self._used, self._measure(), 0
        if self._used <= self._limit:
            return
        cause = f"the sandbox holds more than its limit of {self._limit >> 20} MB"
        if self._limit < self._own_limit:
            cause = "the machine's disk is nearly full, so the sandbox may not grow"
        if self._limit < before < self._used - _LEAST_STEP_BYTES // 2:
            raise SystemExit(cause)
        self._stop(f"{cause}; delete files, since writing more wrecks it")
        self._used, self._free = self._measure(), _free()

    def _measure(self) -> int:
        sizes: dict[tuple[int, int], int] = {}
        speak_at = time.monotonic() + _SILENCE_S
        try:
            for status in _statuses():
                if status.st_ctime_ns >= STARTED_NS:
                    sizes[status.st_dev, status.st_ino] = max(status.st_blocks * 512, _BLOCK_BYTES)
                if time.monotonic() > speak_at:
                    speak_at = time.monotonic() + _SILENCE_S
                    self._speak()
        except OSError as error:
            raise SystemExit(f"the sandbox's files can't be measured: {error.strerror}") from None
        return sum(sizes.values())


def _free() -> tuple[int, int]:
    disk = os.statvfs("/")
    return disk.f_bavail * disk.f_frsize, disk.f_ffree


def _statuses() -> Iterator[os.stat_result]:
    """Yield those of the deleted files that are still open, and of everything with a name."""
    for process in processes.table():
        try:
            held = [os.stat(each.path) for each in os.scandir(f"/proc/{process.pid}/fd")]
        except (FileNotFoundError, PermissionError, ProcessLookupError):
            continue
        yield from (each for each in held if stat.S_ISREG(each.st_mode) and not each.st_nlink)
    pending = [b""]
    while pending:
        path = pending.pop()
        try:
            yield (status := os.lstat(path or b"/"))
            if stat.S_ISDIR(status.st_mode) and path not in NOT_THE_ROOMS:
                pending += [path + b"/" + name for name in os.listdir(path or b"/")]
        except (FileNotFoundError, NotADirectoryError):
            continue
