"""Makes entries durable, committing those of concurrent runs together."""

import asyncio
import sqlite3
import time
from itertools import groupby

import msgspec
from sqlalchemy import exc, insert
from sqlmodel import col, select

from bashpar.errors import UnavailableError
from bashpar.rules.ledger import Entry
from bashpar.store.database import Database
from bashpar.store.retry import retry_in_thread
from bashpar.store.tables.core import LedgerRow

_COLUMNS = ("run", "seq", "kind", "idempotency_key", "header", "payload", "stored_bytes")
_INSERT = f"INSERT INTO ledger ({', '.join(_COLUMNS)}) VALUES "
_ROW = "(?, ?, ?, ?, ?, ?, ?)"
_LONGEST_STALL_S = 0.025


class FencedError(UnavailableError):
    """Another manager has written to this run's ledger, so the run is no longer ours."""

    def __init__(self) -> None:
        super().__init__("the run is moving to another manager; try again")


class _Queued(msgspec.Struct):
    row: tuple[str, int, str, str | None, bytes, bytes | None, int]
    durable: asyncio.Future[None]


class LedgerWriter:
    def __init__(self, database: Database) -> None:
        self._outages: tuple[float, float | None] = 0, None
        """The seconds of those that are over, and the start of the present one."""
        self._database = database
        self._loop = asyncio.get_running_loop()
        self._queue: list[_Queued] = []
        self._busy = False
        self._last_run = ""
        self._slow_commit: asyncio.Task[None] | None = None
        # A synced SQLite commit takes less time than a hop to a thread, so it runs on the loop.
        self._direct: sqlite3.Connection | None = None
        if database.is_sqlite:
            self._direct = sqlite3.connect(
                str(database.engine.url.database), timeout=0, isolation_level=None
            )
            self._direct.execute("PRAGMA synchronous = FULL")

    @property
    def failing(self) -> bool:
        """The database is refusing writes, and queued entries are waiting for it."""
        return self._outages[1] is not None

    def uptime(self) -> float:
        """Return the seconds of a clock that stands still while the writer is failing."""
        lost_s, failing_since = self._outages
        return (failing_since or time.monotonic()) - lost_s

    def append(
        self, entry: Entry, idempotency_key: str | None, stored_bytes: int = 0
    ) -> asyncio.Future[None]:
        """Queue an entry behind all earlier ones. The future may raise FencedError."""
        header = entry.header
        row = header.run, header.seq, header.kind, idempotency_key
        stored = entry.header_bytes, entry.payload, stored_bytes
        queued = _Queued((*row, *stored), self._loop.create_future())
        self._queue.append(queued)
        alone, self._last_run = self._last_run == header.run, header.run
        if not self._busy:
            self._busy = True
            # A turn of the loop lets other runs join the commit, and is wasted if none is calling.
            if alone:
                self._flush()
            else:
                self._loop.call_soon(self._flush)
        return queued.durable

    def close(self) -> None:
        if self._slow_commit:
            self._slow_commit.cancel()
        if self._direct:
            self._direct.close()

    def _flush(self) -> None:
        batch, self._queue = self._queue, []
        if self._commit_directly(batch):
            self._busy = False
            _settle(batch, set())
        else:
            self._slow_commit = self._loop.create_task(self._commit_in_thread(batch))

    def _commit_directly(self, batch: list[_Queued]) -> bool:
        # While the loop waits, the writer ahead of it has the interpreter to itself.
        if self._direct is None or not self._database.writing.acquire(timeout=_LONGEST_STALL_S):
            return False
        try:
            # A single statement is atomic, so it needs no explicit transaction.
            values = [value for queued in batch for value in queued.row]
            self._direct.execute(_INSERT + ", ".join([_ROW] * len(batch)), values)
        except sqlite3.Error:
            return False
        finally:
            self._database.writing.release()
        return True

    async def _commit_in_thread(self, batch: list[_Queued]) -> None:
        fenced = await retry_in_thread(self._commit, batch)
        # Later entries of a fenced run would extend a chain that they don't belong to.
        batch += [queued for queued in self._queue if queued.row[0] in fenced]
        self._queue = [queued for queued in self._queue if queued.row[0] not in fenced]
        _settle(batch, fenced)
        self._busy = bool(self._queue)
        if self._busy:
            self._loop.call_soon(self._flush)

    def _commit(self, batch: list[_Queued]) -> set[str]:
        """Return the runs that another manager has written to."""
        lost_s, failing_since = self._outages
        try:
            if self._insert(batch):
                fenced = set()
            else:
                by_run = groupby(sorted(batch, key=lambda each: each.row[:2]), lambda q: q.row[0])
                fenced = {run for run, entries in by_run if not self._own(list(entries))}
        except UnavailableError:
            self._outages = lost_s, failing_since or time.monotonic()
            raise
        if failing_since:
            self._outages = lost_s + time.monotonic() - failing_since, None
        return fenced

    def _insert(self, batch: list[_Queued]) -> bool:
        rows = [dict(zip(_COLUMNS, queued.row, strict=True)) for queued in batch]
        try:
            with self._database.read() as session:
                session.connection().execute(insert(LedgerRow), rows)
                session.commit()
        except exc.IntegrityError:
            return False
        return True

    def _own(self, entries: list[_Queued]) -> bool:
        """Store one run's entries. They may be there already, if a commit's answer was lost."""
        if self._insert(entries):
            return True
        run, seq, _, _, header, _, _ = entries[-1].row
        query = select(LedgerRow.header).where(col(LedgerRow.run) == run, col(LedgerRow.seq) == seq)
        with self._database.read() as session:
            return session.exec(query).first() == header


def _settle(batch: list[_Queued], fenced: set[str]) -> None:
    for queued in batch:
        if queued.durable.done():
            continue
        if queued.row[0] in fenced:
            queued.durable.set_exception(FencedError())
        else:
            queued.durable.set_result(None)
