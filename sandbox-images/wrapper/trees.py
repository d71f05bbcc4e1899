"""Listing, reading and restoring trees of files, a page at a time, without starting a process.

Paths travel as text, in which a backslash and bytes that aren't UTF-8 are written as `\\xNN`.
"""

from __future__ import annotations

import errno
import os
import stat
import time
from fnmatch import fnmatchcase
from hashlib import sha256

from wrapper.kernel import CLOCK_OF_FILES

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator

    from bashpar.sandbox.frames import Head

NOT_THE_ROOMS = frozenset({b"/proc", b"/sys", b"/dev", b"/.bashpar"})
_KINDS = {stat.S_IFREG: "file", stat.S_IFDIR: "dir", stat.S_IFLNK: "link", stat.S_IFIFO: "fifo"}
_PAGE_BYTES, _PAGE_S = 1 << 19, 0.5
_CHUNK_BYTES = 1 << 20
_READING = os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_NOATIME
_ATTRIBUTE_BYTES = 4096

STARTED_NS = time.clock_gettime_ns(CLOCK_OF_FILES)
"""No process can set a file's ctime, so what has an older one is the image's."""


def as_text(path: bytes) -> str:
    return path.replace(b"\\", b"\\x5c").decode(errors="backslashreplace")


def _bytes(text: str) -> bytes:
    first, *escaped = text.encode().split(b"\\x")
    return first + b"".join(bytes([int(each[:2], 16)]) + each[2:] for each in escaped)


class Baseline:
    """The names in every folder, from which deleted files and moved folders are told."""

    def __init__(self) -> None:
        self.names: dict[bytes, bytes] = {}
        self.paths: dict[tuple[int, int], bytes] = {}

    def note(self) -> Iterator[Head | None]:
        """Add the names that are there now."""
        folders = [b""]
        while folders:
            folder = folders.pop()
            try:
                status, found = os.lstat(folder + b"/"), list(os.scandir(folder + b"/"))
            except OSError:
                continue
            self.paths[status.st_dev, status.st_ino] = folder
            self.names[folder] = b"/".join(self.of(folder) | {each.name for each in found})
            folders += [
                each.path
                for each in found
                if each.is_dir(follow_symlinks=False) and each.path not in NOT_THE_ROOMS
            ]
            yield None

    def of(self, folder: bytes) -> set[bytes]:
        return set(self.names.get(folder, b"").split(b"/")) - {b""}


class Scan:
    """Yields entries, parents first, and None whenever it could pause."""

    def __init__(self, request: Head, baseline: Baseline) -> None:
        self._request, self._baseline = request, baseline
        self._proc = os.stat("/proc").st_dev
        self._inodes: dict[tuple[int, int], int] = {}

    def __iter__(self) -> Iterator[Head | None]:
        # All is counted first, so that a tree past its limit is refused before any of it is read.
        found, size = [], 0
        for root in self._request["roots"]:
            for each in self._walk(root):
                yield None
                if each:
                    found.append(each)
                    size += each[1]
                if size > (limit := self._request["max_bytes"]):
                    raise OSError(f"the files come to more than the limit of {limit >> 20} MB")
                if len(found) > (limit := self._request["max_entries"]):
                    raise OSError(f"there are more than the limit of {limit} files")
        for path, _, exists in found:
            if exists:
                yield from self.describe(path)
            else:
                yield {"path": as_text(path), "kind": "gone"}

    def _walk(self, root: Head) -> Iterator[tuple[bytes, int, bool] | None]:
        top, skipped = _bytes(root["path"]).rstrip(b"/"), root["exclude"]
        pending = [(top, root["whole"])]
        while pending:
            path, whole = pending.pop()
            if path in NOT_THE_ROOMS:
                continue
            try:
                status = os.lstat(path or b"/")
            except (FileNotFoundError, NotADirectoryError):
                continue
            changed = whole or status.st_ctime_ns >= STARTED_NS
            if not changed and not stat.S_ISDIR(status.st_mode):
                continue
            if status.st_dev == self._proc or stat.S_IFMT(status.st_mode) not in _KINDS:
                continue
            if skipped and _matches(path, top, skipped):
                continue
            if changed and path:
                yield path, status.st_size if stat.S_ISREG(status.st_mode) else 0, True
            if not stat.S_ISDIR(status.st_mode):
                continue
            yield None
            names = set(os.listdir(path or b"/"))
            before = self._baseline.of(path) if changed and not root["whole"] else names
            for name in sorted(before - names):
                yield path + b"/" + name, 0, False
            moved = self._baseline.paths.get((status.st_dev, status.st_ino), path) != path
            pending += [
                (path + b"/" + name, whole or (changed and moved) or name not in before)
                for name in sorted(names, reverse=True)
            ]

    def describe(self, path: bytes) -> Iterator[Head | None]:
        status = os.lstat(path)
        kind = _KINDS.get(stat.S_IFMT(status.st_mode), "gone")
        entry: Head = {"path": as_text(path), "kind": kind, "mode": stat.S_IMODE(status.st_mode)}
        entry |= {"uid": status.st_uid, "gid": status.st_gid, "mtime_ns": status.st_mtime_ns}
        if kind == "link":
            entry["target"] = as_text(os.readlink(path))
        elif attributes := _attributes(path):
            entry["xattrs"] = attributes
        if kind == "file":
            digest, size = sha256(), 0
            with open(os.open(path, _READING), "rb", buffering=0) as file:
                while chunk := file.read(min(_CHUNK_BYTES, status.st_size - size)):
                    digest.update(chunk)
                    size += len(chunk)
                    yield None
            entry |= {"size": size, "digest": digest.hexdigest()}
            if status.st_nlink > 1:
                inode = status.st_dev, status.st_ino
                entry["inode"] = self._inodes.setdefault(inode, len(self._inodes) + 1)
        yield entry


