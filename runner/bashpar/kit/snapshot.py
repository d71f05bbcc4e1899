"""A room's state at one goal action. The entrant made it, so nothing in it is trusted."""

import fnmatch
import hashlib
import os
import socket
import sqlite3
import tempfile
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

from bashpar.kit.mistakes import require_list
from bashpar.kit.packing import split, unpack

# Counted in SQLite's own steps, not seconds, so that a slow machine gives the same verdict.
_QUERY_STEPS = 50_000_000
_VALUE_BYTES = 100_000
_PIECE_BYTES = 1 << 20
FILES_SOCKET = "/tmp/files.socket"
"""Given the hash of a file of a large snapshot, it answers with the file."""


class UnreadableError(Exception):
    """The state is missing or malformed. Left uncaught, it fails the attempt with its message."""


@dataclass(frozen=True)
class Node:
    kind: str
    """One of file, dir, link, fifo, socket, other and unreadable."""
    mode: int
    content: bytes
    """A file's bytes or a link's target."""

    @property
    def size(self) -> int:
        return len(self.content)

    def pieces(self) -> Iterator[bytes]:
        """Yield the content, which may be too large to hold."""
        yield self.content


def _fetch(digest: str) -> Iterator[bytes]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.connect(FILES_SOCKET)
        connection.sendall(digest.encode())
        yield from iter(lambda: connection.recv(_PIECE_BYTES), b"")


class StoredFile(Node):
    """A file of a large snapshot. Its content is fetched each time that it is read."""

    digest: str
    _size: int
    _read: Callable[[str], Iterator[bytes]]

    def __init__(
        self, mode: int, size: int, digest: str, read: Callable[[str], Iterator[bytes]]
    ) -> None:
        vars(self).update(kind="file", mode=mode, digest=digest, _size=size, _read=read)

    @property
    def content(self) -> bytes:
        return b"".join(self.pieces())

    @property
    def size(self) -> int:
        return self._size

    def pieces(self) -> Iterator[bytes]:
        size = 0
        for piece in self._read(self.digest) if self._size else ():
            size += len(piece)
            yield piece
        if size != self._size:
            raise OSError(f"only {size} of a file's {self._size} bytes arrived")

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Node) or (other.kind, other.mode) != (self.kind, self.mode):
            return False
        if isinstance(other, StoredFile):
            return other.digest == self.digest
        return hashlib.sha256(other.content).hexdigest() == self.digest

    def __hash__(self) -> int:
        return hash((self.kind, self.mode, self.content))


@dataclass(frozen=True)
class Process:
    pid: int
    parent: int
    state: str
    """One of running, stopped and zombie."""
    argv: Sequence[str]
    original: bool
    """This very process has lived since before the agent entered."""


@dataclass(frozen=True)
class Probe:
    exit_code: int | None
    """None when it ran out of time."""
    output: str


@dataclass(frozen=True)
class Snapshot:
    nodes: Mapping[str, Node]
    processes: Sequence[Process]
    probes: Mapping[str, Probe]
    trail: Sequence[str]
    """The room's original files that have been read."""

    @classmethod
    def parse(cls, packed: bytes, read: Callable[[str], Iterator[bytes]] = _fetch) -> "Snapshot":
        def node_of(listed: Mapping[str, Any]) -> Node:
            if "digest" in listed:
                return StoredFile(int(listed["mode"]), listed["size"], listed["digest"], read)
            return Node(str(listed["kind"]), int(listed["mode"]), next(contents))

        try:
            head, body = unpack(packed)
            sizes = [node["size"] for node in head["nodes"] if "digest" not in node]
            contents = iter(split(body, sizes))
            return cls(
                nodes={str(node["path"]): node_of(node) for node in head["nodes"]},
                processes=[Process(**process) for process in head["processes"]],
                probes={name: Probe(**probe) for name, probe in head["probes"].items()},
                trail=[str(path) for path in head["trail"]],
            )
        except (AttributeError, KeyError, RecursionError, TypeError, ValueError) as error:
            raise UnreadableError("The snapshot is malformed.") from error

    def matching(self, patterns: Sequence[str]) -> list[str]:
        """Return the paths of the plain files that match any pattern, sorted."""
        files = (path for path, node in self.nodes.items() if node.kind == "file")
        return matching(files, patterns)

    def read(self, path: str) -> bytes:
        return self._file(path).content

    def _file(self, path: str) -> Node:
        node = self.nodes.get(path)
        if node is None:
            raise UnreadableError(f"{path} is missing.")
        if node.kind != "file":
            raise UnreadableError(f"{path} must be a plain, readable file; it is: {node.kind}.")
        return node

    def text(self, path: str) -> str:
        try:
            return self.read(path).decode()
        except UnicodeDecodeError:
            raise UnreadableError(f"{path} is not UTF-8 text.") from None

    @contextmanager
    def database(self, path: str) -> Iterator[sqlite3.Connection]:
        """Open a scratch copy of a SQLite file, with what its WAL or journal holds."""
        with tempfile.TemporaryDirectory() as folder:
            copy = os.path.join(folder, "copy")
            for suffix in ("", "-wal", "-journal"):
                if not suffix or path + suffix in self.nodes:
                    with open(copy + suffix, "wb") as file:
                        file.writelines(self._file(path + suffix).pieces())
            try:
                with closing(sqlite3.connect(copy)) as connection:
                    connection.set_progress_handler(lambda: 1, _QUERY_STEPS)
                    # A generated column can make a tiny file yield values that fill the memory.
                    connection.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, _VALUE_BYTES)
                    connection.execute("PRAGMA trusted_schema = OFF")
                    yield connection
            except sqlite3.Error as error:
                raise UnreadableError(f"{path} can't be queried: {error}.") from None

    def rows(self, path: str, query: str) -> list[tuple[Any, ...]]:
        with self.database(path) as connection:
            return connection.execute(query).fetchall()


def matching(paths: Iterable[str], patterns: Sequence[str]) -> list[str]:
    require_list("the patterns to match", patterns)
    return sorted(
        path for path in paths if any(fnmatch.fnmatchcase(path, pattern) for pattern in patterns)
    )
