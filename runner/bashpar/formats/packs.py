"""Makes a season of a folder of rooms, so that an eval on it needs no set-up."""

import re
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path

import tomlkit

from bashpar.errors import InvalidError
from bashpar.files import require_known
from bashpar.formats.registry import FORMATS
from bashpar.seasons.pinning import Draft, draft_of


def draft_pack(pack: Path, rooms: Sequence[str] = ()) -> Draft:
    """Each seeded room is a course, so that its instances don't depend on its neighbours.

    Fixed rooms that nobody named share one, from which their format may leave out the unfit.
    """
    pack = pack.expanduser().resolve()
    held = {room: name for name, format in FORMATS.items() for room in format.rooms_in(pack)}
    if not held:
        raise InvalidError(f"{pack} holds neither rooms (rooms/NAME/room.toml) nor Harbor tasks")
    for room in rooms:
        require_known(room, sorted(held), f"{pack} has no room", InvalidError)
    courses: dict[str, dict[str, object]] = {}
    for room in sorted(set(rooms or held)):
        course = {"format": held[room], "packs": [str(pack)]}
        if rooms or FORMATS[held[room]].seeded:
            courses[_course_name(room)] = course | {"rooms": [room]}
        else:
            courses[held[room]] = {**course}
    season = {"name": "pack", "title": pack.name[:100], "ranked": False, "courses": courses}
    return draft_of(tomlkit.dumps(season), pack / "season.toml", FORMATS)


def _course_name(room: str) -> str:
    if re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,47}", room):
        return room
    return f"room-{sha256(room.encode()).hexdigest()[:12]}"
