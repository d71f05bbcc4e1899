"""Indexes stored ledgers in the background, a short stretch at a time, each entrant in turn."""

import asyncio
import time
from collections import defaultdict, deque
from collections.abc import Callable
from functools import partial

from sqlmodel import Session

from bashpar.background import BackgroundLoop, logging_failures
from bashpar.errors import UnavailableError
from bashpar.league.run_queries import due_for_indexing
from bashpar.league.seasons import Season
from bashpar.rules.ledger import ChainError
from bashpar.search.text import pieces_of
from bashpar.store.database import Database
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.search import SearchBacklogRow, SearchSegmentRow

SEGMENT_ENTRIES = 128
_SEGMENT_CHARACTERS = 128 << 10
_SHARE_DURING_PLAY = 0.02
"""Of the manager's time. It is what keeps indexing from slowing tool calls."""
_RUNS_A_ROUND = 20
_STEPS_A_ROUND = 200
_TICK_S = 2
_MATCHES_ANYTHING = b"\xff"


def add_to_backlog(session: Session, _: Season, run: RunRow) -> None:
    session.add(SearchBacklogRow(run=run.id))


class Indexer(BackgroundLoop):
    """Several managers may index at once: only the first to finish a stretch stores it."""

    def __init__(
        self, database: Database, ledgers: LedgerReader, in_play: Callable[[], bool]
    ) -> None:
        self._database, self._ledgers, self._in_play = database, ledgers, in_play

    async def _loop(self) -> None:
        while True:
            await asyncio.sleep(_TICK_S)
            with logging_failures("indexing runs for search"):
                while await self._round():
                    pass

    async def _round(self) -> bool:
        """Return whether anything was due."""
        queues: dict[str, deque[tuple[str, bool]]] = defaultdict(deque)
        began = time.monotonic()
        due = partial(self._database.query, due_for_indexing, SEGMENT_ENTRIES, _RUNS_A_ROUND)
        for entrant, run, live in await asyncio.to_thread(due):
            queues[entrant].append((run, live))
        await self._rest(began)
        for _ in range(_STEPS_A_ROUND):
            for queue in filter(None, queues.values()):
                began = time.monotonic()
                if not await asyncio.to_thread(self.index_stretch, *queue[0]):
                    queue.popleft()
                await self._rest(began)
        return bool(queues)

    async def _rest(self, began: float) -> None:
        until = began + (time.monotonic() - began) / _SHARE_DURING_PLAY
        while self._in_play() and (left := until - time.monotonic()) > 0:
            await asyncio.sleep(min(left, _TICK_S))

    def index_stretch(self, run: str, live: bool) -> bool:
        """Index a run's next stretch, and return whether another may be due."""
        backlog = self._database.get(SearchBacklogRow, run)
        if backlog is None:
            return False
        start = backlog.start
        stop, bits, is_last = self._read(run, start)
        if live and is_last:
            return False
        with self._database.write() as session:
            backlog = session.get(SearchBacklogRow, run)
            if backlog is None or backlog.start != start:
                return False
            if stop > start:
                session.add(SearchSegmentRow(run=run, start=start, stop=stop, bloom_filter=bits))
            if is_last:
                session.delete(backlog)
            else:
                backlog.start = stop
        return not is_last

    def _read(self, run: str, start: int) -> tuple[int, bytes, bool]:
        """Return where the stretch stops, its filter, and whether the ledger stops there too."""
        # NumPy is slow to import, and most commands that start a manager never index.
        from bashpar.search.bloom import FilterBuilder

        builder, characters = FilterBuilder(), 0
        entries = self._ledgers.between(run, start, start + SEGMENT_ENTRIES, payloads=True)
        for entry in entries:
            try:
                for piece in pieces_of(self._ledgers.with_payload(entry)):
                    builder.add(piece.casefold())
                    characters += len(piece)
            except (UnavailableError, ChainError):
                # A blob that is lost, perhaps only for now, mustn't hold up every other run.
                return entry.header.seq + 1, _MATCHES_ANYTHING, False
            if characters >= _SEGMENT_CHARACTERS:
                return entry.header.seq + 1, builder.finish(), False
        return start + len(entries), builder.finish(), len(entries) < SEGMENT_ENTRIES
