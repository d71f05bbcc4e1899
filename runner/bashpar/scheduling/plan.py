"""What a schedule does next, from what it has done so far. Values in, values out."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

REQUEUE_AFTER_S = (0, 60, 600, 3600)
"""A run that was void or couldn't open is tried again after each of these waits, then dropped."""

State = Literal["queued", "playing", "done", "failed"]


@dataclass(frozen=True)
class RunTry:
    """One try at one run."""

    run: str
    entry: int
    repeat_of: str | None
    outcome: Literal["opening", "live", "scored", "lost"]
    """`lost` is void, or refused."""
    ended_at: float = 0
    settled: bool = False
    """No audit or ruling can void it any more."""


@dataclass(frozen=True)
class Progress:
    """Of one entry."""

    entry: int
    state: State
    first: RunTry | None
    repeat: RunTry | None
    due_at: float = 0
    """When a queued entry's next run may start."""

    @property
    def to_repeat(self) -> str | None:
        return self.first.run if self.first and self.first.outcome == "scored" else None


def progress(
    entries: range | list[int], claims: Sequence[RunTry], *, repeats: bool, waits: Sequence[float]
) -> list[Progress]:
    """The claims are these entries', in the order in which they were made."""
    own: dict[int, list[RunTry]] = {entry: [] for entry in entries}
    for claim in claims:
        own[claim.entry].append(claim)
    return [_of_entry(entry, each, repeats, waits) for entry, each in own.items()]


def due(entries: Sequence[Progress], concurrency: int, now: float) -> list[Progress]:
    """Return the entries to start a run for. Everyone's first run comes before any repeat."""
    free = concurrency - sum(each.state == "playing" for each in entries)
    ready = [each for each in entries if each.state == "queued" and each.due_at <= now]
    return sorted(ready, key=lambda each: each.to_repeat is not None)[: max(free, 0)]


def finished(entries: Sequence[Progress], claims: Sequence[RunTry]) -> set[int]:
    """Return the entries that will need no other run."""
    over = {each.entry for each in entries if each.state in ("done", "failed")}
    return over - {each.entry for each in claims if not (each.settled or each.outcome == "lost")}


def _of_entry(entry: int, claims: list[RunTry], repeats: bool, waits: Sequence[float]) -> Progress:
    tries = [claim for claim in claims if claim.repeat_of is None]
    first, repeat = tries[-1] if tries else None, None
    if repeats and first and first.outcome == "scored":
        tries = [claim for claim in claims if claim.repeat_of == first.run]
        repeat = tries[-1] if tries else None
    # A ruling may void a first run while its repeat is still being played.
    if any(claim.outcome in ("opening", "live") for claim in claims):
        return Progress(entry, "playing", first, repeat)
    if not tries:
        return Progress(entry, "queued", first, repeat)
    if tries[-1].outcome == "scored":
        return Progress(entry, "done", first, repeat)
    if len(tries) > len(waits):
        return Progress(entry, "failed", first, repeat)
    due_at = tries[-1].ended_at + waits[len(tries) - 1]
    return Progress(entry, "queued", first, repeat, due_at)
