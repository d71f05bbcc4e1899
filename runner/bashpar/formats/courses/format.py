"""Courses of seeded rooms."""

import asyncio
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from bashpar.background import cancel_and_wait
from bashpar.content import shipped
from bashpar.errors import InvalidError
from bashpar.files import require_known
from bashpar.formats.courses.check import check_room
from bashpar.formats.courses.examiner import CourseExaminer
from bashpar.formats.courses.game import CourseGame, course_tools
from bashpar.formats.courses.pack import RoomSource, load_room, room_names
from bashpar.formats.courses.pins import CoursePins, RoomCourse, RoomPin, pinned_course, rooms_of
from bashpar.formats.courses.replay import CourseInspector
from bashpar.formats.courses.solvers import SOLVER_TIMEOUT_S, next_command, solver_args
from bashpar.formats.format import Format
from bashpar.formats.solving import SolverPlayer
from bashpar.judging.code import kit_sources
from bashpar.runs.calls import Calls
from bashpar.seasons.course import Course
from bashpar.seasons.definition import SeasonFile
from bashpar.seasons.manifest import Manifest
from bashpar.seasons.pinning import Pinning, ReadBlob
from bashpar.tables import Table
from bashpar.wire import CallReply

SOURCES = TypeAdapter(list[RoomSource], config=RoomSource.model_config)


class Courses(Format):
    examiner = staticmethod(CourseExaminer)
    inspector = CourseInspector
    rooms_in = staticmethod(room_names)

    @staticmethod
    def read(path: Path, file: SeasonFile, name: str) -> str:
        course, origin = file.courses[name], f"{path}: courses.{name}"
        packs = course.pack_folders(path)
        for pack in packs:
            if not room_names(pack):
                fix = "name a folder that holds rooms/NAME/room.toml, or one of Harbor tasks"
                raise InvalidError(f"{origin}.packs: {pack} has no rooms; {fix}")
        if not course.rooms:
            raise InvalidError(f'{origin}.rooms: missing; add it, as in rooms = ["..."]')
        homes = {room: pack for pack in reversed([*packs, shipped()]) for room in room_names(pack)}
        uses = ("rooms", course.room_names, homes), ("dials", course.dials, course.rooms)
        for key, named, known in uses:
            for room in named:
                require_known(room, sorted(known), f"{origin}.{key}: no room named", InvalidError)
        rooms = [load_room(homes[room], room) for room in course.room_names]
        return SOURCES.dump_json(rooms).decode()

    @staticmethod
    async def pin(pinning: Pinning) -> CoursePins:
        course, rooms = pinning.course, pinning.rooms(SOURCES)
        origin = f"{pinning.origin}: courses.{pinning.name}"
        if not course.rooms and rooms:
            raise InvalidError(f'{origin}.rooms: missing; add it, as in rooms = ["..."]')
        sources, pins = kit_sources(), []
        for entry, room in zip(course.rooms, rooms, strict=True):
            dials = course.dials.get(entry, {})
            dials = room.manifest.settle(dials, origin=f"{origin}.dials.{entry}")
            image = await pinning.referees.sandboxes.backend.build(room.image)
            label = entry.partition(":")[2]
            pins.append(
                RoomPin(
                    name=room.name, label=label, manifest=room.manifest, dials=dials, image=image
                )
            )
            for path, text in room.sources.items():
                if sources.setdefault(path, text) != text:
                    raise InvalidError(
                        f"{origin}: two packs each have their own {path}; rename one"
                    )
        hashes = {path: pinning.keep(sources[path].encode()) for path in sorted(sources)}
        return CoursePins(rooms=pins, sources=hashes, file_by_file=True)

    @staticmethod
    def load(manifest: Manifest, name: str, read_blob: ReadBlob) -> RoomCourse:
        pins = CoursePins.model_validate_json(read_blob(manifest.courses[name].pins_sha256))
        course = pinned_course(manifest, name, pins, read_blob)
        return replace(course, tools=course_tools(course.rooms))

    @staticmethod
    async def prove(pinning: Pinning, course: Course, seeds: int) -> list[str]:
        """Run `room check` on every room as pinned."""
        name, problems = pinning.name, []
        rooms = zip(pinning.rooms(SOURCES), rooms_of(course), strict=True)
        checks = [
            asyncio.ensure_future(
                check_room(pinning.referees, source, room, seeds=seeds, levels=[room.dials])
            )
            for source, room in rooms
        ]
        try:
            for entry, check in zip(pinning.course.rooms, checks, strict=True):
                pinning.report(f"checking {name}/{entry}")
                problems += [f"{name}/{entry}: {problem}" for problem in await check]
        finally:
            await cancel_and_wait(*checks)
        return problems

    @staticmethod
    def pins_table(name: str, pins: dict[str, Any]) -> Table:
        rows = [
            (
                room["name"],
                " ".join(f"{dial}={value}" for dial, value in room["dials"].items()),
                pins["sources"][f"referees/{room['name']}.py"][:16],
            )
            for room in pins["rooms"]
        ]
        return Table(("room", "dials", "referee"), rows, name)

    @staticmethod
    def with_referee(source: str, room: str, referee: str) -> bytes | None:
        if not (kept := _rooms_by_name(source).get(room)):
            return None
        sources = kept.sources | {f"referees/{room}.py": referee}
        return kept.model_copy(update={"sources": sources}).model_dump_json().encode()

    def game(self, calls: Calls) -> CourseGame:
        return CourseGame(calls, self.resources)

    async def solve_room(self, source: str, player: SolverPlayer) -> None:
        room = (await asyncio.to_thread(_rooms_by_name, source))[player.room.name]
        verdicts: list[CallReply] = []
        while command := next_command(room, player.room, verdicts):
            worked = await player.run(command, SOLVER_TIMEOUT_S)
            verdicts.append(await player.submit(solver_args(worked.exit_code, worked.output)))


@lru_cache(maxsize=16)
def _rooms_by_name(source: str) -> dict[str, RoomSource]:
    return {room.name: room for room in SOURCES.validate_json(source)}
