"""The evidence trail, and the snapshot of files and processes."""

from __future__ import annotations

import os
import stat

from bashpar.sandbox import frames
from wrapper import processes
from wrapper.jobs import Jobs
from wrapper.probed_files import ProbedFiles

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from bashpar.sandbox.frames import Head

# Older than any file's mtime, so that even a relatime mount records the next read.
_UNREAD_NS = 10**9
_KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "dir", stat.S_IFLNK: "link"}
_KINDS |= {stat.S_IFIFO: "fifo", stat.S_IFSOCK: "socket"}
_ARGV_BYTES = 4096
_TRIES = 3
_LONGEST_ESCAPE = len(r"\u0001")


class Snapshots:
    def __init__(self, jobs: Jobs, freezer: processes.Freezer) -> None:
        self._jobs, self._freezer = jobs, freezer
        # Descriptors follow a file that is later moved, replaced or deleted.
        self._unread: dict[str, int] = {}
        self._read: list[str] = []
        self.probed = ProbedFiles()

    def arm(self, request: Head, _: bytes) -> tuple[Head, bytes]:
        """Watch every file alike: watching only the evidence would point at it."""
        for path, status in _walk():
            if status and stat.S_ISREG(status.st_mode):
                self._unread[path] = os.open(path, os.O_PATH)
        self._backdate()
        self.probed = ProbedFiles(request["probes"], self._unread)
        self._jobs.original = {
            each.birth for each in processes.table() if each.pid not in self._jobs.spares
        }
        return {}, b""

    def disarm(self, request: Head, _: bytes) -> tuple[Head, bytes]:
        """Forget the trail, and which processes were the room's own."""
        while self._unread:
            os.close(self._unread.popitem()[1])
        self._read.clear()
        self.probed = ProbedFiles()
        self._jobs.original = set()
        return {}, b""

    def note_trail(self, request: Head, _: bytes) -> tuple[Head, bytes]:
        for path, fd in list(self._unread.items()):
            if os.fstat(fd).st_atime_ns != _UNREAD_NS:
                self._read.append(path)
                os.close(self._unread.pop(path))
        self.probed.watch()
        return {}, b""

    def take(self, request: Head, _: bytes) -> tuple[Head, bytes]:
        """The manager notes the trail before it runs the probes, whose reads are then undone."""
        with self._freezer:
            try:
                self.probed.check()
            finally:
                self._backdate()
            nodes, contents, table = self._copy(request, self._jobs.retire_spares())
        head = {"nodes": nodes, "processes": table, "probes": request["probes"]}
        head["trail"] = sorted(self._read)
        packed = frames.pack(head, *contents)
        if len(packed) > request["max_bytes"]:
            raise _too_large(request["max_bytes"])
        return {}, packed

    def list_work(self, request: Head, body: bytes) -> tuple[Head, bytes]:
        """Hash a room that is too large for one message, a page at a time. It is stopped already.

        The agent can write a file between two pages, so the probed ones are checked before each.
        """
        from wrapper.trees import TREES

        self.probed.check()
        if request["step"] == "more":
            return TREES.more(request, body)
        return TREES.begin(self._list_still(request))

    def _list_still(self, request: Head) -> Iterator[Head | None]:
        for tries_left in reversed(range(request["tries"])):
            stillness = processes.Stillness(ignored=self._jobs.retire_spares())
            entries = []
            for entry in _list_files(request):
                entries += [entry] if entry else []
                yield None
            try:
                stillness.check()
                break
            except processes.DisturbedError:
                if not tries_left:
                    raise
        yield from entries

    def _copy(self, request: Head, spares: set[int]) -> tuple[list[Head], list[bytes], list[Head]]:
        # A process that is slow to stop looks like one that woke, so it gets more chances.
        for tries_left in reversed(range(_TRIES)):
            stillness = processes.Stillness(ignored=spares)
            limits = request["max_bytes"], request["max_files"]
            nodes, contents = _copy_files(*limits) if request.get("files", True) else ([], [])
            table = list(self._processes(spares))
            try:
                stillness.check()
                break
            except processes.DisturbedError:
                if not tries_left:
                    raise
                del contents
        return nodes, contents, table

    def _backdate(self) -> None:
        for fd in self._unread.values():
            status = os.fstat(fd)
            if status.st_atime_ns != _UNREAD_NS:
                os.utime(f"/proc/self/fd/{fd}", ns=(_UNREAD_NS, status.st_mtime_ns))

    def _processes(self, spares: set[int]) -> Iterator[Head]:
        for each in processes.table():
            if each.pid in spares:
                continue
            try:
                with open(f"/proc/{each.pid}/cmdline", "rb") as file:
                    argv = file.read(_ARGV_BYTES).decode(errors="replace").rstrip("\0")
            except OSError:
                continue
            awake = "stopped" if each.pid in self._freezer.stopped_before else "running"
            yield {
                "pid": each.pid,
                "parent": each.parent,
                "state": "zombie" if each.state == "Z" else awake,
                "argv": argv.split("\0") if argv else [],
                "original": each.birth in self._jobs.original,
            }


