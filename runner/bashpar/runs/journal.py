"""One run's end of the ledger: its chain, its play clock and what they add up to."""

import asyncio
import time
from collections.abc import Callable, Mapping
from typing import Any

from bashpar.errors import ConflictError
from bashpar.rules.ledger import GENESIS, Entry, Header, seal
from bashpar.rules.play import Play
from bashpar.runs.core import Core
from bashpar.store.compact import compact
from bashpar.store.ledger_reader import stored_bytes
from bashpar.store.retry import retry_in_thread
from bashpar.store.tables.core import RunRow

_INLINE_PAYLOAD_BYTES = 128 << 10


class RunOverError(ConflictError):
    code = "run_over"

    def __init__(self, status: str) -> None:
        super().__init__(f"the run is over: {status}")


class PlayClock:
    """Seconds of play. It starts stopped."""

    def __init__(self, seconds: Callable[[], float]) -> None:
        self.banked = 0.0
        self.seconds = seconds
        """What it runs by. Replace it only before the start."""
        self._since: float | None = None

    def now(self) -> float:
        return self.banked if self._since is None else self.banked + self.seconds() - self._since

    def start(self) -> None:
        self.banked, self._since = self.now(), self.seconds()

    def stop(self) -> None:
        self.banked, self._since = self.now(), None


class Journal:
    def __init__(self, core: Core, row: RunRow, play: Play) -> None:
        self.play = play
        self.clock = PlayClock(core.writer.uptime)
        self.seq, self.head = -1, GENESIS
        self.receipt = self.seq, self.head
        """The last entry that is durable."""
        self.stored_bytes = 0
        self.durable_bytes = 0
        """As many of the stored bytes as the database knows of."""
        self._core, self._run_id = core, row.id
        self._blob_owner = row.id if row.mode == "practice" else None

    def load(self) -> None:
        """Pick up where the stored ledger ends. It blocks."""
        for entry in self._core.ledgers.entries(self._run_id, payloads=False):
            self._advance(entry)
        self.receipt = self.seq, self.head
        with self._core.database.read() as session:
            self.stored_bytes = self.durable_bytes = stored_bytes(session, self._run_id)
        self.clock.banked = self.play.clock_ms / 1000

    async def record(
        self, kind: str, meta: Mapping[str, Any], data: object, key: str | None = None
    ) -> Entry:
        """Append an entry, and return once it is durable. Raise RunOverError after the end."""
        payload, digest = seal(data)
        inline = len(payload) <= _INLINE_PAYLOAD_BYTES
        kept = compact(payload, data)
        self.stored_bytes += len(kept)
        if not inline:
            await retry_in_thread(self._core.blobs.put, kept, digest, self._blob_owner)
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
        await self._core.writer.append(entry, key, stored)
        self.receipt, self.durable_bytes = (header.seq, entry.hash), stored
        entry.payload = payload if inline else None
        return entry

    async def keep(self, content: bytes) -> str:
        """Store a blob of this run, and return its hash."""
        self.stored_bytes += len(content)
        return await retry_in_thread(self._core.blobs.put, content, None, self._blob_owner)

    async def read(self, seq: int) -> Entry:
        return await asyncio.to_thread(self._core.ledgers.entry, self._run_id, seq)

    def _advance(self, entry: Entry) -> None:
        self.play.apply(entry.header)
        self.seq, self.head = entry.header.seq, entry.hash
