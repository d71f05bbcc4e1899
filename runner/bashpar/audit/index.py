"""The signed index of a season's export, and the boards that follow from it."""

from collections.abc import Iterator, Set
from typing import Any, Literal

import msgspec

from bashpar.audit.season_rulings import SignedRuling
from bashpar.rules.boards import BoardName
from bashpar.rules.facts import RunFacts
from bashpar.rules.rounds import RoundSchedule
from bashpar.rules.rulings import Correction
from bashpar.seasons.manifest import Manifest


class Listed(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One ranked or holdout run, as it stood when the export was made."""

    serial: int
    head: str
    """Empty while the run is live."""
    facts: RunFacts
    """Of a sealed holdout's run, only who played, and the total."""
    opened_under: int = 0
    corrections: list[Correction] = []
    """As in the run's bundle."""

    @property
    def path(self) -> str:
        return f"bundles/{self.serial}-{self.facts.id}.zip"


class Index(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    format: Literal[1] = 1
    season: str
    manifest_sha256: str
    exported_at: int
    secrets: dict[str, str]
    """Those revealed, by holdout course. The season's own has the empty name."""
    runs: list[Listed]
    boards: dict[str, list[dict[str, Any]]]
    """By `course/board`, as the server showed them."""
    files: dict[str, str]
    """The SHA-256 of each bundle and image."""
    rulings: list[SignedRuling] = []
    rounds: dict[str, list[RoundSchedule]] = {}
    """By holdout that plays rounds and isn't sealed here."""
    unsealed: list[str] = []
    """The holdouts that are here whole, for an auditor, although their secrets aren't revealed."""
    heats: dict[str, str] | None = None
    """The id of its heat, by each ranked run that an admin scheduled. None in an old export."""

    @property
    def opened(self) -> set[str]:
        return {*self.secrets, *self.unsealed}


def sealed_courses(manifest: Manifest, opened: Set[str]) -> set[str]:
    return set(manifest.holdouts) - opened


def open_boards(manifest: Manifest, opened: Set[str]) -> Iterator[tuple[str, BoardName]]:
    """Yield each course that isn't sealed with each of its boards."""
    for name in sorted(manifest.courses.keys() - sealed_courses(manifest, opened)):
        yield from ((name, board) for board in boards_of(manifest, name))


def boards_of(manifest: Manifest, course: str) -> tuple[BoardName, ...]:
    return ("holdout",) if course in manifest.holdouts else ("growth", "absolute", "tokens")


def plain(rows: object) -> list[dict[str, Any]]:
    return msgspec.json.decode(msgspec.json.encode(rows), type=list[dict[str, Any]])