def _walk() -> Iterator[tuple[str, os.stat_result | None]]:
    """Yield everything under the working directory, with None for what can't be looked at."""
    folders = [""]
    while folders:
        folder = folders.pop()
        for name in sorted(os.listdir(folder[:-1] or ".")):
            path = folder + name
            try:
                status = os.lstat(path)
            except OSError:
                yield path, None
                continue
            if stat.S_ISDIR(status.st_mode):
                if not os.access(path, os.R_OK | os.X_OK):
                    yield path, None
                    continue
                folders.append(path + "/")
            yield path, status


def _copy_files(max_bytes: int, max_files: int) -> tuple[list[Head], list[bytes]]:
    nodes: list[Head] = []
    contents, total = [], 0
    for path, status in _walk():
        kind, mode, content = "unreadable", 0, b""
        is_plain = path.isascii() and path.isprintable()
        total += len(path) if is_plain else _LONGEST_ESCAPE * len(os.fsencode(path))
        if status and stat.S_ISREG(status.st_mode):
            total += status.st_size
        if total > max_bytes:
            raise _too_large(max_bytes)
        if status:
            kind = _KINDS.get(stat.S_IFMT(status.st_mode), "other")
            mode = stat.S_IMODE(status.st_mode)
            try:
                content = _content(path, kind, status.st_size)
            except OSError:
                kind = "unreadable"
        if len(nodes) == max_files:
            raise OSError(f"/work holds more than the limit of {max_files} files")
        # Names that aren't UTF-8 are kept as escapes, so that any JSON reader takes the snapshot.
        name = os.fsencode(path).decode(errors="backslashreplace")
        nodes.append({"path": name, "kind": kind, "mode": mode, "size": len(content)})
        contents.append(content)
        total += len(content) if kind == "link" else 0
    return nodes, contents


def _list_files(request: Head) -> Iterator[Head | None]:
    from wrapper import trees

    found, total = [], 0
    for path, status in _walk():
        found.append((b"/work/" + os.fsencode(path), status))
        total += len(path) + (status.st_size if status and stat.S_ISREG(status.st_mode) else 0)
        if total > request["max_bytes"]:
            raise _too_large(request["max_bytes"])
        if len(found) > request["max_entries"]:
            raise OSError(f"/work holds more than the limit of {request['max_entries']} files")
        yield None
    scan = trees.Scan(request, trees.Baseline())
    for full, status in found:
        kind = _KINDS.get(stat.S_IFMT(status.st_mode), "other") if status else "unreadable"
        if kind in ("file", "dir", "link", "fifo"):
            try:
                yield from scan.describe(full)
                continue
            except OSError:
                kind = "unreadable"
        mode = stat.S_IMODE(status.st_mode) if status else 0
        yield {"path": trees.as_text(full), "kind": kind, "mode": mode}


def _content(path: str, kind: str, size: int) -> bytes:
    if kind == "link":
        return os.readlink(os.fsencode(path))
    if kind != "file":
        return b""
    flags = os.O_RDONLY | os.O_NOATIME | os.O_NOFOLLOW | os.O_NONBLOCK
    with open(os.open(path, flags), "rb") as file:
        return file.read(size)


def _too_large(max_bytes: int) -> OSError:
    return OSError(f"/work holds more than the limit of {max_bytes >> 20} MB")
