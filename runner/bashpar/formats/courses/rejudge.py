"""Puts a room's preserved attempts before a corrected referee, for an amendment and its audit."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from functools import partial
from hashlib import sha256

from bashpar.audit.documents import Documents
from bashpar.audit.report import DiffersError, expect
from bashpar.audit.transcript import Attempt
from bashpar.formats.courses.grading import STEADY, Grade, grade
from bashpar.formats.courses.pins import rooms_of
from bashpar.formats.courses.programs import Job
from bashpar.formats.courses.regrade import Revisit, fit
from bashpar.formats.courses.room import Room
from bashpar.formats.courses.states import State
from bashpar.judging.referees import Referees
from bashpar.judging.shares import Headroom
from bashpar.kit import Earlier, Outcome
from bashpar.rules.rulings import Rejudged, SeasonRuling, Verdict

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
    recorded = [attempt.outcome for attempt in hearing.visit.attempts]
    return await hearing.verdicts(recorded, hearing.earned_outputs, keep)


async def check_rejudged(
    documents: Documents, referees: Referees, ruling: SeasonRuling, room: Rejudged, rerun: bool
) -> str:
    index, claimed = room.room, room.verdicts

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


class _Hearing(Revisit):
    """Its room is the amended one."""

    _played: Room

    @classmethod
    async def open(
        cls, documents: Documents, referees: Referees, ruling: SeasonRuling, index: int
    ) -> "_Hearing":
        courses = documents.course, await asyncio.to_thread(documents.amended, ruling)
        rooms = [rooms_of(each)[index] for each in courses]
        played, amended = await fit(rooms, referees.sandboxes.backend)
        hearing = cls(documents, referees, index, amended)
        hearing._played = played
        if (await hearing.generate()).digest != hearing.visit.opened.digest:
            raise DiffersError("the corrected sources change the room that was played")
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
        for position, attempt in enumerate(self.visit.attempts):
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
        attempt = self.visit.attempts[position]
        if attempt.outputs and job == await self._job_in_play(attempt, snapshot):
            return await self._outputs(attempt.outputs, headroom)
        return await self._runner(headroom)(job)

    async def _grade(
        self, position: int, earlier: Sequence[Earlier], outputs: _Outputs, steady: bool
    ) -> Grade:
        attempt = self.visit.attempts[position]
        if attempt.snapshot is None:
            return Grade("failed", "")
        async with self._referees.shares.headroom() as headroom:
            state = await self._state(attempt.snapshot, headroom)
            run = partial(outputs, position, state, headroom)
            return await grade(self._instance, attempt.args, earlier, state, run=run, steady=steady)

    async def _job_in_play(self, attempt: Attempt, state: State) -> Job | None:
        async def stop(job: Job) -> bytes:
            raise _AskedError(job)

        played = replace(self._instance, room=self._played)
        try:
            await grade(played, attempt.args, self._before(attempt), state, run=stop)
        except _AskedError as asked:
            job: Job = asked.args[0]
            return job
        return None
