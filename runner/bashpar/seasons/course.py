"""What every format says of a course that a season has pinned."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field
from typing import Protocol

from pydantic import BaseModel

from bashpar.store.blobs import Blobs
from bashpar.wire import Tool


class PinnedRoom(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def title(self) -> str: ...
    @property
    def goal(self) -> str:
        """The name of the tool whose calls are attempts."""


@dataclass(frozen=True)
class Timing:
    run_seconds: int | None
    idle_seconds: int | None
    ends_itself: bool = False
    """The game ends the run at `run_seconds`, after a last look at how it stands."""
    waits_for_ledger: bool = True
    """The clock stands still while the ledger can't be written, since nothing can be played."""


@dataclass(frozen=True, kw_only=True)
class Course:
    """A format subclasses it to keep whatever else it needs."""

    timing: Timing
    rooms: Sequence[PinnedRoom] = ()
    """A course without rooms has no scorecard, and so is on no board."""
    tools: Sequence[Tool] = ()
    """Of all its rooms, if they are known before a run opens."""
    pins: BaseModel | None = None
    """What the season's page shows, unless the course is sealed."""
    sources: Mapping[str, str] = field(default_factory=dict)
    """The hash of each file that a holdout keeps secret, by its path."""
    blobs: Set[str] = frozenset()
    """What a bundle holds of the course."""
    images: Set[str | None] = frozenset()
    fixed_rooms: Set[str] = frozenset()
    """Those that have no seed. Their tests are withheld from entrants until the season closes."""
    file_by_file: bool = False
    """Its snapshots are listings, as `store.trees` has them, and not one blob each."""
    snapshot_bytes: int = 0
    """What a run may store for its snapshots, on top of what any run may store."""

    @property
    def room_names(self) -> list[str]:
        return [room.name for room in self.rooms]

    def grading_blobs(self, room: int, blobs: Blobs) -> set[str]:
        """Return what only a whole bundle holds, of a room with an attempt. It blocks."""
        return set()
