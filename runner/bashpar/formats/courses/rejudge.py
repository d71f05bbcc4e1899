"""Puts a room's preserved attempts before a corrected referee, for an amendment and its audit."""

import asyncio
import contextlib
from collections.abc import AsyncGenerator, Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256

from bashpar.audit.documents import Documents
from bashpar.audit.report import Check, DiffersError, NotMadeError, expect, make_later
from bashpar.formats.courses.grading import STEADY, Grade, grade
from bashpar.formats.courses.layout import generate
from bashpar.formats.courses.pins import rooms_of
from bashpar.formats.courses.programs import Job, run_program
from bashpar.formats.courses.regrade import fit, lacking_image, read_outputs, read_state
from bashpar.formats.courses.room import Room
from bashpar.formats.courses.states import State
from bashpar.judging.referees import Referees, RoomError
from bashpar.judging.shares import Headroom
from bashpar.kit import Earlier, Outcome
from bashpar.rules.rulings import SeasonRuling, Verdict
from bashpar.rules.seeds import room_seed

_Outputs = Callable[[int, State, Headroom, Job], Awaitable[bytes]]
"""Gives what the program prints, from an attempt's position and its snapshot."""


class _AskedError(Exception):
    """Carries a job out of a grading that was begun only to see it."""


async def rejudge(
    documents: Documents,
    referees: Referees,
    ruling: SeasonRuling,
    index: int,
    keep: Callable[[bytes], Awaitable[object]],
) -> list[Verdict]:
    """`keep` stores what a program printed.

    Raises:
        DiffersError: The corrected sources give another instance than the one that was played.
        NotMadeError: The room's image is lacking.
    """
    hearing = await _Hearing.open(documents, referees, ruling, index)
    recorded = [attempt.outcome for attempt in hearing.attempts]
    return await hearing.verdicts(recorded, hearing.earned_outputs, keep)


async def check_amendments(
    documents: Documents, get_referees: Callable[[], Referees]
) -> AsyncGenerator[Check, None]:
    for correction in documents.corrections:
        ruling = documents.rulings[correction.ruling - 1]
        for each in correction.rejudged:
            where = f"ruling {ruling.number}, room {each.room + 1} {each.card.name}"
            ran = any(verdict.outputs for verdict in each.verdicts)
            for rerun in (False, True) if ran else (False,):
                examining = _examine(
                    documents, get_referees(), ruling, each.room, each.verdicts, rerun
                )
                check = await make_later("amendment", examining, where)
                yield replace(check, room=each.room)


async def _examine(
    documents: Documents,
    referees: Referees,
    ruling: SeasonRuling,
    index: int,
    claimed: Sequence[Verdict],
    rerun: bool,
) -> str:
    async def kept_outputs(position: int, *_: object) -> bytes:
        if position >= len(claimed) or (digest := claimed[position].outputs) is None:
            raise DiffersError(f"attempt {position + 1} needs its program's outputs, and has none")
        return await asyncio.to_thread(documents.evidence.blob, digest)

    hearing = await _Hearing.open(documents, referees, ruling, index)
    outcomes = [verdict.outcome for verdict in claimed]
    found = await hearing.verdicts(outcomes, hearing.earned_outputs if rerun else kept_outputs)
    expect("the corrected verdicts", expected=[each.outcome for each in found], found=outcomes)
    how = "with the program run again where its suite changed" if rerun else "as the ruling has it"
    return f"the corrected referee finds {', '.join(outcomes)}, {how}"


class _Hearing:
    def __init__(
        self, documents: Documents, referees: Referees, index: int, played: Room, amended: Room
    ) -> None:
        self._documents, self._referees = documents, referees
        self._played, self._amended, self._index = played, amended, index
        self._visit = documents.transcript.visits[index]
        self._seed = room_seed(documents.disclosure.seed or "", index)
        self.attempts = self._visit.attempts

    @classmethod
    async def open(
        cls, documents: Documents, referees: Referees, ruling: SeasonRuling, index: int
    ) -> "_Hearing":
        courses = documents.course, await asyncio.to_thread(documents.amended, ruling)
        backend = referees.sandboxes.backend
        played, amended = [await fit(rooms_of(each)[index], backend) for each in courses]
        hearing = cls(documents, referees, index, played, amended)
        await hearing._require_same_instance()
        return hearing

    async def verdicts(
        self,
        presumed: Sequence[Outcome],
        outputs: _Outputs,
        keep: Callable[[bytes], Awaitable[object]] | None = None,
    ) -> list[Verdict]:
        """A presumed outcome stands if any of three tries reaches it, as in every re-grade."""
        verdicts: list[Verdict] = []
        earlier: list[Earlier] = []
        for position, attempt in enumerate(self.attempts):
            first = None
            for steady in STEADY:
                graded = await self._grade(position, earlier, outputs, steady)
                first = first or graded
                if position >= len(presumed) or graded.outcome == presumed[position]:
                    break
            else:
                graded = first or graded
            if keep and graded.outputs:
                await keep(graded.outputs)
            digest = sha256(graded.outputs).hexdigest() if graded.outputs else None
            verdicts.append(Verdict(graded.outcome, digest))
            if graded.outcome == "cleared":
                break
            earlier.append(Earlier(attempt.args, graded.outcome))
        return verdicts

    async def earned_outputs(
        self, position: int, snapshot: State, headroom: Headroom, job: Job
    ) -> bytes:
        """The preserved outputs still count if the corrected referee asks for the same cases."""
        attempt = self.attempts[position]
        if attempt.outputs and job == await self._job_in_play(position, snapshot):
            return await read_outputs(self._documents, attempt.outputs, headroom)
        sandboxes = self._referees.sandboxes
        if image := lacking_image(self._documents, self._index, self._amended, sandboxes.backend):
            raise NotMadeError(f"it needs the pinned image {image}")
        return await run_program(sandboxes, self._amended.spec, headroom, job, spare=False)

    async def _require_same_instance(self) -> None:
        # A first failure is more likely the machine's than the generator's.
        with contextlib.suppress(RoomError):
            if (await self._digest()) == self._visit.opened.digest:
                return
        try:
            if (await self._digest()) != self._visit.opened.digest:
                raise DiffersError("the corrected sources change the room that was played")
        except RoomError as error:
            raise DiffersError(f"the generator fails: {str(error)[-300:]}") from None

    async def _digest(self) -> str:
        return (await generate(self._referees, self._amended, self._seed)).digest

    async def _grade(
        self, position: int, earlier: Sequence[Earlier], outputs: _Outputs, steady: bool
    ) -> Grade:
        attempt = self.attempts[position]
        if attempt.snapshot is None:
            return Grade("failed", "")
        async with self._referees.shares.headroom() as headroom:
            snapshot = await read_state(self._documents, attempt.snapshot, headroom)
            run = partial(outputs, position, snapshot, headroom)
            state = self._seed, attempt.args, earlier, snapshot.packed
            return await grade(
                self._referees, self._amended, *state, run=run, steady=steady, files=snapshot.files
            )

    async def _job_in_play(self, position: int, snapshot: State) -> Job | None:
        async def stop(job: Job) -> bytes:
            raise _AskedError(job)

        attempts = self.attempts
        earlier = [Earlier(each.args, each.outcome) for each in attempts[:position]]
        state = self._seed, attempts[position].args, earlier, snapshot.packed
        try:
            await grade(self._referees, self._played, *state, run=stop, files=snapshot.files)
        except _AskedError as asked:
            job: Job = asked.args[0]
            return job
        return None
