"""What a season needs from a format: to read a course's files, pin them and load them again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Protocol, TypeVar

import tomlkit
from pydantic import BaseModel, TypeAdapter

from bashpar.errors import InvalidError
from bashpar.files import Strict, matching, parse_toml, read_text, require_known
from bashpar.judging.referees import Referees
from bashpar.packages import Packages
from bashpar.seasons.course import Course
from bashpar.seasons.definition import CourseFile, SeasonFile
from bashpar.seasons.manifest import Manifest
from bashpar.store.blobs import Blobs

T = TypeVar("T")
ReadBlob = Callable[[str], bytes]
Digest = Annotated[str, matching("[0-9a-f]{64}", "a SHA-256 in hex")]

ATTACHMENT_BYTES = 8 << 20
ATTACHMENTS = "attachments"
"""The owner of the blobs that come with drafts. They hold solutions, so no bundle reads them."""


class _Named(Protocol):
    @property
    def name(self) -> str: ...


RoomT = TypeVar("RoomT", bound=_Named)


class Draft(Strict):
    """All that freezing needs, so that it can be sent to a server that lacks the files."""

    origin: str
    definition: str
    sources: dict[str, str]
    """By course and task, what its format read."""

    def file(self) -> SeasonFile:
        return parse_toml(self.definition, SeasonFile, origin=self.origin)


@dataclass(frozen=True)
class Workshop:
    """What a server lends to freezing, for pins that are too large to be held in memory."""

    home: Path
    blobs: Blobs
    packages: Packages


@dataclass(frozen=True)
class Pinning:
    """One course of a season that is being frozen."""

    name: str
    source: str
    file: SeasonFile
    origin: str
    referees: Referees
    keep: Callable[[bytes], str]
    """Stores a blob with the season, and returns its hash."""
    workshop: Workshop
    report: Callable[[str], None]

    @property
    def course(self) -> CourseFile:
        return self.file.courses[self.name]

    def rooms(self, shape: TypeAdapter[list[RoomT]]) -> list[RoomT]:
        """Parse the source, whose rooms must be those of the file, if that names any."""
        origin = f"{self.origin}: courses.{self.name}"
        try:
            rooms = shape.validate_json(self.source)
        except ValueError as error:
            raise InvalidError(f"{origin}: its draft is malformed: {str(error)[:500]}") from None
        if self.course.rooms and [room.name for room in rooms] != self.course.room_names:
            raise InvalidError(f"{origin}: the draft's rooms aren't those that the file names")
        return rooms


class Pinner(Protocol):
    def rooms_in(self, pack: Path) -> list[str]: ...
    def read(self, path: Path, file: SeasonFile, name: str) -> str: ...
    async def pin(self, pinning: Pinning) -> BaseModel: ...
    def load(self, manifest: Manifest, name: str, read_blob: ReadBlob) -> Course: ...
    async def prove(self, pinning: Pinning, course: Course, seeds: int) -> list[str]: ...


def read_draft(path: Path, formats: Mapping[str, Pinner]) -> Draft:
    return draft_of(read_text(path), path, formats)


def draft_of(definition: str, path: Path, formats: Mapping[str, Pinner]) -> Draft:
    """Read the courses of a season's file as if that were at this path."""
    definition = _with_formats(definition, path, formats)
    file = parse_toml(definition, SeasonFile, origin=str(path))
    sources = {
        name: format_named(formats, format).read(path, file, name)
        for name, format in file.formats.items()
    }
    return Draft(origin=str(path), definition=definition, sources=sources)


def _with_formats(definition: str, path: Path, formats: Mapping[str, Pinner]) -> str:
    """Write in the format of each course that leaves it to its packs, which a server can't see."""
    for name, course in parse_toml(definition, SeasonFile, origin=str(path)).courses.items():
        if "format" in course.model_fields_set or not course.packs:
            continue
        pack = course.pack_folders(path)[0]
        found = next((key for key, each in formats.items() if each.rooms_in(pack)), course.format)
        if found != course.format:
            document: Any = tomlkit.parse(definition)
            document["courses"][name]["format"] = found
            definition = tomlkit.dumps(document)
    return definition


def format_named(formats: Mapping[str, T], name: str) -> T:
    require_known(name, formats, "there is no format", InvalidError)
    return formats[name]
