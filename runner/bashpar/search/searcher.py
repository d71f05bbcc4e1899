"""Answers a search from the index and the ledgers. It blocks."""

import re
import threading
import time
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, cast

from bashpar.errors import ForbiddenError, InvalidError, NotFoundError, UnavailableError
from bashpar.league.run_queries import (
    RunFilter,
    RunQueries,
    RunScope,
    search_backlog,
    segments_after,
)
from bashpar.rules.access import Viewer, may_see
from bashpar.rules.ledger import Entry
from bashpar.search.indexer import SEGMENT_ENTRIES
from bashpar.search.text import MOST_CHARACTERS, excerpt_of, may_hold, pieces_of, plain_part
from bashpar.store.database import Database
from bashpar.store.ledger_reader import LedgerReader, StoredEntry
from bashpar.store.tables.core import RunRow
from bashpar.wire import Match, SearchPage

if TYPE_CHECKING:
    from bashpar.search.bloom import FilterSet

PAGE_CHARACTERS = 32 << 20
"""A page ends once it has read this much, so that no search holds a thread for long."""
_ENTRY_CHARACTERS = 1000
"""Reading an entry takes about as long as searching this much text."""
_QUERY_CHARACTERS = 10 * _ENTRY_CHARACTERS
_LEDGER_END = 2**31 - 1
_CURSOR = re.compile(r"(-?[0-9.e+]{1,30})_([0-9a-f]{1,32})_([0-9]{1,9})")


class _Stretch(NamedTuple):
    """They sort in the order of results: the newest run first, and each from its beginning."""

    age: float
    run: str
    start: int
    stop: int


class Searcher:
    def __init__(
        self, home: Path, database: Database, ledgers: LedgerReader, queries: RunQueries
    ) -> None:
        self._home, self._database, self._ledgers, self._queries = home, database, ledgers, queries
        self._filters: FilterSet[_Stretch] | None = None
        self._runs: dict[str, RunScope] = {}
        self._last_segment = 0
        self._lock = threading.Lock()

    def search(
        self, viewer: Viewer, text: str, wanted: RunFilter, after: str | None, limit: int
    ) -> SearchPage:
        """Runs that the viewer may not read are never read, and count towards no limit."""
        if not 0 < len(text) <= MOST_CHARACTERS:
            raise InvalidError(f"the text to search for has 1 to {MOST_CHARACTERS} characters")
        folded, budget = text.casefold(), PAGE_CHARACTERS
        plain = plain_part(folded)
        matches: list[Match] = []
        rows: dict[str, RunRow | None] = {}
        for stretch in self._stretches(viewer, folded, wanted, _position(after)):
            for entry in self._entries(stretch):
                if budget <= 0 or len(matches) == limit:
                    return SearchPage(matches, f"{stretch.age!r}_{stretch.run}_{entry.seq}")
                if not may_hold(entry, plain):
                    budget -= _ENTRY_CHARACTERS + len(entry.payload or b"")
                    continue
                try:
                    excerpt, characters = self._look(entry.decoded(), folded)
                except UnavailableError:
                    if self._current(viewer, stretch.run):
                        raise
                    break
                budget -= _ENTRY_CHARACTERS + characters
                if excerpt is None:
                    continue
                if stretch.run not in rows:
                    rows[stretch.run] = self._current(viewer, stretch.run)
                if row := rows[stretch.run]:
                    place = row.id, row.entrant, row.season, row.course, row.mode
                    matches.append(Match(*place, entry.seq, entry.kind, excerpt))
            budget -= _QUERY_CHARACTERS
        return SearchPage(matches, None)

    def close(self) -> None:
        if self._filters:
            self._filters.close()

    def _stretches(
        self, viewer: Viewer, folded: str, wanted: RunFilter, first: tuple[float, str, int]
    ) -> Iterator[_Stretch]:
        """Yield what may hold the text. Access is decided in memory, so time tells nothing."""
        # The backlog is read first, so that what is indexed meanwhile isn't missed by both.
        with self._database.read() as session:
            backlog = {row.id: (row, start) for row, start in search_backlog(session)}
            disclosure = self._queries.disclosure_of_ledgers(session)
        stretches = [
            each
            for each in self._candidates(folded)
            if each.run not in backlog or each.start < backlog[each.run][1]
        ]
        stretches += (
            _Stretch(-row.opened_at, row.id, start, _LEDGER_END) for row, start in backlog.values()
        )
        given = [(name, value) for name, value in vars(wanted).items() if value is not None]
        now = time.time()
        for stretch in sorted(stretches):
            if (stretch.age, stretch.run, stretch.stop) <= first:
                continue
            row = backlog[stretch.run][0] if stretch.run in backlog else self._runs[stretch.run]
            if any(getattr(row, name) != value for name, value in given):
                continue
            subject = disclosure.subject(cast(RunRow, row))
            if subject.live and stretch.run not in backlog:
                subject = replace(subject, live=False)
            if may_see(viewer, "ledger", subject, now):
                resumed = stretch[:2] == first[:2]
                yield stretch._replace(start=max(stretch.start, first[2] if resumed else 0))

    def _candidates(self, folded: str) -> list[_Stretch]:
        from bashpar.search.bloom import FilterSet

        with self._lock:
            filters = self._filters = self._filters or FilterSet(self._home)
            with self._database.read() as session:
                for row, (number, start, stop, bits) in segments_after(session, self._last_segment):
                    run = self._runs.setdefault(row.id, row)
                    filters.add(_Stretch(-run.opened_at, run.id, start, stop), bits)
                    self._last_segment = number
            return filters.matching(folded)

    def _entries(self, stretch: _Stretch) -> Iterator[StoredEntry]:
        for start in range(stretch.start, stretch.stop, SEGMENT_ENTRIES):
            stop = min(start + SEGMENT_ENTRIES, stretch.stop)
            yield from (entries := self._ledgers.stored_between(stretch.run, start, stop))
            if len(entries) < SEGMENT_ENTRIES:
                return

    def _look(self, entry: Entry, folded: str) -> tuple[str | None, int]:
        """Return an excerpt if the entry holds the text, and how many characters were read."""
        characters = 0
        for piece in pieces_of(self._ledgers.with_payload(entry)):
            characters += len(piece)
            if excerpt := excerpt_of(piece, folded):
                return excerpt, characters
        return None, characters

    def _current(self, viewer: Viewer, run: str) -> RunRow | None:
        """Look at the run afresh before quoting it, since it may have been deleted."""
        try:
            return self._queries.visible(viewer, "ledger", run)
        except (NotFoundError, ForbiddenError):
            return None


def _position(cursor: str | None) -> tuple[float, str, int]:
    if cursor is None:
        return -float("inf"), "", 0
    if found := _CURSOR.fullmatch(cursor):
        with suppress(ValueError):
            return float(found[1]), found[2], int(found[3])
    raise InvalidError("`after` must be the `next` of an earlier page")
