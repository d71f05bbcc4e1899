"""The one interface of a format: it pins, plays, scores and audits its own kind of course."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Set
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel
from sqlmodel import Session

from bashpar.audit.documents import Examiner
from bashpar.audit.limits import Allowance
from bashpar.errors import InvalidError
from bashpar.formats.preserved import GradeView, Inspector
from bashpar.judging.referees import Referees
from bashpar.league.admission import Application
from bashpar.league.seasons import Seasons
from bashpar.packages import Packages
from bashpar.rules.signatures import Signer
from bashpar.runs.calls import Calls
from bashpar.runs.game import Game
from bashpar.seasons.course import Course
from bashpar.seasons.definition import SeasonFile
from bashpar.seasons.manifest import Manifest
from bashpar.seasons.pinning import Pinning, ReadBlob
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.tables.core import RunRow
from bashpar.tables import Table

if TYPE_CHECKING:
    from bashpar.formats.solving import SolverPlayer


@dataclass(frozen=True)
class Resources:
    """All that a manager lends to a format for play."""

    home: Path
    manager_id: str
    database: Database
    blobs: Blobs
    seasons: Seasons
    signer: Signer
    referees: Callable[[], Referees]
    packages: Packages


class Format(ABC):
    """Pinning and auditing need no server, so they are static. A manager plays an instance."""

    seeded = True
    """False if its rooms are fixed, and so the same at every seed."""
    inspector = Inspector

    @staticmethod
    def rooms_in(pack: Path) -> list[str]:
        """Name the rooms that a folder holds in this format."""
        return []

    @staticmethod
    @abstractmethod
    def read(path: Path, file: SeasonFile, name: str) -> str:
        """Read all that a course of the season's file is made of, on the admin's machine."""

    @staticmethod
    def attachments(source: str) -> dict[str, str]:
        """By hash, say where to read each piece that is too large to be in what `read` returned."""
        return {}

    @staticmethod
    def read_attachments(origin: str, wanted: Set[str]) -> Iterator[bytes]:
        """Yield the wanted pieces from one of those places, on the admin's machine."""
        return iter(())

    @staticmethod
    @abstractmethod
    async def pin(pinning: Pinning) -> BaseModel:
        """Return the course's pins, whose hash goes into the signed manifest."""

    @staticmethod
    @abstractmethod
    def load(manifest: Manifest, name: str, read_blob: ReadBlob) -> Course:
        """Make the course of nothing but what its season pinned."""

    @staticmethod
    async def prove(pinning: Pinning, course: Course, seeds: int) -> list[str]:
        """Return the problems that keep the season from being frozen."""
        return []

    @staticmethod
    @abstractmethod
    def examiner(
        manifest: Manifest, name: str, read_blob: ReadBlob, allowance: Allowance
    ) -> Examiner:
        """Begin the audit of one run. The manifest and the blobs may be a stranger's."""

    @staticmethod
    def pins_table(name: str, pins: dict[str, Any]) -> Table | None:
        """Lay out a course's pins for `season show`, given the JSON of `Course.pins`."""
        return None

    @staticmethod
    def grades(ledgers: LedgerReader, blobs: Blobs, course: Course, run: str) -> list[GradeView]:
        """Return what only admins and auditors are told of each attempt. It blocks."""
        return []

    @staticmethod
    def with_referee(source: str, room: str, referee: str) -> bytes | None:
        """Make an amendment's upload of what `read` returned, if it has such a room to amend."""
        return None

    def __init__(self, resources: Resources) -> None:
        self.resources = resources

    async def check(self, course: Course, application: Application) -> None:  # noqa: B027
        """Refuse, by raising, a run that couldn't start. Once on record, it would be void."""

    def admit(self, session: Session, run: RunRow) -> None:  # noqa: B027
        """Claim what the run needs, or refuse it, in the transaction that puts it on record."""

    @abstractmethod
    def game(self, calls: Calls) -> Game:
        """Return the game of a run that is new, or taken over. Its verdicts are the score."""

    async def solve_room(self, source: str, player: "SolverPlayer") -> None:
        """Play a room with its reference solver, which is in what `read` returned."""
        raise InvalidError("this format has no reference solver")

    def close(self) -> None:  # noqa: B027
        """The manager is stopping."""
