"""What a hosted agent printed. The end of it is kept."""

import asyncio
import codecs

from sqlmodel import col, delete, func, select

from bashpar.agents.hosted.shapes import LogPage
from bashpar.store.database import Database
from bashpar.store.retry import retry_in_thread
from bashpar.store.tables.agents import AgentLogRow

KEPT_BYTES = 2 << 20
_BYTES_PER_S = 4 << 20
_SAVE_EVERY_S = 1.0


def read_log(database: Database, run_id: str, offset: int = 0) -> LogPage:
    """It blocks."""
    query = select(AgentLogRow).where(AgentLogRow.run == run_id, AgentLogRow.until > offset)
    rows = database.all(query.order_by(col(AgentLogRow.until)))
    if not rows:
        return LogPage("", 0, offset)
    end = rows[-1].until
    kept = b"".join(row.chunk for row in rows)[-min(KEPT_BYTES, end - offset) :]
    # A character that is cut in two waits for the next read.
    text, used = codecs.utf_8_decode(kept, "replace", False)
    start = end - len(kept)
    return LogPage(text, start - offset, start + used)


class LogWriter:
    def __init__(self, database: Database, run_id: str) -> None:
        self._database, self._run_id = database, run_id
        self._unsaved = bytearray()
        self._dropped = 0
        self._pace, self._saving = asyncio.Lock(), asyncio.Lock()

    async def add(self, chunk: bytes) -> None:
        """An agent that floods its output is slowed down, so that other runs aren't."""
        self._keep(chunk)
        async with self._pace:
            await asyncio.sleep(max(len(chunk) / _BYTES_PER_S, 0.002))

    def remark(self, text: str) -> None:
        self._keep(f"\n[bashpar] {text}\n".encode())

    async def keep_saving(self) -> None:
        while True:
            await asyncio.sleep(_SAVE_EVERY_S)
            await asyncio.shield(self.save())

    async def save(self) -> None:
        async with self._saving:
            chunk, dropped = bytes(self._unsaved), self._dropped
            self._unsaved, self._dropped = bytearray(), 0
            if chunk:
                await retry_in_thread(self._append, chunk, dropped)

    def _keep(self, chunk: bytes) -> None:
        self._unsaved += chunk
        self._dropped += max(0, len(self._unsaved) - KEPT_BYTES)
        del self._unsaved[:-KEPT_BYTES]

    def _append(self, chunk: bytes, dropped: int) -> None:
        own = col(AgentLogRow.run) == self._run_id
        with self._database.write() as session:
            end = session.exec(select(func.max(AgentLogRow.until)).where(own)).one() or 0
            end += dropped + len(chunk)
            session.exec(delete(AgentLogRow).where(own, col(AgentLogRow.until) <= end - KEPT_BYTES))
            session.add(AgentLogRow(run=self._run_id, until=end, chunk=chunk))
