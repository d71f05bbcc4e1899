"""Reads stored ledgers. Every method blocks."""

from collections.abc import Iterator
from typing import Any

from sqlalchemy import ColumnElement, null, select, text
from sqlmodel import col

from bashpar.rules.ledger import Entry
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database
from bashpar.store.tables.core import MILESTONES, LedgerRow

_PAGE = 200


class LedgerReader:
    def __init__(self, database: Database, blobs: Blobs) -> None:
        self._database, self._blobs = database, blobs

    def entries(self, run: str, start: int = 0, *, payloads: bool = True) -> Iterator[Entry]:
        """Yield the entries from a position on, in flat memory, holding no connection meanwhile."""
        return self._where(run, start, payloads)

    def milestones(self, run: str, start: int = 0, *, payloads: bool = True) -> Iterator[Entry]:
        """Yield only the open, room, verdict and end entries, without passing over the others."""
        return self._where(run, start, payloads, text(MILESTONES))

    def entry(self, run: str, seq: int) -> Entry:
        return next(self._where(run, seq, True, col(LedgerRow.seq) == seq))

    def keyed(self, run: str, key: str) -> list[Entry]:
        """Return the call with this idempotency key, and its answer if it has one."""
        return list(self._where(run, 0, True, col(LedgerRow.idempotency_key) == key))

    def keys(self, run: str) -> dict[int, str]:
        """Map each call that had an idempotency key to it."""
        key = col(LedgerRow.idempotency_key)
        query = select(col(LedgerRow.seq), key).where(
            col(LedgerRow.run) == run, col(LedgerRow.kind) == "call", key.is_not(None)
        )
        with self._database.read() as session:
            return {row[0]: str(row[1]) for row in session.connection().execute(query)}

    def _where(self, run: str, start: int, payloads: bool, *conditions: Any) -> Iterator[Entry]:
        payload: ColumnElement[Any] = col(LedgerRow.payload).label("p") if payloads else null()
        query = select(col(LedgerRow.header), payload).where(col(LedgerRow.run) == run, *conditions)
        query = query.order_by(col(LedgerRow.seq)).limit(_PAGE)
        while True:
            with self._database.read() as session:
                rows = session.connection().execute(query.where(col(LedgerRow.seq) >= start)).all()
            for header, content in rows:
                entry = Entry.stored(header, content)
                if payloads and content is None:
                    entry.payload = self._blobs.get(entry.header.payload_sha256)
                start = entry.header.seq + 1
                yield entry
            if len(rows) < _PAGE:
                return
