"""Reads a course's pins from evidence that isn't trusted."""

from collections.abc import Callable

import msgspec

from bashpar.formats.courses.manifest import Goal, RoomManifest
from bashpar.formats.courses.room import Room
from bashpar.seasons.manifest import CoursePins, Manifest, RoomPin, pinned_rooms


class _Goal(msgspec.Struct):
    name: str


class _RoomManifest(msgspec.Struct):
    goal: _Goal


class _RoomPin(msgspec.Struct):
    name: str
    manifest: _RoomManifest
    dials: dict[str, int]
    image: str | None


class _CoursePins(msgspec.Struct):
    rooms: list[_RoomPin]
    sources: dict[str, str]


def read_rooms(
    manifest: Manifest, course: str, read_blob: Callable[[str], bytes]
) -> tuple[list[Room], set[str]]:
    """Return the rooms, and the blobs that they are made of.

    A goal's schema is left unread: validating it would run its patterns and fetch its references,
    outside any sandbox.
    """
    digest = manifest.courses[course].pins_sha256
    pins = msgspec.json.decode(read_blob(digest), type=_CoursePins)
    rooms = [
        RoomPin.model_construct(
            name=pin.name,
            manifest=RoomManifest.model_construct(
                title="",
                skill="",
                goal=Goal.model_construct(name=pin.manifest.goal.name, description=""),
            ),
            dials=pin.dials,
            image=pin.image,
        )
        for pin in pins.rooms
    ]
    unchecked = CoursePins.model_construct(rooms=rooms, sources=pins.sources)
    return pinned_rooms(manifest, unchecked, read_blob), {digest, *pins.sources.values()}
