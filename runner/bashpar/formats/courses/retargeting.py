"""Writes the next season's file from a closed season's, with its dials retargeted."""

import re
from dataclasses import asdict, dataclass
from typing import Any

import tomlkit

from bashpar.errors import ConflictError
from bashpar.files import parse_toml
from bashpar.formats.courses.pins import rooms_of
from bashpar.league.boards import Boards
from bashpar.league.seasons import Season, Seasons
from bashpar.rules.retarget import Dial, Retarget, Retargeted, retarget
from bashpar.seasons.definition import SeasonFile


@dataclass(frozen=True)
class NextSeason:
    name: str
    definition: str
    """The text of its file."""
    courses: dict[str, Retarget]


def next_season(seasons: Seasons, boards: Boards, name: str, new_name: str | None) -> NextSeason:
    """Retarget each course that has a target. A holdout is left alone: its dials are secret."""
    row, season = seasons.row(name), seasons.get(name)
    if row.closed_at is None:
        wait = seasons.waiting_for(row)
        fix = f"{name} waits for {wait}" if wait else f"run `bashpar season close {name}`"
        raise ConflictError(f"only a closed season is retargeted; {fix}")
    new_name = new_name or _successor(name)
    seasons.require_new(new_name)
    # Drop the old file's comments, since they may quote the old dials.
    file: dict[str, Any] = tomlkit.parse(row.definition).unwrap()
    courses = {
        course: _retarget_course(
            season, boards, course, entry.target_to_par, file["courses"][course]["rooms"]
        )
        for course, entry in season.manifest.courses.items()
        if entry.target_to_par is not None and not entry.holdout_commitment
    }
    file["name"] = new_name
    if title := file.get("title"):
        file["title"] = _successor(title)
    for course, result in courses.items():
        dials = file["courses"][course].setdefault("dials", {})
        for turn in result.turns:
            dials.setdefault(turn.room, {})[turn.dial] = turn.new
    retargeted = Retargeted(name, season.manifest_sha256, courses)
    file["retargeted"] = asdict(retargeted, dict_factory=_without_nulls)
    definition = tomlkit.dumps(file)
    parse_toml(definition, SeasonFile, origin="the next season")
    return NextSeason(new_name, definition, courses)


def _retarget_course(
    season: Season, boards: Boards, course: str, target: int, entries: list[str]
) -> Retarget:
    """`entries` are the rooms as the file names them, each with its label."""
    manifest, rooms = season.manifest, rooms_of(season.courses[course])
    rows = boards.rows(manifest.name, course, "absolute")
    dials = [
        Dial(entry, name, room.dials[name], dial.low, dial.high)
        for entry, room in dict(zip(entries, rooms, strict=True)).items()
        for name, dial in room.manifest.dials.items()
    ]
    return retarget(
        [row.result.to_par for row in rows if row.mark == "official" and row.result],
        dials,
        target=target,
        previous=manifest.retarget_of(course),
        # Count one step for each room, because its real par may differ from seed to seed.
        par=len(rooms) * (1 + manifest.rules.par_allowance),
    )


def _without_nulls(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """Leave out the fields that are None, since TOML has no null."""
    return {name: value for name, value in fields if value is not None}


def _successor(name: str) -> str:
    """Count up a name's last number: season-1 is followed by season-2, and spring by spring-2."""
    counted, found = re.subn(r"[0-9]+$", lambda number: str(int(number[0]) + 1), name)
    return counted if found else f"{name}-2"
