"""One run's end of the ledger: its chain, its play clock and what they add up to."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import Any

from bashpar.errors import ConflictError
from bashpar.league.seasons import Season
from bashpar.rules.ledger import GENESIS, Entry, Header, seal
from bashpar.rules.play import Play
from bashpar.store.blobs import Blobs
from bashpar.store.compact import INLINE_BYTES, Bulk, compact, seal_bulk
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.ledger_writer import LedgerWriter
from bashpar.store.retry import retry_in_thread
from bashpar.store.tables.core import RunRow


class RunOverError(ConflictError):
    code = "run_over"

    def __init__(self, status: str) -> None:
        super().__init__(f"the run is over: {status}")


class PlayClock:
    """Seconds of play. It starts stopped."""

    def __init__(self, seconds: Callable[[], float]) -> None:
        self.banked = 0.0
        self._seconds = seconds
        self._since: float | None = None

    def now(self) -> float:
        return self.banked if self._since is None else self.banked + self._seconds() - self._since

    def start(self) -> None:
        self.banked, self._since = self.now(), self._seconds()

    def stop(self) -> None:
        self.banked, self._since = self.now(), None


class Journal:
    def __init__(
        self, writer: LedgerWriter, ledgers: LedgerReader, blobs: Blobs, season: Season, row: RunRow
    ) -> None:
        course = season.course_of(row)
        self.writer, self.ledgers, self.blobs = writer, ledgers, blobs
        self.play = Play(season.manifest.rules, course.room_names)
        self.clock = PlayClock(writer.uptime if course.timing.waits_for_ledger else time.monotonic)
        self.seq, self.head = -1, GENESIS
        self.receipt = self.seq, self.head
        """The last entry that is durable."""
        self.stored_bytes = 0
        self.durable_bytes = 0
        """As many of the stored bytes as the database knows of."""
        self._run_id = row.id
        self.blob_owner = row.id if row.mode == "practice" else None

    def load(self) -> None:
        """Pick up where the stored ledger ends. It blocks."""
        for entry in self.ledgers.entries(self._run_id, payloads=False):
            self._advance(entry)
        self.receipt = self.seq, self.head
        self.stored_bytes = self.durable_bytes = self.ledgers.stored_bytes(self._run_id)
        self.clock.banked = self.play.clock_ms / 1000

    async def record(
        self, kind: str, meta: Mapping[str, Any], data: object, key: str | None = None
    ) -> Entry:
        """Append an entry, and return once it is durable. Raise RunOverError after the end.

        The data may be what `seal_bulk` made of it.
        """
        if bulk := data if isinstance(data, Bulk) else seal_bulk(data):
            inline = False
            self.stored_bytes += sum(map(len, bulk.pieces))
            put = self.blobs.put_while_hashing
            digest = await retry_in_thread(put, bulk.pieces, bulk.digest, self.blob_owner)
        else:
            payload, digest = seal(data)
            inline = len(payload) <= INLINE_BYTES
            kept = compact(payload, data)
            self.stored_bytes += len(kept)
            if not inline:
                await retry_in_thread(self.blobs.put, kept, digest, self.blob_owner)
        if self.play.status != "live":
            raise RunOverError(self.play.status)
        clock_ms = max(self.play.clock_ms, int(self.clock.now() * 1000))
        at_ms = time.time_ns() // 10**6
        header = Header(
            self._run_id, self.seq + 1, self.head, at_ms, clock_ms, kind, dict(meta), digest
        )
        entry = Entry.of(header, kept if inline else None)
        self._advance(entry)
        stored = self.stored_bytes = self.stored_bytes + len(entry.header_bytes)
        await self.writer.append(entry, key, stored)
        self.receipt, self.durable_bytes = (header.seq, entry.hash), stored
        entry.payload = payload if inline else None
        return entry

    async def keep(self, content: bytes) -> str:
        """Store a blob of this run, and return its hash."""
        self.stored_bytes += len(content)
        return await retry_in_thread(self.blobs.put, content, None, self.blob_owner)

    async def read(self, seq: int) -> Entry:
        return await asyncio.to_thread(self.ledgers.entry, self._run_id, seq)

    def room_opened_at(self) -> int:
        """Return the position of the latest `room` entry. It blocks."""
        milestones = self.ledgers.milestones(self._run_id, payloads=False)
        return max(each.header.seq for each in milestones if each.header.kind == "room")

    def _advance(self, entry: Entry) -> None:
        self.play.apply(entry.header)
        self.seq, self.head = entry.header.seq, entry.hash
