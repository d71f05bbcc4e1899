"""What the judge saw of one character at one moment."""

from dataclasses import dataclass
from typing import Any

import msgspec


@dataclass(frozen=True)
class Watch:
    """The ids that a task's goal names.

    A sample lists these alone, so its size doesn't grow with all that a character has done.
    """

    quests: frozenset[int] = frozenset()
    achievements: frozenset[int] = frozenset()
    items: frozenset[int] = frozenset()
    skills: frozenset[int] = frozenset()


class Sample(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One character's last save, read at one moment of the play clock."""

    play_seconds: float
    level: int = 1
    total_xp: int = 0
    """Counted from the start of level 1, whatever level the run began at."""
    money: int = 0
    zone: int = 0
    map: int = 0
    x: float = 0.0
    y: float = 0.0
    z: float = 0.0
    online: bool = True
    saved_at: int = 0
    """The server's Unix time at the save."""
    dead: bool = False
    deaths: int = 0
    """The character's lifetime count, which keeps a death that was undone between two samples."""
    quest_count: int = 0
    achievement_points: int | None = None
    """None when the judge was given no table of points."""
    qualities: tuple[int, ...] = ()
    """Each quality of which the character holds an item."""
    quests: tuple[int, ...] = ()
    """Of the watched quests, those handed in. The fields below are narrowed in the same way."""
    achievements: tuple[int, ...] = ()
    items: tuple[int, ...] = ()
    skills: tuple[tuple[int, int], ...] = ()
    """Pairs of a skill and its value."""

    def to_payload(self) -> dict[str, Any]:
        """Return the sample as JSON values, without the fields that are at their defaults."""
        payload: dict[str, Any] = msgspec.to_builtins(self)
        return payload
