"""The film: a run's calls, a stretch of one room at a time."""

import time
from bisect import bisect_right
from dataclasses import dataclass, field
from typing import Any

from bashpar.errors import NotFoundError
from bashpar.rules.access import refusal
from bashpar.rules.entries import Called, Judged
from bashpar.rules.ledger import Entry, Header
from bashpar.rules.play import ANSWERS, attempt_args
from bashpar.web.differences import differences
from bashpar.web.frames import ANSWER_WINDOW, Frame, add_answer, frame_of, frames
from bashpar.web.pages.progress import Progress, progress_of
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit

PAGE_ENTRIES = 80
_PAGE_CHARACTERS = 1_500
_STEP_CHARACTERS = 500_000


@dataclass(frozen=True)
class Stretch:
    start: int
    stop: int
    room: int
    part: int
    parts: int


def film_page(queries: Queries, visit: Visit, *, run_id: str, at: int | None) -> Page:
    """Show the stretch that holds entry `at`: by default the first, or a live run's newest."""
    row = queries.runs.visible(visit.viewer, "film", run_id)
    hidden = refusal(visit.viewer, "ledger", queries.runs.subject(row), time.time())
    run, progress = queries.runs.summary(visit.viewer, run_id), progress_of(queries, row)
    if at is None:
        at = progress.last if progress.live else 0
    stretch = _stretch(progress, min(at, progress.last))
    stop = min(stretch.stop + ANSWER_WINDOW, progress.last + 1)
    entries = queries.ledgers.between(run_id, stretch.start, stop, payloads=not hidden)
    shown = frames(entries, stretch.stop, _PAGE_CHARACTERS)
    attempts = _Attempts(queries, progress, {entry.header.seq: entry for entry in entries})
    for frame in shown:
        attempts.describe(frame, None if hidden else _PAGE_CHARACTERS)
        if progress.live and frame.header.kind == "call" and frame.answer is None:
            frame.running = progress.last < frame.header.seq + ANSWER_WINDOW
    later = stretch.stop if stretch.stop <= progress.last else None
    waiting = any(frame.running for frame in shown)
    return Page(
        "film.html",
        {
            "run": run,
            "season": queries.seasons.get(row.season).manifest,
            "progress": progress,
            "frames": shown,
            "hidden": hidden,
            "stretch": stretch,
            "later": later,
            "follow_at": stretch.start if waiting or later is None else later,
        },
    )


def step_page(queries: Queries, visit: Visit, *, run_id: str, seq: int) -> Page:
    """Show one frame with its long texts."""
    row = queries.runs.visible(visit.viewer, "ledger", run_id)
    nearby = [
        each.header
        for each in queries.ledgers.between(run_id, seq, seq + ANSWER_WINDOW + 1, payloads=False)
    ]
    if not nearby:
        raise NotFoundError(f"this run has no entry {seq}")
    frame = frame_of(queries.ledgers.entry(run_id, seq), _STEP_CHARACTERS)
    for header in nearby:
        if header.kind in ANSWERS and header.meta["call"] == seq:
            add_answer(frame, queries.ledgers.entry(run_id, header.seq), _STEP_CHARACTERS)
    progress = progress_of(queries, row)
    _Attempts(queries, progress, {}).describe(frame, _STEP_CHARACTERS)
    run, season = (
        queries.runs.summary(visit.viewer, run_id),
        queries.seasons.get(row.season).manifest,
    )
    return Page("step.html", {"run": run, "season": season, "progress": progress, "frame": frame})


def _stretch(progress: Progress, at: int) -> Stretch:
    """Cut each room into stretches that don't move as a live run grows."""
    opens = [room.seq for room in progress.rooms] or [0]
    room = max(0, bisect_right(opens, at) - 1)
    first = opens[room]
    end = opens[room + 1] if room + 1 < len(opens) else max(progress.last, first) + 1
    # The room's own entry rides with the first stretch, so that calls and answers stay in pairs.
    part = max(0, at - first - 1) // PAGE_ENTRIES
    parts = max(0, end - first - 2) // PAGE_ENTRIES + 1
    start = first + part * PAGE_ENTRIES + 1
    return Stretch(start if part else first, min(start + PAGE_ENTRIES, end), room, part, parts)


@dataclass
class _Attempts:
    queries: Queries
    progress: Progress
    read: dict[int, Entry]
    _places: dict[int, tuple[int, list[Header]]] = field(init=False)

    def __post_init__(self) -> None:
        self._places = {
            verdict.seq: (index, room.verdicts)
            for room in self.progress.rooms
            for index, verdict in enumerate(room.verdicts)
        }

    def describe(self, frame: Frame, limit: int | None) -> None:
        """Number an attempt and, unless `limit` is None, compare it with the one before."""
        if frame.answer is None or frame.answer.seq not in self._places:
            return
        index, verdicts = self._places[frame.answer.seq]
        frame.attempt = index + 1
        if limit is not None:
            after = self._compared(verdicts[index])
            # A first attempt has only the work that it handed in to show.
            work = {name: value for name, value in after.items() if ":" in name}
            before = self._compared(verdicts[index - 1]) if index else {}
            frame.changes = differences(before, after if index else work, limit)

    def _compared(self, verdict: Header) -> dict[str, Any]:
        args = self._entry(verdict.meta["call"]).data(Called).args
        return attempt_args(args, self._entry(verdict.seq).data(Judged).work)

    def _entry(self, seq: int) -> Entry:
        if seq not in self.read or self.read[seq].payload is None:
            self.read[seq] = self.queries.ledgers.entry(self.progress.run_id, seq)
        return self.read[seq]
