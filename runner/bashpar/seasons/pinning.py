"""What a season needs from a format: to read a course's files, pin them and load them again."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol, TypeVar

from pydantic import BaseModel

from bashpar.errors import InvalidError
from bashpar.files import Strict, parse_toml, read_text, suggest
from bashpar.judging.referees import Referees
from bashpar.seasons.course import Course
from bashpar.seasons.definition import SeasonFile
from bashpar.seasons.manifest import Manifest

T = TypeVar("T")
ReadBlob = Callable[[str], bytes]


class Draft(Strict):
    """All that freezing needs, so that it can be sent to a server that lacks the files."""

    origin: str
    definition: str
    sources: dict[str, str]
    """By course and task, what its format read."""

    def file(self) -> SeasonFile:
        return parse_toml(self.definition, SeasonFile, origin=self.origin)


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


class Pinner(Protocol):
    def read(self, path: Path, file: SeasonFile, name: str) -> str: ...
    async def pin(self, pinning: Pinning) -> BaseModel: ...
    def load(self, manifest: Manifest, name: str, read_blob: ReadBlob) -> Course: ...
    async def prove(
        self, pinning: Pinning, course: Course, seeds: int, report: Callable[[str], None]
    ) -> list[str]: ...


def read_draft(path: Path, formats: Mapping[str, Pinner]) -> Draft:
    definition = read_text(path)
    file = parse_toml(definition, SeasonFile, origin=str(path))
    sources = {
        name: format_named(formats, format).read(path, file, name)
        for name, format in file.formats.items()
    }
    return Draft(origin=str(path), definition=definition, sources=sources)


def format_named(formats: Mapping[str, T], name: str) -> T:
    if name not in formats:
        raise InvalidError(f"there is no format {name[:60]!r}; {suggest(name[:60], list(formats))}")
    return formats[name]