def _matches(path: bytes, top: bytes, patterns: list[str]) -> bool:
    """Match as tar's --exclude does: a pattern may begin after any slash."""
    name = "./" + as_text(path[len(top) + 1 :])
    return any(fnmatchcase(name, each) or fnmatchcase(name, f"*/{each}") for each in patterns)


def _attributes(path: bytes) -> dict[str, str]:
    try:
        names = [name for name in os.listxattr(path) if name != "security.selinux"]
        found = {as_text(os.fsencode(name)): os.getxattr(path, name).hex() for name in names}
    except OSError:
        return {}
    if sum(len(name) + len(value) for name, value in found.items()) > 2 * _ATTRIBUTE_BYTES:
        raise OSError(0, f"its extended attributes pass {_ATTRIBUTE_BYTES} bytes", as_text(path))
    return found


class Trees:
    def __init__(self) -> None:
        self._baseline = Baseline()
        self._work: Iterator[Head | None] = iter(())
        self._folders: list[Head] = []
        self._linked: dict[int, bytes] = {}
        self._symlinks: list[bytes] = []

    def track(self, request: Head, body: bytes) -> tuple[Head, bytes]:
        return self.begin(self._baseline.note())

    def scan(self, request: Head, body: bytes) -> tuple[Head, bytes]:
        return self.begin(iter(Scan(request, self._baseline)))

    def begin(self, work: Iterator[Head | None]) -> tuple[Head, bytes]:
        self._work = work
        return self.more({}, b"")

    def more(self, request: Head, _: bytes) -> tuple[Head, bytes]:
        """Work for a moment only, since a wrapper that is silent for long counts as wrecked."""
        entries, size, pause_at = [], 0, time.monotonic() + _PAGE_S
        for entry in self._work:
            if entry:
                entries.append(entry)
                size += len(str(entry))
            if size > _PAGE_BYTES or time.monotonic() > pause_at:
                return {"entries": entries, "more": True}, b""
        return {"entries": entries, "more": False}, b""

    def read(self, request: Head, _: bytes) -> tuple[Head, bytes]:
        pieces = []
        for path, offset, size in request["pieces"]:
            with open(os.open(_bytes(path), _READING), "rb", buffering=0) as file:
                pieces.append(os.pread(file.fileno(), size, offset))
        return {}, b"".join(pieces)

    def restore(self, request: Head, body: bytes) -> tuple[Head, bytes]:
        """Each piece is an entry, with an offset in its file and a count of the body's bytes."""
        start = 0
        for entry, offset, size in request["pieces"]:
            self._place(entry, offset, memoryview(body)[start : start + size])
            start += size
        if request["last"]:
            # Only now, since making a file changes its folder's time and inherits its ACL.
            while self._folders:
                _set_metadata(self._folders.pop())
            self._linked.clear()
        return {}, b""

    def copy(self, request: Head, _: bytes) -> tuple[Head, bytes]:
        """Restore one file from a copy at hand. If that isn't the same, the file must be sent."""
        entry, digest, offset = request["entry"], sha256(), 0
        buffer = memoryview(bytearray(_CHUNK_BYTES))
        with open(os.open(request["source"], _READING), "rb", buffering=0) as file:
            while offset < entry["size"] and (size := file.readinto(buffer)):
                digest.update(buffer[:size])
                self._place(entry, offset, buffer[:size])
                offset += size
        if digest.hexdigest() != entry["digest"]:
            raise OSError("the copy differs")
        return {}, b""

    def cut_links(self, request: Head, _: bytes) -> tuple[Head, bytes]:
        """Remove the restored links that lead into a folder, by whatever way."""
        folder = _bytes(request["folder"]) + b"/"
        ends = {path: os.path.realpath(path) + b"/" for path in self._symlinks}
        for path, end in ends.items():
            # Through the /proc of a process that doesn't exist yet, the way can't be followed.
            leads_there = end.startswith(folder) or (end.startswith(b"/proc/") and folder in end)
            if leads_there and os.path.islink(path):
                os.unlink(path)
        return {}, b""

    def _place(self, entry: Head, offset: int, content: memoryview) -> None:
        path, kind = _bytes(entry["path"]), entry["kind"]
        if kind != "gone" and not offset:
            os.makedirs(os.path.dirname(path), exist_ok=True)
        if kind == "dir":
            if os.path.islink(path) or not os.path.isdir(path):
                _remove(path)
                os.mkdir(path)
            self._folders.append(entry)
            return
        twin = self._linked.setdefault(entry["inode"], path) if "inode" in entry else path
        if not offset:
            _remove(path)
        if kind == "link":
            os.symlink(_bytes(entry["target"]), path)
            self._symlinks.append(path)
        elif kind == "fifo":
            os.mkfifo(path)
        elif twin != path:
            if not offset:
                os.link(twin, path, follow_symlinks=False)
        elif kind == "file":
            flags = os.O_WRONLY | os.O_NOFOLLOW | os.O_NONBLOCK | os.O_CREAT
            with open(os.open(path, flags | (os.O_APPEND if offset else os.O_TRUNC)), "wb") as file:
                file.write(content)
        if kind != "gone" and offset + len(content) == entry.get("size", 0):
            _set_metadata(entry)


