"""Reads the frames of one run for one page, as far as its viewer may see them."""

import sys
from collections.abc import Iterable
from functools import partial
from typing import Any

from bashpar.rules.ledger import Entry
from bashpar.web.attempts import Attempts
from bashpar.web.frames import ANSWER_WINDOW, Frame, frames
from bashpar.web.pages.progress import progress_of
from bashpar.web.queries import Queries
from bashpar.web.templating import Visit

_MOST_BYTES = 64 << 20
"""Of the payloads that one page reads."""


class Reel:
    def __init__(self, queries: Queries, visit: Visit, run_id: str) -> None:
        row = queries.runs.visible(visit.viewer, "film", run_id)
        self.hidden = queries.runs.refusal(visit.viewer, "ledger", row)
        """Why arguments and results are hidden, if they are."""
        self.run = queries.runs.summary(visit.viewer, run_id)
        self.progress = progress_of(queries, row)
        self.bytes_left = _MOST_BYTES
        self._season, self._ledgers = queries.seasons.get(row.season), queries.ledgers
        self._course = self._season.course_of(row)
        self._attempts = Attempts(
            self._season.manifest.rules,
            (room.verdicts for room in self.progress.rooms),
            None if self.hidden else partial(self._ledgers.entry, run_id),
        )

    def values(self) -> dict[str, Any]:
        """Return what every page of the film is given."""
        declared = (tool.name for tool in self._course.tools)
        return {
            "run": self.run,
            "season": self._season.manifest,
            "progress": self.progress,
            "hidden": self.hidden,
            "tools": list(dict.fromkeys(["bash", "read_file", "write_file", *declared])),
        }

    def read(self, start: int, stop: int, limit: int = sys.maxsize) -> list[Frame]:
        """Return the frames of a stretch, with the answers and the parts of replies around it."""
        first = max(0, start - ANSWER_WINDOW) if self.run.agent else start
        end = min(stop + ANSWER_WINDOW, self.progress.last + 1)
        entries = self._ledgers.between(self.run.id, first, end, payloads=not self.hidden)
        found = frames(entries, stop, limit, start, self._load)
        for frame in found:
            if self.progress.live and frame.header.kind == "call" and frame.answer is None:
                frame.running = self.progress.last < frame.header.seq + ANSWER_WINDOW
        return found

    def describe(self, shown: Iterable[Frame], limit: int) -> None:
        for frame in shown:
            self._attempts.describe(frame, limit)

    def _load(self, entry: Entry) -> Entry:
        if entry.payload is None and not self.hidden and self.bytes_left > 0:
            entry = self._ledgers.entry(self.run.id, entry.header.seq)
        self.bytes_left -= len(entry.payload or b"")
        return entry
