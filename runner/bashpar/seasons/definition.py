"""A season's file."""

import re
from dataclasses import asdict, fields
from pathlib import Path
from typing import Annotated, Any, Self

import msgspec
from pydantic import Field, field_validator, model_validator

from bashpar.content import shipped
from bashpar.errors import InvalidError
from bashpar.files import Strict, matching, suggest
from bashpar.rules.retarget import Retargeted
from bashpar.rules.settings import DEFAULT_RULES, Rules
from bashpar.sandbox.backend import Isolation, Limits
from bashpar.seasons.manifest import formats_of

MAX_ROOMS = 500

Name = Annotated[
    str,
    matching(
        r"[a-z0-9][a-z0-9_-]{0,47}",
        "up to 48 lowercase letters, digits, dashes and underscores, and no mark at the start",
    ),
]


class CourseFile(Strict):
    format: str = "course"
    """By default, that of what the first pack holds."""
    rooms: list[str] = Field(default_factory=list, min_length=1, max_length=MAX_ROOMS)
    """Each is a room's name, or NAME:LABEL to give one of its appearances dials of its own.

    A course of Harbor tasks has all those in its packs by default.
    """
    packs: list[str] = Field(default_factory=list)
    """Folders, relative to the season's file, that are searched before the shipped pack."""
    holdout: bool = False
    target_to_par: int | None = None
    """The median best score that retargeting aims for."""
    dials: dict[str, dict[str, int]] = Field(default_factory=dict)
    """By entry of `rooms`."""

    @property
    def room_names(self) -> list[str]:
        return [entry.partition(":")[0] for entry in self.rooms]

    def pack_folders(self, season_file: Path) -> list[Path]:
        return [season_file.parent / Path(pack).expanduser() for pack in self.packs]

    @field_validator("format")
    @classmethod
    def _refuse_tasks(cls, format: str) -> str:
        if format == "task":
            raise ValueError("a world task goes under [tasks]")
        return format

    @field_validator("rooms")
    @classmethod
    def _check_labels(cls, entries: list[str]) -> list[str]:
        for entry in entries:
            if not re.fullmatch(r"[^:]*(:[a-z0-9_-]{1,24})?", entry):
                fix = "use up to 24 lowercase letters, digits, dashes and underscores"
                raise ValueError(f"the label of {entry[:80]!r} is not allowed; {fix}")
        return entries


class SeasonFile(Strict):
    name: Name
    title: str = Field("", max_length=100)
    ranked: bool = True
    """False for a season that only offers practice."""
    isolation: Isolation = "container"
    """The least that ranked play needs."""
    rules: Rules = DEFAULT_RULES
    limits: Limits = Limits()
    courses: dict[Name, CourseFile] = Field(default_factory=dict)
    tasks: dict[Name, str] = Field(default_factory=dict)
    """Each world task's file, relative to the season's; or the name of a shipped task."""
    retargeted: dict[str, Any] | None = None
    """What `season retarget` started from and decided, which the manifest publishes."""

    @property
    def formats(self) -> dict[str, str]:
        return formats_of(self.courses, self.tasks)

    @field_validator("rules", mode="before")
    @classmethod
    def _read_rules(cls, table: object) -> object:
        if not isinstance(table, dict):
            return table
        if "scorer" in table:
            raise ValueError("scorer: freezing pins the newest; remove it")
        known = [field.name for field in fields(Rules)]
        for key in table.keys() - known:
            raise ValueError(f"{key}: unknown key; {suggest(key, known)}")
        # TOML has no null.
        given = {key: None if value == "none" else value for key, value in table.items()}
        return asdict(DEFAULT_RULES) | given

    @field_validator("retargeted")
    @classmethod
    def _check_retargeted(cls, table: dict[str, Any] | None) -> dict[str, Any] | None:
        msgspec.convert(table, Retargeted | None)
        return table

    @model_validator(mode="after")
    def _have_something_to_play(self) -> Self:
        if not self.courses and not self.tasks:
            raise ValueError('there is nothing to play; add [courses.main] with rooms = ["..."]')
        for name in self.courses.keys() & self.tasks.keys():
            raise ValueError(f"{name!r} names both a course and a task; rename one")
        return self


def find_season(name_or_path: str) -> Path:
    """Return a season's file: the one at this path, or the shipped one of this name."""
    if Path(name_or_path).is_file():
        return Path(name_or_path)
    known = {path.stem: path for path in sorted((shipped() / "seasons").glob("*.toml"))}
    if name_or_path not in known:
        fix = suggest(name_or_path, list(known))
        raise InvalidError(f"{name_or_path} is neither a file nor a shipped season; {fix}")
    return known[name_or_path]
