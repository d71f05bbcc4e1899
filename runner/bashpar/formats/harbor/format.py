"""Courses of Harbor tasks."""

import asyncio
import contextlib
import os
import shlex
from collections.abc import Iterator, Set
from hashlib import sha256
from pathlib import Path
from typing import Any

from bashpar.background import cancel_and_wait
from bashpar.errors import ConflictError, InvalidError
from bashpar.formats.format import Format, Resources
from bashpar.formats.harbor import sending
from bashpar.formats.harbor.course import TaskPins, TaskRoom, load_course
from bashpar.formats.harbor.engine import SOLUTION_TIMEOUT_S, SOLVE, Engine, solution_in
from bashpar.formats.harbor.examiner import TaskExaminer
from bashpar.formats.harbor.game import TaskGame
from bashpar.formats.harbor.looking import TaskInspector, grades_of
from bashpar.formats.harbor.pin import Pin
from bashpar.formats.harbor.proof import Proof
from bashpar.formats.harbor.proof_cache import ProofCache
from bashpar.formats.harbor.sending import LISTING, Listed
from bashpar.formats.harbor.task import name_of, read_task, task_folders
from bashpar.formats.solving import SolverPlayer
from bashpar.league.admission import Application
from bashpar.runs.calls import Calls
from bashpar.sandbox.backend import NoRoomError, root_refusal
from bashpar.seasons.course import Course
from bashpar.seasons.definition import SeasonFile
from bashpar.seasons.pinning import Pinning
from bashpar.tables import Table

_PROOFS_AT_ONCE = min(max((os.cpu_count() or 1) // 2, 2), 8)
"""Tests that time their answer would come out flaky on a machine with no core to spare."""


class HarborTasks(Format):
    seeded = False
    load = staticmethod(load_course)
    examiner = staticmethod(TaskExaminer)
    inspector = TaskInspector
    grades = staticmethod(grades_of)

    @staticmethod
    def rooms_in(pack: Path) -> list[str]:
        return [name_of(folder) for folder in task_folders(pack)]

    @staticmethod
    def read(path: Path, file: SeasonFile, name: str) -> str:
        course, origin = file.courses[name], f"{path}: courses.{name}"
        if course.dials or course.target_to_par is not None:
            raise InvalidError(f"{origin}: Harbor tasks have no dials; remove any, and the target")
        try:
            folders = sending.find_tasks(course.pack_folders(path), course.room_names)
        except InvalidError as error:
            raise InvalidError(f"{origin}: {error}") from None
        return LISTING.dump_json([*map(sending.list_task, folders)]).decode()

    @staticmethod
    def attachments(source: str) -> dict[str, str]:
        return {piece: it.folder for it in LISTING.validate_json(source) for piece in it.pieces}

    @staticmethod
    def read_attachments(origin: str, wanted: Set[str]) -> Iterator[bytes]:
        pieces = sending.pieces_of(read_task(Path(origin)))
        return (piece for piece in pieces if sha256(piece).hexdigest() in wanted)

    @staticmethod
    async def pin(pinning: Pinning) -> TaskPins:
        """A task that can't be offered is left out, unless the season's file names it."""
        course, tasks = pinning.course, pinning.rooms(LISTING)
        rooms, sources, refusals = [], {}, []
        for task, proof in zip(tasks, await _prove_all(pinning, tasks), strict=True):
            if proof.pin and (proof.status == "proven" or not course.holdout):
                rooms.append(_room(pinning, proof.pin, proof.status))
                sources[f"{task.name}/tests"] = proof.pin.digests["tests"]
                if proof.status != "proven":
                    pinning.report(f"{proof.status}: {proof.detail}")
                continue
            unfit = f"a holdout takes only proven tasks, and this is {proof.status}: "
            refusals.append(f"{unfit if proof.pin else ''}{proof.detail}")
            if not course.rooms:
                pinning.report(f"left out: {refusals[-1]}")
        if not rooms or (course.rooms and refusals):
            raise InvalidError("\n".join(["the season isn't frozen; mend these tasks:", *refusals]))
        return TaskPins(rooms=rooms, sources=sources)

    @staticmethod
    def pins_table(name: str, pins: dict[str, Any]) -> Table:
        tasks = pins["rooms"]
        rows = [(it["name"], it["status"], it["carry"], it["pin_sha256"][:16]) for it in tasks]
        return Table(("room", "proof", "carries", "pin"), rows, name)

    def __init__(self, resources: Resources) -> None:
        super().__init__(resources)
        self._images_seen: set[str | None] = set()

    async def check(self, course: Course, application: Application) -> None:
        if application.mode == "ranked":
            raise ConflictError(
                f"{application.course} has Harbor tasks, whose answers can be remembered, so they "
                "rank only in a holdout; practice works"
            )
        backend = self.resources.referees().sandboxes.backend
        # In a crowded cluster, the run waits for the proof with its clock stopped.
        with contextlib.suppress(NoRoomError):
            if refusal := await root_refusal(backend):
                raise ConflictError(refusal)
        for image in course.images - self._images_seen:
            if not await backend.has_image(image or ""):
                fix = "restore it from a backup, or freeze the tasks again"
                raise ConflictError(f"this server lacks the pinned image {image}; {fix}")
            self._images_seen.add(image)

    def game(self, calls: Calls) -> TaskGame:
        return TaskGame(calls, self.resources)

    async def solve_room(self, source: str, player: SolverPlayer) -> None:
        listed = next(it for it in LISTING.validate_json(source) if it.name == player.room.name)
        task = await asyncio.to_thread(sending.receive, self.resources.blobs, listed)
        if "solve.sh" not in task.solution:
            raise InvalidError(f"{task.name} has no solution/solve.sh")
        async with solution_in(player.sandbox, task) as variables:
            command = shlex.join(["env", *map("=".join, variables.items()), SOLVE])
            # What it prints would go into the ledger, and may quote it.
            await player.run(f"{command} >/dev/null 2>&1", SOLUTION_TIMEOUT_S)
        await player.submit({})


async def _prove_all(pinning: Pinning, tasks: list[Listed]) -> list[Proof]:
    workshop, places = pinning.workshop, asyncio.Semaphore(_PROOFS_AT_ONCE)
    engine = Engine(pinning.referees.sandboxes, workshop.blobs, workshop.packages)
    proofs = ProofCache(workshop.home, engine)

    async def prove(listed: Listed) -> Proof:
        if listed.refusal:
            return Proof("broken", listed.refusal)
        async with places:
            if proof := await proofs.recall(listed.pieces):
                return proof
            pinning.report(f"proving {pinning.name}/{listed.name}")
            task = await asyncio.to_thread(sending.receive, workshop.blobs, listed)
            return await proofs.prove(task, listed.pieces)

    proving = [asyncio.create_task(prove(task)) for task in tasks]
    try:
        return await asyncio.gather(*proving)
    finally:
        await cancel_and_wait(*proving)


def _room(pinning: Pinning, pin: Pin, status: Any) -> TaskRoom:
    return TaskRoom(
        name=pin.name,
        status=status,
        brief=pin.brief,
        container=pin.room,
        agent_user=pin.agent_user,
        time_limit_s=pin.time_limit_s,
        carry=pin.carry,
        verifier_image=pin.verifier.image,
        pin_sha256=pinning.keep(pin.model_dump_json(indent=1, by_alias=True).encode()),
    )
