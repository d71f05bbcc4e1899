"""The checks that run the pinned code: each instance, each verdict and each program again."""

import asyncio
import contextlib
from collections.abc import (
    AsyncGenerator,
    Awaitable,
    Callable,
    Coroutine,
    Iterator,
    Mapping,
    Sequence,
)
from dataclasses import replace
from functools import partial
from typing import Any

from bashpar.audit.documents import Documents
from bashpar.audit.ordering import in_order
from bashpar.audit.report import Check, DiffersError, NotMadeError, expect, make_later
from bashpar.audit.transcript import Attempt, work_digest
from bashpar.formats.courses.grading import STEADY, Grade, grade
from bashpar.formats.courses.instrument_checks import Reading, UnanswerableError, check_readings
from bashpar.formats.courses.instruments import Instruments
from bashpar.formats.courses.layout import Layout, generate
from bashpar.formats.courses.pins import rooms_of
from bashpar.formats.courses.programs import Job, run_program
from bashpar.formats.courses.room import Room
from bashpar.formats.courses.states import State, preserved_state
from bashpar.formats.preserved import require_modest
from bashpar.judging.referees import Referees, RoomError
from bashpar.judging.shares import Headroom
from bashpar.kit import Earlier
from bashpar.rules.seeds import room_seed
from bashpar.sandbox.backend import Backend
from bashpar.sandbox.sandbox import SMALL_BYTES

_CHECKS_AT_ONCE = 2
_CHECKS_AHEAD = 32

_Job = Callable[[], Coroutine[Any, Any, Check | None]]


async def fit(room: Room, backend: Backend) -> Room:
    """Put the backend's own image in the place of each pinned one that it doesn't have."""
    return (await _fit_course([room], backend))[0]


async def _fit_course(rooms: Sequence[Room], backend: Backend) -> list[Room]:
    code = rooms[0].code
    pinned = {code.image, *(room.spec.image for room in rooms)}
    held = {image: image for image in pinned if image and await backend.has_image(image)}
    codes = [replace(room.code, image=held.get(code.image or "")) for room in rooms]
    specs = (replace(room.spec, image=held.get(room.spec.image or "")) for room in rooms)
    fitted = zip(rooms, codes, specs, strict=True)
    return [replace(room, code=own, spec=spec) for room, own, spec in fitted]


def lacking_image(documents: Documents, index: int, fitted: Room, backend: Backend) -> str | None:
    """Name the pinned image without which a room's programs can't be run again as in play."""
    pinned = rooms_of(documents.course)[index].spec
    # Bubblewrap plays a room without its image, so there the image was never part of the run.
    imageless = backend.name == documents.transcript.opening.backend == "bubblewrap"
    return None if imageless or fitted.spec == pinned else pinned.image


async def regrade(
    documents: Documents,
    readings: Mapping[int, Sequence[Reading]],
    get_referees: Callable[[], Referees],
) -> AsyncGenerator[Check, None]:
    """Yield the checks in the order of play.

    Raises:
        SandboxUnavailableError: The engine is away.
        NotMadeError: Something else is lacking.
        OverLimitError
    """
    if (seed := documents.disclosure.seed) is None:
        raise NotMadeError("it needs the seed; fetch the bundle again later")
    require_modest(documents)
    referees = get_referees()
    visited = rooms_of(documents.course)[: len(documents.transcript.visits)]
    again = [
        _RoomAgain(documents, referees, index, room, seed)
        for index, room in enumerate(await _fit_course(visited, referees.sandboxes.backend))
    ]
    jobs = (job for at, room in enumerate(again) for job in room.checks(readings.get(at, ())))
    checks = in_order(jobs, documents.allowance, at_once=_CHECKS_AT_ONCE, ahead=_CHECKS_AHEAD)
    async with contextlib.aclosing(checks):
        async for check in checks:
            # A verdict may have been checked before its instance was found to be wrong.
            if check and (check.name == "instance" or not again[check.room or 0].wrong):
                yield check


