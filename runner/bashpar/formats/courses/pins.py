"""What a season pins of a course of seeded rooms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import msgspec
from msgspec import structs

from bashpar.errors import InvalidError
from bashpar.files import Strict
from bashpar.formats.courses.manifest import Goal, RoomManifest
from bashpar.formats.courses.room import Room
from bashpar.judging.code import Code
from bashpar.rules.entries import Alone
from bashpar.rules.rulings import SeasonRuling
from bashpar.sandbox.backend import Spec
from bashpar.seasons.course import Course, Timing
from bashpar.seasons.manifest import Manifest
from bashpar.seasons.pinning import ReadBlob


class RoomPin(Strict):
    name: str
    label: str = ""
    """What follows the colon in the season's file."""
    manifest: RoomManifest
    dials: dict[str, int]
    image: str | None
    """None when the season was frozen without a container engine."""


class CoursePins(Strict):
    rooms: list[RoomPin]
    sources: dict[str, str]
    """The hash of each file that the generators and referees run, the kit's included."""
    file_by_file: bool = False
    """Large snapshots are stored so. A season that doesn't say this has a kit that can't."""


@dataclass(frozen=True, kw_only=True)
class RoomCourse(Course):
    rooms: Sequence[Room]

    @property
    def listed_as(self) -> list[str]:
        return [f"{room.name}:{room.label}" if room.label else room.name for room in self.rooms]

    def changed_dials(self, index: int, dials: Mapping[str, int]) -> dict[str, int]:
        room = self.rooms[index]
        room.manifest.settle(dials, origin="dials")
        return {name: value for name, value in dials.items() if value != room.dials[name]}

    def narrowed(self, alone: Alone | None) -> Self:
        course = super().narrowed(alone)
        if alone is None:
            return course
        room = course.rooms[0]
        return replace(course, rooms=[replace(room, dials={**room.dials, **alone["dials"]})])

    def under(self, rulings: Sequence[SeasonRuling], read_blob: ReadBlob) -> Self:
        course, blobs = super().under(rulings, read_blob), set(self.blobs)
        rooms = [replace(it, withdrawn=course.is_withdrawn(at)) for at, it in enumerate(self.rooms)]
        for ruling in rulings:
            if listing := ruling.sources_sha256:
                hashes = msgspec.json.decode(read_blob(listing), type=dict[str, str])
                files = {path: read_blob(digest).decode() for path, digest in hashes.items()}
                blobs |= {listing, *hashes.values()}
                for at, frozen in enumerate(self.rooms):
                    if self.rooms_before + at in ruling.rooms:
                        rooms[at] = replace(rooms[at], code=frozen.code.patched(files))
        return replace(course, rooms=rooms, blobs=blobs)


def rooms_of(course: Course) -> Sequence[Room]:
    if not isinstance(course, RoomCourse):
        raise InvalidError("this run has no seeded rooms; `bashpar audit` checks it")
    return course.rooms


def pinned_course(manifest: Manifest, name: str, pins: CoursePins, read: ReadBlob) -> RoomCourse:
    sources = {path: read(digest).decode() for path, digest in pins.sources.items()}
    room = partial(Room, code=Code(sources, manifest.image), file_by_file=pins.file_by_file)
    limits = manifest.limits
    return RoomCourse(
        timing=Timing(manifest.rules.run_seconds, manifest.rules.idle_seconds),
        rooms=[
            room(pin.name, pin.manifest, pin.dials, spec=Spec(pin.image, limits), label=pin.label)
            for pin in pins.rooms
        ],
        pins=pins,
        sources=pins.sources,
        blobs={manifest.courses[name].pins_sha256, *pins.sources.values()},
        images={pin.image for pin in pins.rooms},
        file_by_file=pins.file_by_file,
    )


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
    file_by_file: bool = False


def read_untrusted(manifest: Manifest, name: str, read_blob: ReadBlob) -> RoomCourse:
    """Read the course of a run that is being audited.

    A goal's schema is left unread: validating it would run its patterns and fetch its references,
    outside any sandbox.
    """
    pins = msgspec.json.decode(read_blob(manifest.courses[name].pins_sha256), type=_CoursePins)
    rooms = []
    for pin in pins.rooms:
        goal = Goal.model_construct(name=pin.manifest.goal.name, description="")
        bare = RoomManifest.model_construct(title="", skill="", goal=goal)
        rooms.append(RoomPin.model_construct(**structs.asdict(structs.replace(pin, manifest=bare))))
    unchecked = CoursePins.model_construct(**structs.asdict(structs.replace(pins, rooms=rooms)))
    return pinned_course(manifest, name, unchecked, read_blob)
