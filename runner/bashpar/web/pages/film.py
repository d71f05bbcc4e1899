"""The film: a run's calls, a stretch of one room at a time."""

from bisect import bisect_right
from dataclasses import dataclass
from typing import Annotated

from fastapi import Path

from bashpar.errors import NotFoundError
from bashpar.web.pages.progress import Progress
from bashpar.web.pages.reel import Reel
from bashpar.web.queries import Queries
from bashpar.web.templating import Page, Visit

MOST_ENTRIES = 10**9
PAGE_ENTRIES = 80
PAGE_CHARACTERS = 1_500
_STEP_CHARACTERS = 500_000


@dataclass(frozen=True)
class Stretch:
    start: int
    stop: int
    room: int
    part: int
    parts: int


def film_page(
    queries: Queries, visit: Visit, *, run_id: str, at: int | None, part: int | None
) -> Page:
    """Show the stretch that holds entry `at`, or that `part` of its room.

    By default it is the first, or a live run's newest.
    """
    reel = Reel(queries, visit, run_id)
    progress = reel.progress
    if at is None:
        at = progress.last if progress.live else 0
    stretch = _stretch(progress, min(at, progress.last), part)
    shown = reel.read(stretch.start, stretch.stop, PAGE_CHARACTERS)
    later = stretch.stop if stretch.stop <= progress.last else None
    if later is not None and any(frame.running for frame in shown):
        # A call here still awaits its answer, so later calls join this page, and not the next.
        shown += reel.read(later, progress.last + 1, PAGE_CHARACTERS)
        later = None
    reel.describe(shown, PAGE_CHARACTERS)
    return Page("film.html", **reel.values(), frames=shown, stretch=stretch, later=later)


def step_page(
    queries: Queries, visit: Visit, *, run_id: str, seq: Annotated[int, Path(ge=0, le=MOST_ENTRIES)]
) -> Page:
    """Show one frame with its long texts."""
    queries.runs.visible(visit.viewer, "ledger", run_id)
    reel = Reel(queries, visit, run_id)
    # An answer's own number leads to its call.
    asked = queries.ledgers.between(run_id, seq, seq + 1, payloads=False)
    call = asked[0].header.meta.get("call", seq) if asked else seq
    shown = reel.read(seq, seq + 1, _STEP_CHARACTERS) or reel.read(call, call + 1, _STEP_CHARACTERS)
    if not shown:
        raise NotFoundError(f"this run's film has no entry {seq}")
    reel.describe(shown, _STEP_CHARACTERS)
    return Page("step.html", **reel.values(), frame=shown[0])


def _stretch(progress: Progress, at: int, wanted_part: int | None) -> Stretch:
    """Cut each room into stretches that don't move as a live run grows."""
    opens = [room.seq for room in progress.rooms] or [0]
    room = max(0, bisect_right(opens, at) - 1)
    first = opens[room]
    end = opens[room + 1] if room + 1 < len(opens) else max(progress.last, first) + 1
    # The room's own entry rides with the first stretch, so that calls and answers stay in pairs.
    parts = max(0, end - first - 2) // PAGE_ENTRIES + 1
    part = min(wanted_part, parts) - 1 if wanted_part else max(0, at - first - 1) // PAGE_ENTRIES
    start = first + part * PAGE_ENTRIES + 1
    return Stretch(start if part else first, min(start + PAGE_ENTRIES, end), room, part, parts)
