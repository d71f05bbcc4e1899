"""The checks that run the pinned code: each instance, each verdict and each program again."""

import asyncio
import contextlib
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import replace
from functools import partial

from bashpar.audit.papers import Papers
from bashpar.audit.report import Check, DiffersError, NotMadeError, expect, make_later
from bashpar.audit.transcript import Attempt, Visit, work_digest
from bashpar.courses.grading import Grade, grade
from bashpar.courses.layout import Layout, generate
from bashpar.courses.programs import Job, run_cases
from bashpar.courses.referees import Referees, RoomError
from bashpar.courses.room import Room
from bashpar.kit import Earlier
from bashpar.kit.packing import unpack
from bashpar.rules.seeds import room_seed
from bashpar.sandbox.backend import Backend

_MODEST = {"memory_mb": 4096, "processes": 4096, "files": 1_000_000}


def require_modest(papers: Papers) -> None:
    """A bundle sets its own containers' limits, so only a trusted signer may set them high."""
    for name, most in _MODEST.items():
        if papers.trust.key is None and (asked := getattr(papers.manifest.limits, name)) > most:
            raise NotMadeError(f"its containers ask for {name} = {asked}; that needs --key")


async def fit(room: Room, backend: Backend) -> Room:
    """Put the backend's own image in the place of each pinned one that it doesn't have."""

    async def held(image: str | None) -> str | None:
        return image if image is None or await backend.has_image(image) else None

    code = replace(room.code, image=await held(room.code.image))
    return replace(room, code=code, spec=replace(room.spec, image=await held(room.spec.image)))


async def regrade(papers: Papers, seed: str, referees: Referees) -> AsyncIterator[Check]:
    """Raise SandboxUnavailableError if the engine is away, or NotMadeError if it is unsafe."""
    require_modest(papers)
    backend = referees.sandboxes.backend
    for index, visit in enumerate(papers.transcript.visits):
        pinned = papers.rooms[index]
        room = await fit(pinned, backend)
        # Bubblewrap plays a room without its image, so there the image was never part of the run.
        imageless = backend.name == papers.transcript.opening.backend == "bubblewrap"
        lacking = None if imageless or room.spec == pinned.spec else pinned.spec.image
        again = _RoomAgain(papers, referees, room, room_seed(seed, index), lacking)
        async for check in again.check(visit, f"room {index + 1} {room.name}"):
            yield replace(check, room=index)


class _RoomAgain:
    def __init__(
        self, papers: Papers, referees: Referees, room: Room, seed: str, lacking: str | None
    ) -> None:
        self._evidence, self._referees = papers.evidence, referees
        self._room, self._seed, self._lacking_image = room, seed, lacking
        self._earlier: list[Earlier] = []

    async def check(self, visit: Visit, where: str) -> AsyncIterator[Check]:
        yield (instance := await make_later("instance", self._instance(visit), where))
        if instance.status == "failed":
            return
        for number, attempt in enumerate(visit.attempts, start=1):
            subject, recorded = f"{where}, attempt {number}", attempt.outcome
            yield replace(
                await make_later("verdict", self._rejudge(attempt), subject), recorded=recorded
            )
            if attempt.outputs:
                yield replace(
                    await make_later("re-run", self._rerun(attempt), subject), recorded=recorded
                )
            self._earlier.append(Earlier(attempt.args, recorded))

    async def _instance(self, visit: Visit) -> str:
        layout = await self._generate()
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

    async def _rejudge(self, attempt: Attempt) -> str:
        if attempt.snapshot is None:
            return "failed, as the room's state could not be copied; there is nothing to judge"
        outputs = await self._blob(attempt.outputs) if attempt.outputs else None
        graded = await self._grade(attempt, attempt.snapshot, outputs, _refuse_to_run)
        _require_outcome(attempt, graded, "the preserved state")
        if work_digest(graded.work) != attempt.work_sha256:
            raise DiffersError(f"entry {attempt.seq}: the work recorded isn't that in the snapshot")
        return f"{attempt.outcome}, as recorded{'; the referee crashes' if graded.crash else ''}"

    async def _rerun(self, attempt: Attempt) -> str:
        if self._lacking_image or attempt.snapshot is None:
            raise NotMadeError(f"it needs the pinned image {self._lacking_image}")
        graded = await self._grade(attempt, attempt.snapshot, None, self._run)
        _require_outcome(attempt, graded, "the program, run again,")
        return f"{attempt.outcome} again, in a fresh container"

    async def _grade(
        self,
        attempt: Attempt,
        snapshot: str,
        outputs: bytes | None,
        run: Callable[[Job], Awaitable[bytes]],
    ) -> Grade:
        state = attempt.args, self._earlier, await self._blob(snapshot), outputs
        judge = partial(grade, self._referees, self._room, self._seed, *state, run=run)
        graded = await judge()
        differs = (
            graded.outcome != attempt.outcome or work_digest(graded.work) != attempt.work_sha256
        )
        # A busy machine or a restarting engine looks like this, and mustn't decide a score.
        if differs and (graded.crash or (outputs is None and _cut_short(graded))):
            return await judge()
        return graded

    async def _run(self, job: Job) -> bytes:
        with await self._referees.sandboxes.take(self._room.spec, spare=False) as sandbox:
            return await run_cases(sandbox, job)

    async def _blob(self, digest: str) -> bytes:
        return await asyncio.to_thread(self._evidence.blob, digest)


async def _refuse_to_run(_: Job) -> bytes:
    raise DiffersError("the verdict needs the outputs of the entrant's program, and has none")


def _require_outcome(attempt: Attempt, graded: Grade, source: str) -> None:
    if graded.outcome != attempt.outcome:
        found = f"{graded.outcome}{', by a crash of the referee' if graded.crash else ''}"
        raise DiffersError(
            f"entry {attempt.seq} records {attempt.outcome}, but {source} is judged {found}"
        )


def _cut_short(graded: Grade) -> bool:
    cases = unpack(graded.outputs)[0] if graded.outputs else ()
    return any(case["exit_code"] is None for case in cases)
