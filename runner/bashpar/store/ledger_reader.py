"""Reads stored ledgers. Every method blocks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from sqlalchemy import Select, null, select, text
from sqlmodel import Session, col

from bashpar.rules.ledger import Entry
from bashpar.store.blobs import Blobs
from bashpar.store.compact import expand
from bashpar.store.database import Database
from bashpar.store.tables.core import MILESTONES, LedgerRow

_PAGE = 200
_STRETCH = text(
    "SELECT seq, kind, header, payload FROM ledger "
    "WHERE run = :run AND seq >= :start AND seq < :stop ORDER BY seq"
)


class StoredEntry(NamedTuple):
    """A row as it is kept, which is quicker to look through than to decode."""

    seq: int
    kind: str
    header: bytes
    payload: bytes | None

    def decoded(self) -> Entry:
        return Entry.stored(self.header, self.payload and expand(self.payload))


class LedgerReader:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database, self._blobs = database, blobs

    def entries(self, run: str, start: int = 0, *, payloads: bool = True) -> Iterator[Entry]:
        """Yield the entries from a position on, in flat memory, holding no connection meanwhile."""
        return self._where(run, start, payloads)

    def milestones(self, run: str, start: int = 0, *, payloads: bool = True) -> Iterator[Entry]:
        """Yield only the open, room, verdict and end entries, without passing over the others."""
        # Asked for whole rows, newer versions of SQLite prefer the primary key to the small index.
        seq = col(LedgerRow.seq)
        query = select(seq).where(col(LedgerRow.run) == run, seq >= start, text(MILESTONES))
        with self._database.read() as session:
            positions = session.scalars(query.order_by(seq)).all()
        for first in range(0, len(positions), _PAGE):
            rows = _select(run, payloads).where(seq.in_(positions[first : first + _PAGE]))
            yield from self._read_out(self._fetch(rows.order_by(seq)), payloads)

    def of_kind(self, run: str, kind: str) -> Iterator[Entry]:
        return self._where(run, 0, True, col(LedgerRow.kind) == kind)

    def entry(self, run: str, seq: int) -> Entry:
        return next(self._where(run, seq, True, col(LedgerRow.seq) == seq))

    def between(self, run: str, start: int, stop: int, *, payloads: bool) -> list[Entry]:
        """Return a stretch in one query. A payload that is large, and so a blob, is left unread."""
        query = _select(run, payloads).where(col(LedgerRow.seq).between(start, stop - 1))
        return self._fetch(query.order_by(col(LedgerRow.seq)))

    def stored_between(self, run: str, start: int, stop: int) -> list[StoredEntry]:
        with self._database.read() as session:
            rows = session.connection().execute(
                _STRETCH, {"run": run, "start": start, "stop": stop}
            )
            return list(map(StoredEntry._make, rows.all()))

    def with_payload(self, entry: Entry) -> Entry:
        if entry.payload is not None:
            return entry
        # Work on a copy, so that a page of rows doesn't keep every loaded blob in memory.
        header = entry.header
        return replace(entry, payload=self._blobs.get(header.payload_sha256, header.run))

    def spread(self, run: str, kind: str, most: int) -> list[Entry]:
        """Return the first and last entry of a kind, and others evenly between, `most` at most.

        It hops along the ledger without reading what it passes over. Blobs are left unread.
        """
        seq = col(LedgerRow.seq)
        alike = select(seq).where(col(LedgerRow.run) == run, col(LedgerRow.kind) == kind).limit(1)
        with self._database.read() as session:
            last = session.scalar(alike.order_by(seq.desc()))
            if last is None:
                return []
            hops = select(alike.order_by(seq).scalar_subquery().label("seq")).cte(recursive=True)
            following = alike.where(seq > hops.c.seq + last // (most - 1)).order_by(seq)
            hops = hops.union_all(select(following.scalar_subquery()).where(hops.c.seq < last))
            picked = {last, *session.scalars(select(hops.c.seq).where(hops.c.seq < last))}
        return self._fetch(_select(run, True).where(seq.in_(picked)).order_by(seq))

    def last(self, run: str) -> Entry | None:
        """Return the newest entry, without its payload."""
        newest = _select(run, False).order_by(col(LedgerRow.seq).desc()).limit(1)
        return next(iter(self._fetch(newest)), None)

    def keyed(self, run: str, key: str) -> list[Entry]:
        """Return the call with this idempotency key, and its answer if it has one."""
        return list(self._where(run, 0, True, col(LedgerRow.idempotency_key) == key))

    def stored_bytes(self, run: str) -> int:
        return self._database.query(stored_bytes, run)

    def keys(self, run: str) -> dict[int, str]:
        """Map each call that had an idempotency key to it."""
        key = col(LedgerRow.idempotency_key)
        query = select(col(LedgerRow.seq), key).where(
            col(LedgerRow.run) == run, col(LedgerRow.kind) == "call", key.is_not(None)
        )
        with self._database.read() as session:
            return {row[0]: str(row[1]) for row in session.connection().execute(query)}

    def _where(self, run: str, start: int, payloads: bool, *conditions: Any) -> Iterator[Entry]:
        query = _select(run, payloads).where(*conditions).order_by(col(LedgerRow.seq)).limit(_PAGE)
        while True:
            page = self._fetch(query.where(col(LedgerRow.seq) >= start))
            yield from self._read_out(page, payloads)
            if len(page) < _PAGE:
                return
            start = page[-1].header.seq + 1

    def _read_out(self, page: list[Entry], payloads: bool) -> Iterator[Entry]:
        return map(self.with_payload, page) if payloads else iter(page)

    def _fetch(self, query: Select[Any, Any]) -> list[Entry]:
        with self._database.read() as session:
            rows = session.connection().execute(query).all()
        return [Entry.stored(header, payload and expand(payload)) for header, payload in rows]


def stored_bytes(session: Session, run: str) -> int:
    """Return the size of a run's entries and blobs, as of its newest entry."""
    counts = select(col(LedgerRow.stored_bytes)).where(col(LedgerRow.run) == run)
    return session.scalar(counts.order_by(col(LedgerRow.seq).desc()).limit(1)) or 0


def _select(run: str, payloads: bool) -> Select[Any, Any]:
    payload = col(LedgerRow.payload) if payloads else null()
    return select(col(LedgerRow.header), payload).where(col(LedgerRow.run) == run)
