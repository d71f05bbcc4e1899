"""Keeps the agent from slipping a probe a file that the referee won't see."""

from __future__ import annotations

import fcntl
import os
import stat
import sys

from wrapper.processes import DisturbedError

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterable

_MODULE_ENDINGS = (".py", ".pyc", ".so")
_READ_FLAGS = os.O_RDONLY | os.O_NOATIME | os.O_NONBLOCK


class ProbedFiles:
    """Watches the room's programs, and those of its files that the probes name.

    A referee that finds one of them intact takes it that the probes met it intact.
    """

    def __init__(self, probes: str = "", paths: Iterable[str] = ()) -> None:
        self._probes, self._own = probes, set(paths)
        self._programs = {path for path in self._own if probes and _is_program(path)}
        named = {path for path in self._own if os.path.basename(path) in probes}
        self._laid = {path: _digest(path) for path in self._programs | named}
        self._import_folders = {"", *map(os.path.dirname, named)}
        self._taken_names: set[str] = set()
        self._marks: dict[str, tuple[int, int] | None] = {}
        self._altered: set[str] = set()
        self._leases: list[int] = []

    def watch(self) -> None:
        """Call before the probes run."""
        self._release()
        self._altered = set()
        self._marks = {part: _mark(part) for path in self._laid for part in _way_to(path)}
        for path in self._laid:
            needs_lease = path in self._programs and not self._is_altered(path)
            if (needs_lease and not self._lease(path)) or self._is_altered(path):
                self._altered.add(path)

    def check(self) -> None:
        """Call after them, with the room stopped, before each try at copying its files."""
        changed = {path for path, mark in self._marks.items() if _mark(path) != mark}
        self._release()
        now_altered = set(filter(self._is_altered, self._laid))
        for path in self._laid:
            way = _way_to(path)
            # A folder changes with each file made in it, but with its parent only if it was moved.
            moved = any(changed.issuperset(way[n : n + 2]) for n in range(len(way) - 2))
            if moved or path in changed or path in now_altered:
                self._altered.add(path)
        if put_back := self._altered - now_altered:
            raise DisturbedError(f"{min(put_back)} was changed, or open to change, under a probe")

    def is_hidden(self, path: str, *, by_python: bool) -> bool:
        """Say whether a probe's program must find no file here, or raise DisturbedError."""
        path = os.path.normpath(os.path.join("/work", path))
        # Whatever HOME says, curl, sqlite3 and others look for settings in the user's own home.
        if path.startswith("/tmp/."):
            return path not in self._probes
        inside = path.removeprefix("/work/")
        if not by_python or inside == path or inside in self._own:
            return False
        if "/__pycache__/" in path:
            return True
        folder, name = os.path.split(inside)
        if name.startswith("__init__."):
            folder, name = os.path.split(folder)
        is_module = path.endswith(_MODULE_ENDINGS) and folder in self._import_folders
        if is_module and self._is_taken(folder, name.partition(".")[0]):
            raise DisturbedError(f"{inside} would stand in for a Python module; rename it")
        return False

    def _release(self) -> None:
        self._marks = {}
        while self._leases:
            os.close(self._leases.pop())

    def _is_taken(self, folder: str, module: str) -> bool:
        if not self._taken_names:
            import site

            # The standard library tries `org`, which is Jython's.
            self._taken_names = {"org", *sys.stdlib_module_names}
            for packages in filter(os.path.isdir, site.getsitepackages()):
                self._taken_names |= {name.partition(".")[0] for name in os.listdir(packages)}
        return module in self._taken_names or os.path.join(folder, f"{module}.py") in self._own

    def _is_altered(self, path: str) -> bool:
        return _digest(path) != self._laid[path]

    def _lease(self, path: str) -> bool:
        """Hold off writers: what is written through a mapping changes no time of the file."""
        try:
            self._leases.append(os.open(path, _READ_FLAGS))
            fcntl.fcntl(self._leases[-1], fcntl.F_SETLEASE, fcntl.F_RDLCK)
        except OSError:
            return False
        return True


def _is_program(path: str) -> bool:
    return path.endswith((".py", ".sh")) or os.access(path, os.X_OK)


def _way_to(path: str) -> list[str]:
    names = path.split("/")
    return [".", *("/".join(names[:depth]) for depth in range(1, len(names) + 1))]


def _mark(path: str) -> tuple[int, int] | None:
    try:
        status = os.lstat(path)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns


def _digest(path: str) -> int | None:
    """Python's own hash is keyed, with a key that the agent can't read."""
    try:
        with open(os.open(path, _READ_FLAGS), "rb") as file:
            status = os.fstat(file.fileno())
            if not stat.S_ISREG(status.st_mode) or status.st_size > 32 << 20:
                return None
            return hash(file.read(status.st_size))
    except OSError:
        return None