def _remove(path: bytes) -> None:
    """What the engine has mounted, such as /etc/hosts or a volume, stays in place."""
    pending = [path]
    while pending:
        try:
            if not stat.S_ISDIR(os.lstat(pending[-1]).st_mode):
                os.unlink(pending[-1])
            elif names := os.listdir(pending[-1]):
                pending += [pending[-1] + b"/" + name for name in names]
                continue
            else:
                os.rmdir(pending[-1])
        except OSError as error:
            is_mount = error.errno == errno.EBUSY and len(pending) == 1
            if not is_mount and error.errno not in (errno.ENOENT, errno.ENOTDIR):
                raise
        pending.pop()


def _set_metadata(entry: Head) -> None:
    path = _bytes(entry["path"])
    if not os.geteuid():
        os.chown(path, entry.get("uid", 0), entry.get("gid", 0), follow_symlinks=False)
    if entry["kind"] != "link":
        os.chmod(path, entry.get("mode", 0))
        for name, value in entry.get("xattrs", {}).items():
            os.setxattr(path, _bytes(name), bytes.fromhex(value))
    os.utime(path, ns=(entry.get("mtime_ns", 0),) * 2, follow_symlinks=False)


TREES = Trees()
STEPS: dict[str, Callable[[Head, bytes], tuple[Head, bytes]]] = {
    name: getattr(TREES, name)
    for name in ("track", "scan", "more", "read", "restore", "copy", "cut_links")
}
