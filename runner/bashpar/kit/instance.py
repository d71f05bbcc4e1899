"""What a generator returns: one room, made from one seed."""

import gzip
import hashlib
import json
import sqlite3
from collections.abc import Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

from bashpar.kit.instruments import Budget
from bashpar.kit.mistakes import require_list


@dataclass(frozen=True)
class Executable:
    text: str


@dataclass(frozen=True)
class Gzipped:
    text: str


@dataclass(frozen=True)
class Database:
    """A SQLite file, given by its content because its bytes differ between SQLite versions."""

    schema: str
    """An SQL script."""
    rows: Mapping[str, Sequence[Sequence[str | int | float | None]]] = field(default_factory=dict)
    """Whole rows for each table, inserted in order."""

    def __post_init__(self) -> None:
        for table, rows in self.rows.items():
            for row in rows:
                require_list(f"each row of the table {table}", row)

    def connect(self) -> sqlite3.Connection:
        """Build the database in memory."""
        connection = sqlite3.connect(":memory:")
        connection.executescript(self.schema)
        for table, rows in self.rows.items():
            if rows:
                marks = ",".join("?" * len(rows[0]))
                connection.executemany(f'INSERT INTO "{table}" VALUES ({marks})', rows)
        connection.commit()
        return connection


File = str | bytes | Executable | Gzipped | Database


@dataclass(frozen=True)
class Rows:
    database: str
    query: str


@dataclass(frozen=True)
class Program:
    """The entrant's program, which runs on each case of the referee's suite in a new container."""

    command: Sequence[str]
    files: Sequence[str]
    """Patterns of the only files that come over from the room."""
    timeout_s: float = 5.0
    """For each case. After one case runs out of time, the rest are not run."""

    def __post_init__(self) -> None:
        require_list("Program.command", self.command)
        require_list("Program.files", self.files)


@dataclass(frozen=True)
class Instance:
    """Paths are relative to the room's folder, /work. In a pattern, `*` also matches `/`."""

    brief: str
    files: Mapping[str, File]
    evidence: Sequence[Sequence[str]]
    """Groups of patterns. The gate opens once a file of every group has been read."""
    answer: Any
    """What the referee needs to know, as plain JSON values. It never enters the room."""
    minimal: int = 1
    """How many goal actions the shortest clear takes."""
    setup: str = ""
    """A bash script that runs once before the agent enters, to start the room's processes."""
    probes: Mapping[str, str] = field(default_factory=dict)
    """Named bash commands that run in the room at each goal action, before the snapshot."""
    work: Sequence[str | Rows] = ()
    """The files (patterns) and rows that, with the probes and the program, tell attempts apart."""
    program: Program | None = None
    budgets: Mapping[str, Budget] = field(default_factory=dict)
    """One for each instrument that the room declares."""

    def __post_init__(self) -> None:
        require_list("Instance.work", self.work)
        require_list("Instance.evidence", self.evidence)
        for group in self.evidence:
            require_list("each group of patterns in Instance.evidence", group)

    def digest(self) -> str:
        """Hash the logical content: the same on any machine for the same seed and dials."""
        text = json.dumps(self, default=_logical, sort_keys=True, allow_nan=False)
        return hashlib.sha256(text.encode()).hexdigest()


def file_bytes(file: File) -> bytes:
    """Return the bytes that are laid into the room."""
    match file:
        case bytes():
            return file
        case str():
            return file.encode()
        case Executable():
            return file.text.encode()
        case Gzipped():
            return gzip.compress(file.text.encode(), compresslevel=1, mtime=0)
        case Database():
            with closing(file.connect()) as connection:
                return connection.serialize()
    raise TypeError(f"a room's file can't be a {type(file).__name__}")


def _logical(value: object) -> object:
    if isinstance(value, bytes):
        return {"sha256": hashlib.sha256(value).hexdigest()}
    if isinstance(value, Instance) and not value.budgets:
        # A room without instruments has the digest that it has under a kit without them.
        return {"Instance": {name: each for name, each in vars(value).items() if name != "budgets"}}
    if isinstance(value, Instance | Budget | Executable | Gzipped | Database | Rows | Program):
        return {type(value).__name__: vars(value)}
    raise TypeError(f"an instance holds only JSON values and kit types, not {type(value).__name__}")
