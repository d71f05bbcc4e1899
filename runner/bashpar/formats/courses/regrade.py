"""The checks that run the pinned code: each instance, each verdict and each program again."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial

from bashpar.audit.documents import Documents
from bashpar.audit.report import Check, DiffersError, NotMadeError, expect, make_later
from bashpar.audit.transcript import Attempt, work_digest
from bashpar.formats.courses.grading import STEADY, Grade, grade
from bashpar.formats.courses.instrument_checks import Reading, UnanswerableError, check_readings
from bashpar.formats.courses.instruments import Instruments
from bashpar.formats.courses.layout import Layout, RoomInstance, generate
from bashpar.formats.courses.pins import rooms_of
from bashpar.formats.courses.programs import Job, run_program
from bashpar.formats.courses.room import Room
from bashpar.formats.courses.states import State, preserved_state
from bashpar.judging.referees import Referees, RoomError
from bashpar.judging.shares import Headroom
from bashpar.kit import Earlier
from bashpar.rules.seeds import room_seed
from bashpar.sandbox.backend import Backend
from bashpar.sandbox.sandbox import SMALL_BYTES

_Job = Callable[[], Awaitable[Check | None]]


async def fit(rooms: Sequence[Room], backend: Backend) -> list[Room]:
    """Put the backend's own image in the place of each pinned one that it doesn't have."""
    code = rooms[0].code
    pinned = {code.image, *(room.spec.image for room in rooms)}
    held = {image: image for image in pinned if image and await backend.has_image(image)}
    codes = [replace(room.code, image=held.get(code.image or "")) for room in rooms]
    specs = (replace(room.spec, image=held.get(room.spec.image or "")) for room in rooms)
    fitted = zip(rooms, codes, specs, strict=True)
    return [replace(room, code=own, spec=spec) for room, own, spec in fitted]


class Revisit:
    """A room of a run whose seed is known, ready for its attempts to be judged again."""

    def __init__(self, documents: Documents, referees: Referees, index: int, fitted: Room) -> None:
        self._documents, self._referees, self._index = documents, referees, index
        self.visit = documents.transcript.visits[index]
        seed = room_seed(documents.disclosure.seed or "", documents.course.rooms_before + index)
        self._instance = RoomInstance(referees, fitted, seed)

    async def generate(self) -> Layout:
        # It ran once already, so a first failure is more likely the machine's than its own.
        with contextlib.suppress(RoomError):
            return await generate(self._instance)
        try:
            return await generate(self._instance)
        except RoomError as error:
            raise DiffersError(f"the pinned generator fails: {str(error)[-300:]}") from None

    async def _state(self, digest: str, headroom: Headroom) -> State:
        documents = self._documents
        if documents.blob_sizes[digest] > SMALL_BYTES:
            await headroom.enlarge()
        file_by_file = documents.course.file_by_file
        return await asyncio.to_thread(preserved_state, documents.blobs, digest, file_by_file)

    async def _outputs(self, digest: str, headroom: Headroom) -> bytes:
        if self._documents.blob_sizes[digest] > SMALL_BYTES:
            await headroom.enlarge()
        return await asyncio.to_thread(self._documents.evidence.blob, digest)

    def _runner(self, headroom: Headroom) -> Callable[[Job], Awaitable[bytes]]:
        """Raise NotMadeError if the room's programs can't be run again as in play."""
        sandboxes, spec = self._referees.sandboxes, self._instance.room.spec
        pinned = rooms_of(self._documents.course)[self._index].spec
        # Bubblewrap plays a room without its image, so there the image was never part of the run.
        backends = {sandboxes.backend.name, self._documents.transcript.opening.backend}
        if spec != pinned and backends != {"bubblewrap"}:
            raise NotMadeError(f"it needs the pinned image {pinned.image}")
        return partial(run_program, sandboxes, spec, headroom, spare=False)

    def _before(self, attempt: Attempt) -> list[Earlier]:
        return [Earlier(it.args, it.outcome) for it in self.visit.attempts if it.seq < attempt.seq]


class RoomAgain(Revisit):
    """Each check takes the attempts before its own from the ledger, so none waits for another."""

    wrong = False
    """The seed is known to give another instance than the one played."""

    @property
    def _where(self) -> str:
        return f"room {self._index + 1} {self._instance.room.name}"

    def checks(self, readings: Sequence[Reading]) -> Iterator[_Job]:
        yield self._check_instance
        if readings:
            yield partial(self._check_instruments, readings)
        for number, attempt in enumerate(self.visit.attempts, start=1):
            yield partial(self._check_attempt, "verdict", self._rejudge, number)
            if attempt.outputs:
                yield partial(self._check_attempt, "re-run", self._rerun, number)

    async def _check_instance(self) -> Check:
        check = await make_later("instance", self._compare_instance(), self._where)
        self.wrong = check.status == "failed"
        return replace(check, room=self._index)

    async def _check_instruments(self, readings: Sequence[Reading]) -> Check:
        recorded = None

        async def examine() -> str:
            nonlocal recorded
            visit, budgets = self.visit, (await self.generate()).budgets
            instruments = Instruments(self._instance, budgets)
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
        attempt = self.visit.attempts[number - 1]
        # A busy machine, or a program that is right only mostly, mustn't lose a room on one try.
        for steady in STEADY:
            async with self._referees.shares.headroom() as headroom:
                examining = examine(attempt, headroom, steady)
                check = await make_later(name, examining, f"{self._where}, attempt {number}")
            if check.status != "failed":
                break
        return replace(check, room=self._index, recorded=attempt.outcome)

    async def _compare_instance(self) -> str:
        visit, layout = self.visit, await self.generate()
        expect("the instance's digest", expected=layout.digest, found=visit.opened.digest)
        expect("the minimal clear", expected=layout.minimal, found=visit.minimal)
        if layout.brief.strip() not in visit.opened.brief:
            raise DiffersError("the entrant wasn't shown the brief that the seed gives")
        return f"the seed gives the room that was played, {layout.digest[:16]}"

    async def _rejudge(self, attempt: Attempt, headroom: Headroom, steady: bool) -> str:
        if attempt.snapshot is None:
            return "failed, as the room's state could not be copied; there is nothing to judge"
        state = await self._state(attempt.snapshot, headroom)
        outputs = await self._outputs(attempt.outputs, headroom) if attempt.outputs else None
        move = attempt.args, self._before(attempt), state, outputs
        graded = await grade(self._instance, *move, run=_refuse_to_run, steady=steady)
        _require_outcome(attempt, graded, "the preserved state")
        if work_digest(graded.work) != attempt.work_sha256:
            raise DiffersError(f"entry {attempt.seq}: the work recorded isn't that in the snapshot")
        return f"{attempt.outcome}, as recorded{'; the referee crashes' if graded.crash else ''}"

    async def _rerun(self, attempt: Attempt, headroom: Headroom, steady: bool) -> str:
        # The documents are sound, so an attempt with outputs has a snapshot.
        run, state = self._runner(headroom), await self._state(attempt.snapshot or "", headroom)
        move = attempt.args, self._before(attempt), state
        graded = await grade(self._instance, *move, run=run, steady=steady)
        _require_outcome(attempt, graded, "the program, run again,")
        return f"{attempt.outcome} again, in a fresh container"


async def _refuse_to_run(_: Job) -> bytes:
    raise DiffersError("the verdict needs the outputs of the entrant's program, and has none")


def _require_outcome(attempt: Attempt, graded: Grade, source: str) -> None:
    if graded.outcome != attempt.outcome:
        found = f"{graded.outcome}{', by a crash of the referee' if graded.crash else ''}"
        raise DiffersError(
            f"entry {attempt.seq} records {attempt.outcome}, but {source} is judged {found}"
        )