class _RoomAgain:
    """Each check takes the attempts before its own from the ledger, so none waits for another."""

    def __init__(
        self, documents: Documents, referees: Referees, index: int, room: Room, run_seed: str
    ) -> None:
        self._documents, self._referees = documents, referees
        self._index, self._room = index, room
        self._lacking_image = lacking_image(documents, index, room, referees.sandboxes.backend)
        self._visit = documents.transcript.visits[index]
        self._seed = room_seed(run_seed, documents.course.rooms_before + index)
        self._where = f"room {index + 1} {room.name}"
        self.wrong = False
        """The seed is known to give another instance than the one played."""

    def checks(self, readings: Sequence[Reading]) -> Iterator[_Job]:
        yield self._check_instance
        if readings:
            yield partial(self._check_instruments, readings)
        for number, attempt in enumerate(self._visit.attempts, start=1):
            yield partial(self._check_attempt, "verdict", self._rejudge, number)
            if attempt.outputs:
                yield partial(self._check_attempt, "re-run", self._rerun, number)

    async def _check_instance(self) -> Check:
        check = await make_later("instance", self._instance(), self._where)
        self.wrong = check.status == "failed"
        return replace(check, room=self._index)

    async def _check_instruments(self, readings: Sequence[Reading]) -> Check:
        recorded = None

        async def examine() -> str:
            nonlocal recorded
            visit, budgets = self._visit, (await self._generate()).budgets
            instruments = Instruments(self._referees, self._room, self._seed, budgets)
            failed_at = [each.seq for each in visit.attempts if each.outcome == "failed"]
            try:
                return await check_readings(instruments, readings, failed_at)
            except UnanswerableError:
                # Marked as a step that didn't reproduce, it caps the room and holds no run back.
                recorded = "accepted"
                raise

        check = await make_later("instruments", examine(), self._where)
        return replace(check, room=self._index, recorded=recorded)

    async def _check_attempt(
        self, name: str, examine: Callable[[Attempt, Headroom, bool], Awaitable[str]], number: int
    ) -> Check | None:
        if self.wrong:
            return None
        attempt = self._visit.attempts[number - 1]
        # A busy machine, or a program that is right only mostly, mustn't lose a room on one try.
        for steady in STEADY:
            async with self._referees.shares.headroom() as headroom:
                examining = examine(attempt, headroom, steady)
                check = await make_later(name, examining, f"{self._where}, attempt {number}")
            if check.status != "failed":
                break
        return replace(check, room=self._index, recorded=attempt.outcome)

    async def _instance(self) -> str:
        visit, layout = self._visit, await self._generate()
        expect("the instance's digest", expected=layout.digest, found=visit.opened.digest)
        expect("the minimal clear", expected=layout.minimal, found=visit.minimal)
        if layout.brief.strip() not in visit.opened.brief:
            raise DiffersError("the entrant wasn't shown the brief that the seed gives")
        return f"the seed gives the room that was played, {layout.digest[:16]}"

    async def _generate(self) -> Layout:
        # It ran once already, so a first failure is more likely the machine's than its own.
        with contextlib.suppress(RoomError):
            return await generate(self._referees, self._room, self._seed)
        try:
            return await generate(self._referees, self._room, self._seed)
        except RoomError as error:
            raise DiffersError(f"the pinned generator fails: {str(error)[-300:]}") from None

    async def _rejudge(self, attempt: Attempt, headroom: Headroom, steady: bool) -> str:
        if attempt.snapshot is None:
            return "failed, as the room's state could not be copied; there is nothing to judge"
        snapshot = await read_state(self._documents, attempt.snapshot, headroom)
        digest = attempt.outputs
        outputs = await read_outputs(self._documents, digest, headroom) if digest else None
        graded = await self._grade(attempt, snapshot, outputs, _refuse_to_run, steady)
        _require_outcome(attempt, graded, "the preserved state")
        if work_digest(graded.work) != attempt.work_sha256:
            raise DiffersError(f"entry {attempt.seq}: the work recorded isn't that in the snapshot")
        return f"{attempt.outcome}, as recorded{'; the referee crashes' if graded.crash else ''}"

    async def _rerun(self, attempt: Attempt, headroom: Headroom, steady: bool) -> str:
        if self._lacking_image or attempt.snapshot is None:
            raise NotMadeError(f"it needs the pinned image {self._lacking_image}")
        snapshot = await read_state(self._documents, attempt.snapshot, headroom)
        run = partial(run_program, self._referees.sandboxes, self._room.spec, headroom, spare=False)
        graded = await self._grade(attempt, snapshot, None, run, steady)
        _require_outcome(attempt, graded, "the program, run again,")
        return f"{attempt.outcome} again, in a fresh container"

    async def _grade(
        self,
        attempt: Attempt,
        snapshot: State,
        outputs: bytes | None,
        run: Callable[[Job], Awaitable[bytes]],
        steady: bool,
    ) -> Grade:
        before = (each for each in self._visit.attempts if each.seq < attempt.seq)
        earlier = [Earlier(each.args, each.outcome) for each in before]
        state = attempt.args, earlier, snapshot.packed, outputs
        return await grade(
            self._referees,
            self._room,
            self._seed,
            *state,
            run=run,
            steady=steady,
            files=snapshot.files,
        )


async def read_state(documents: Documents, digest: str, headroom: Headroom) -> State:
    if documents.blob_sizes[digest] > SMALL_BYTES:
        await headroom.enlarge()
    file_by_file = documents.course.file_by_file
    return await asyncio.to_thread(preserved_state, documents.blobs, digest, file_by_file)


async def read_outputs(documents: Documents, digest: str, headroom: Headroom) -> bytes:
    if documents.blob_sizes[digest] > SMALL_BYTES:
        await headroom.enlarge()
    return await asyncio.to_thread(documents.evidence.blob, digest)


async def _refuse_to_run(_: Job) -> bytes:
    raise DiffersError("the verdict needs the outputs of the entrant's program, and has none")


def _require_outcome(attempt: Attempt, graded: Grade, source: str) -> None:
    if graded.outcome != attempt.outcome:
        found = f"{graded.outcome}{', by a crash of the referee' if graded.crash else ''}"
        raise DiffersError(
            f"entry {attempt.seq} records {attempt.outcome}, but {source} is judged {found}"
        )
