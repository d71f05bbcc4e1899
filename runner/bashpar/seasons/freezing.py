"""Turns a draft into a manifest: builds images, proves rooms, and stores sources by hash."""

import asyncio
import secrets
import time
from collections.abc import Callable
from dataclasses import dataclass
from hashlib import sha256

from bashpar.errors import InvalidError
from bashpar.formats.courses.check import check_room
from bashpar.formats.courses.pack import RoomSource
from bashpar.judging.code import kit_sources
from bashpar.judging.referees import Referees
from bashpar.rules.seeds import commitment
from bashpar.seasons.definition import Draft, SeasonFile
from bashpar.seasons.manifest import (
    CourseEntry,
    CoursePins,
    Manifest,
    RoomPin,
    TaskPin,
    pinned_rooms,
)

PinTask = Callable[[str, str, Callable[[bytes], str]], TaskPin]
"""From a task's name, the text of its file, and a function that stores a blob by its hash."""


@dataclass(frozen=True)
class Frozen:
    """A season that is ready to be signed and stored."""

    manifest: Manifest
    definition: str
    secrets: dict[str, str]
    """By holdout course; the season's own is under the empty name."""
    blobs: dict[str, bytes]


async def freeze(draft: Draft, referees: Referees, public_key: str, pin_task: PinTask) -> Frozen:
    file, blobs = draft.file(), {}

    def keep(content: bytes) -> str:
        digest = sha256(content).hexdigest()
        blobs[digest] = content
        return digest

    holdouts = [name for name, course in file.courses.items() if course.holdout]
    drawn = {name: secrets.token_hex(32) for name in ["", *holdouts]}
    courses = {}
    for name, course in file.courses.items():
        pins = await _pin_course(draft, file, name, referees, keep)
        courses[name] = CourseEntry(
            pins_sha256=keep(pins.model_dump_json(indent=1).encode()),
            holdout_commitment=commitment(drawn[name]) if course.holdout else None,
            target_to_par=course.target_to_par,
        )
    manifest = Manifest(
        **{key: value for key, value in file if key not in ("title", "courses", "tasks")},
        title=file.title or file.name,
        frozen_at=int(time.time()),
        public_key=public_key,
        commitment=commitment(drawn[""]),
        image=await referees.sandboxes.backend.build(),
        courses=courses,
        tasks={name: pin_task(name, text, keep) for name, text in draft.tasks.items()},
    )
    return Frozen(manifest, draft.definition, drawn, blobs)


async def prove(
    frozen: Frozen, draft: Draft, referees: Referees, seeds: int, report: Callable[[str], None]
) -> None:
    """Run `room check` on every room as pinned. Raise InvalidError with what it finds."""
    problems = []
    for name, course in frozen.manifest.courses.items():
        pins = CoursePins.model_validate_json(frozen.blobs[course.pins_sha256])
        rooms = pinned_rooms(frozen.manifest, pins, frozen.blobs.__getitem__)
        checks = [
            asyncio.ensure_future(
                check_room(referees, source, room, seeds=seeds, levels=[room.dials])
            )
            for source, room in zip(draft.rooms[name], rooms, strict=True)
        ]
        try:
            for entry, check in zip(draft.file().courses[name].rooms, checks, strict=True):
                report(f"checking {name}/{entry}")
                problems += [f"{name}/{entry}: {problem}" for problem in await check]
        finally:
            for check in checks:
                check.cancel()
    if problems:
        raise InvalidError("\n".join(["the season isn't frozen; mend these rooms:", *problems]))


async def _pin_course(
    draft: Draft, file: SeasonFile, name: str, referees: Referees, keep: Callable[[bytes], str]
) -> CoursePins:
    course, rooms = file.courses[name], draft.rooms.get(name, [])
    origin = f"{draft.origin}: courses.{name}"
    if [room.name for room in rooms] != course.room_names:
        raise InvalidError(f"{origin}: the draft's rooms aren't those that the file names")
    pins = [
        RoomPin(
            name=room.name,
            manifest=room.manifest,
            dials=room.manifest.settle(
                course.dials.get(entry, {}), origin=f"{origin}.dials.{entry}"
            ),
            image=await referees.sandboxes.backend.build(room.image),
        )
        for entry, room in zip(course.rooms, rooms, strict=True)
    ]
    sources = _merge_sources(rooms, origin)
    return CoursePins(rooms=pins, sources={path: keep(sources[path].encode()) for path in sources})


def _merge_sources(rooms: list[RoomSource], origin: str) -> dict[str, str]:
    sources = kit_sources()
    for room in rooms:
        for path, text in room.sources.items():
            if sources.setdefault(path, text) != text:
                raise InvalidError(f"{origin}: two packs each have their own {path}; rename one")
    return dict(sorted(sources.items()))
