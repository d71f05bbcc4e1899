"""What every format says of a course that a season has pinned."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence, Set
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

from pydantic import BaseModel

from bashpar.errors import InvalidError
from bashpar.files import require_known
from bashpar.rules.entries import Alone
from bashpar.rules.rulings import SeasonRuling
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
    """A snapshot of its may be a listing, as `store.trees` has them, and not one blob."""
    snapshot_bytes: int = 0
    """What a run may store for its snapshots, on top of what any run may store."""
    withdrawn: Set[int] = frozenset()
    """Places in the whole course. Any attempt clears such a room, so it keeps no one back."""
    rooms_before: int = 0
    rooms_after: int = 0
    """How many rooms of the whole course are left out, when one is played alone."""

    @property
    def room_names(self) -> list[str]:
        return [room.name for room in self.rooms]

    def grading_blobs(self, room: int, blobs: Blobs) -> set[str]:
        """Return what only a whole bundle holds, of a room with an attempt. It blocks."""
        return set()

    @property
    def listed_as(self) -> list[str]:
        return self.room_names

    @property
    def room_labels(self) -> list[str]:
        """Each room as its season's file lists it; or NAME:2 for a second alike, and so on."""
        seen: Counter[str] = Counter()
        labels = []
        for name in self.listed_as:
            seen[name] += 1
            labels.append(name if seen[name] == 1 else f"{name}:{seen[name]}")
        return labels

    def pick(self, label: str, dials: Mapping[str, int]) -> Alone:
        """Check an entrant's choice of one room and its dials."""
        labels = self.room_labels
        require_known(label, labels, "this course has no room", if_none="a world task has none")
        index = labels.index(label)
        return Alone(index=index, dials=self.changed_dials(index, dials))

    def changed_dials(self, index: int, dials: Mapping[str, int]) -> dict[str, int]:
        """Return those that differ from the season's. Raise InvalidError if one can't be set."""
        if dials:
            raise InvalidError(f"{self.rooms[index].name} has no dials")
        return {}

    def narrowed(self, alone: Alone | None) -> Self:
        """Return the course as a run plays it."""
        if alone is None:
            return self
        before, after = alone["index"], len(self.rooms) - alone["index"] - 1
        if min(before, after) < 0:
            raise InvalidError(f"the course has no room number {before + 1}")
        return replace(self, rooms=[self.rooms[before]], rooms_before=before, rooms_after=after)

    def under(self, rulings: Sequence[SeasonRuling], read_blob: Callable[[str], bytes]) -> Self:
        """Return the frozen course as it is played after these rulings on its rooms."""
        gone = {index for each in rulings if each.kind == "withdraw" for index in each.rooms}
        return replace(self, withdrawn=gone)

    def is_withdrawn(self, index: int) -> bool:
        return self.rooms_before + index in self.withdrawn
