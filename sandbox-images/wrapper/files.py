"""Reading and writing files for the manager."""

from __future__ import annotations

import os
import stat

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bashpar.sandbox.frames import Head

HOME, USER = "/tmp", "agent"
RESERVES_DISK = True
"""Where the kernel refuses that, the C library stands in, and fails on a file with content."""


def read(request: Head, _: bytes) -> tuple[Head, bytes]:
    with open(_open_plain(_expand(request["path"]), os.O_RDONLY), "rb") as file:
        size = os.fstat(file.fileno()).st_size
        content = file.read(min(size, request["cap"]))
    return {"exit_code": 0, "size": size}, content


def write(request: Head, content: bytes) -> tuple[Head, bytes]:
    _write(_expand(request["path"]), content, 0o644)
    return {"exit_code": 0, "size": 0}, b""


def lay(request: Head, body: bytes) -> tuple[Head, bytes]:
    """Create files, folders, links and fifos. Links come last, so no path leads through one."""
    start, links = 0, []
    for node in request["nodes"]:
        path, content = node["path"], body[start : start + node["size"]]
        start += node["size"]
        if node["kind"] == "file":
            _write(path, content, node["mode"])
        elif node["kind"] == "dir":
            _make_folders(path)
        elif node["kind"] == "fifo":
            os.mkfifo(path)
        elif node["kind"] == "link":
            links.append((content, path))
    for target, path in links:
        os.symlink(target, path)
    return {}, b""


def _expand(path: str) -> str:
    first, slash, rest = path.partition("/")
    return HOME + slash + rest if first in ("~", f"~{USER}") else path


def _make_folders(path: str) -> None:
    """As `os.makedirs` does, but that recurses, and a path can be deeper than Python's stack."""
    missing = []
    while path and not os.path.lexists(path):
        missing.append(path)
        path = os.path.dirname(path)
    for folder in reversed(missing):
        if not os.path.isdir(folder):
            os.mkdir(folder)


def _write(path: str, content: bytes, mode: int) -> None:
    _make_folders(os.path.dirname(path))
    with open(_open_plain(path, os.O_WRONLY | os.O_CREAT, mode), "wb") as file:
        if content and RESERVES_DISK:
            # On a full disk this fails while the old content is still whole.
            os.posix_fallocate(file.fileno(), 0, len(content))
        file.write(content)
        file.truncate()


def _open_plain(path: str, flags: int, mode: int = 0) -> int:
    """Open a plain file. Through /proc, a path could name the wrapper's own memory or stdout."""
    fd = os.open(path, flags | os.O_NONBLOCK | os.O_NOCTTY, mode)
    status = os.fstat(fd)
    if not stat.S_ISREG(status.st_mode) or status.st_dev == os.stat("/proc").st_dev:
        os.close(fd)
        raise OSError(0, "Not a plain file; use bash for it", path)
    return fd
