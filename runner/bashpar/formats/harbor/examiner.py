"""What the audit of a run adds for Harbor tasks: each attempt is graded again, offline."""

import asyncio
import math
from collections.abc import AsyncGenerator, Callable
from dataclasses import replace
from functools import partial

import msgspec

from bashpar.audit.documents import Documents, Examiner
from bashpar.audit.limits import Allowance
from bashpar.audit.report import Check, DiffersError, NotMadeError, expect, make, make_later
from bashpar.audit.transcript import Attempt, Visit, work_digest
from bashpar.formats.harbor.course import Graded, TaskCourse, TaskRoom, load_course
from bashpar.formats.harbor.engine import Engine, arguments
from bashpar.formats.harbor.pin import Container, Pin
from bashpar.judging.referees import Referees
from bashpar.packages import Packages
from bashpar.rules.entries import Opening
from bashpar.rules.ledger import Entry
from bashpar.sandbox.backend import Backend, WritableRoots
from bashpar.seasons.manifest import Manifest
from bashpar.seasons.pinning import ReadBlob
from bashpar.store.trees import Tree
from bashpar.wording import counted

_REGRADES = 3
_MODEST_MEMORY_MB, _MODEST_PROCESSES, _MODEST_DISK_MB = 4096, 4096, 20_480


class TaskExaminer(Examiner):
    course: TaskCourse

    def __init__(
        self, manifest: Manifest, name: str, read_blob: ReadBlob, allowance: Allowance
    ) -> None:
        self.course = load_course(manifest, name, read_blob)
        self.pinned = f"the images and briefs of {counted(len(self.course.rooms), 'Harbor task')}"

    def read(self, entry: Entry) -> None:
        if entry.header.kind == "sample":
            raise ValueError("only a world task has samples")

    async def regrade(
        self, documents: Documents, referees: Callable[[], Referees]
    ) -> AsyncGenerator[Check, None]:
        opening, visits = documents.transcript.opening, documents.transcript.visits
        for index, (task, visit) in enumerate(zip(self.course.rooms, visits, strict=False)):
            where = f"room {index + 1} {task.name}"
            instance = make("instance", partial(_check_room, opening, task, visit), where)
            yield replace(instance, room=index)
            if not visit.attempts or documents.course.is_withdrawn(index):
                continue
            if documents.disclosure.seed is None:
                raise NotMadeError("it needs the tests; fetch the bundle when its season closes")
            pin = await asyncio.to_thread(task.pin, documents.blobs)
            await require_startable(documents, referees().sandboxes.backend, pin.verifier)
            for number, attempt in enumerate(visit.attempts, start=1):
                examining = _regrade(documents, referees(), pin, attempt)
                check = await make_later("verdict", examining, f"{where}, attempt {number}")
                yield replace(check, room=index, recorded=attempt.outcome)


async def require_startable(documents: Documents, backend: Backend, container: Container) -> None:
    """A bundle sets its own containers' limits, so only a trusted signer may set them high."""
    limits = container.limits
    if documents.trust.key is None and (
        limits.memory_mb > _MODEST_MEMORY_MB
        or limits.processes > _MODEST_PROCESSES
        or container.root_mb > _MODEST_DISK_MB
    ):
        asked = f"{limits.memory_mb} MB of memory and {container.root_mb} MB of disk"
        raise NotMadeError(f"a task asks for {asked}; that needs --key")
    if not isinstance(backend, WritableRoots):
        raise NotMadeError(f"Harbor tasks don't run on {backend.name}; use Docker")
    if not await backend.has_image(container.image):
        raise NotMadeError(f"it needs the pinned image {container.image}, which an export holds")


def _check_room(opening: Opening, task: TaskRoom, visit: Visit) -> str:
    if opening.mode == "ranked" or (opening.mode == "holdout" and task.status != "proven"):
        raise DiffersError("only a proven task ranks, and only in a holdout")
    expect("the task's pin", expected=task.pin_sha256, found=visit.opened.digest)
    expect("the minimal clear", expected=1, found=visit.minimal)
    if task.brief not in visit.opened.brief:
        raise DiffersError("the entrant wasn't shown the task's brief")
    return f"it is the {task.status} task that was pinned, {task.pin_sha256[:16]}"


async def _regrade(documents: Documents, referees: Referees, pin: Pin, attempt: Attempt) -> str:
    if attempt.snapshot is None:
        return "failed, as the room's state could not be copied; there is nothing to judge"
    blobs, where = documents.blobs, f"entry {attempt.seq}"
    tree = Tree(blobs, attempt.snapshot)
    if work_digest(await asyncio.to_thread(arguments, pin, tree)) != attempt.work_sha256:
        raise DiffersError(f"{where}: the work recorded isn't that in the snapshot")
    if attempt.outputs is None:
        raise DiffersError(f"{where}: its reward wasn't recorded")
    stored = msgspec.json.decode(await asyncio.to_thread(blobs.get, attempt.outputs), type=Graded)
    recorded = "cleared" if stored.grade.passed else "failed"
    expect(f"the outcome of {where}", expected=recorded, found=attempt.outcome)
    engine = Engine(referees.sandboxes, blobs, Packages(blobs))
    # A busy machine, or an answer that is right only mostly, mustn't lose a room on one try.
    for _ in range(_REGRADES):
        left = documents.allowance.seconds_left()
        try:
            async with (
                asyncio.timeout(None if left == math.inf else left),
                referees.shares.verifiers.turn(),
            ):
                grade = await engine.grade(pin, tree)
        except TimeoutError:
            raise documents.allowance.out_of_time() from None
        if grade.passed == stored.grade.passed:
            return f"{attempt.outcome}, as recorded, in a fresh container"
    found = "passes" if grade.passed else f"fails: {grade.cause or grade.rewards}"
    raise DiffersError(f"{where} records {attempt.outcome}, but graded again it {found}")
