"""Proves one room on one seed, at one setting of its dials."""

import asyncio
import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from bashpar.errors import InvalidError
from bashpar.formats.courses import forgeries
from bashpar.formats.courses.bench import Bench, Move
from bashpar.formats.courses.grading import Grade, with_trail
from bashpar.formats.courses.instruments import Instruments
from bashpar.formats.courses.layout import Layout, RoomInstance, generate
from bashpar.formats.courses.room import Room
from bashpar.formats.courses.solvers import NEAR_MISS
from bashpar.judging.referees import RoomError
from bashpar.kit import Budget, Earlier, Node, Snapshot

_EXAMPLES = 2
_CLOCK_TICK_S = 1.0
_ONLY_DICE = "use only the dice, and no random, hash(), set order or clock"


@dataclass(frozen=True)
class Solution:
    """The reference solver's first step on one seed, to be tried on the others."""

    answer_hash: str
    args: Mapping[str, Any]
    files: Mapping[str, Node]


class Proof:
    """Its methods add to `problems`, and raise RoomError where there is no going on."""

    def __init__(self, bench: Bench, room: Room, number: int) -> None:
        self.problems: list[str] = []
        self._bench, self._room, self._goal = bench, room, room.manifest.goal
        seed = hashlib.sha256(f"room check {number}".encode()).hexdigest()
        self._instance = RoomInstance(bench.referees, room, seed)
        # Other sources get another sandbox, whose Python has its own hash seed and addresses.
        twin = replace(room, code=room.code.patched({"twin.py": ""}))
        self._twin = replace(self._instance, room=twin)

    async def solution(self) -> Solution:
        layout, untouched, answer_hash = await self._enter()
        move = await self._move(layout, ())
        return Solution(answer_hash, move.args, forgeries.changed_files(untouched, move.snapshot))

    async def run(self, other: Solution, wrong_solvers: list[str]) -> None:
        layout, untouched, answer_hash = await self._enter()
        if self.problems:
            return
        if answer_hash == other.answer_hash:
            self.problems.append("the answer doesn't vary: another seed has the same one")
        await self._try_instruments(layout)
        moves, work = await self._solve(layout)

        # With every file on the trail, these fail on their merits and not at the gate.
        idle = Move(self._goal.example, with_trail(untouched))
        verdict = await self._must_fail("doing nothing, with the goal's example", idle)
        if not self._goal.args and verdict.work == work:
            self.problems.append(
                "a clear would count as a repeat of doing nothing; list what the entrant changes "
                "in the instance's work or probes"
            )
        junk = forgeries.with_junk_files(idle.snapshot)
        await self._must_fail("junk in every file", replace(idle, snapshot=junk))
        if (junk_args := forgeries.junk_args(self._goal)) != idle.args:
            await self._must_fail("junk arguments", replace(idle, args=junk_args))
        copied = Move(other.args, forgeries.with_files(idle.snapshot, other.files))
        await self._must_fail("another seed's answer", copied)

        unread = Move(moves[0].args, with_trail(moves[0].snapshot, Snapshot.parse(untouched).trail))
        await self._must_fail("the right answer without the trail", unread)
        for name, args in forgeries.one_argument_off(self._goal, moves[-1].args, other.args):
            what = f"the answer isn't unique: the right one with {name} = {args[name]!r:.80}"
            await self._must_fail(what, replace(moves[-1], args=args))
        if len(moves) > 1:
            again = replace(moves[0], earlier=moves[1].earlier)
            await self._must_fail("an accepted step, sent again", again)
        for name in wrong_solvers:
            await self._try_wrong_solver(layout, name)

    async def try_baseline(self) -> None:
        if not (await self._bench.play_baseline(self._instance)).cleared:
            self.problems.append("the baseline must clear the lowest dials, but didn't")

    async def try_probes(self) -> None:
        """Their output tells attempts apart, so one that drifts would make every repeat free."""
        if not (layout := await generate(self._instance)).probes:
            return
        await self._bench.lay_in(layout)
        before = Snapshot.parse(await self._bench.snapshot(layout)).probes
        await asyncio.sleep(_CLOCK_TICK_S)
        for name, probe in Snapshot.parse(await self._bench.snapshot(layout)).probes.items():
            if probe != before[name]:
                self.problems.append(
                    f"the probe {name} changes while nothing is done, so no attempt would count "
                    "as a repeat; keep times and process ids out of its output"
                )

    async def _move(
        self, layout: Layout, earlier: Sequence[Earlier], wrong: str | None = None
    ) -> Move:
        if self._bench.source.has_solver or wrong not in (None, NEAR_MISS):
            return await self._bench.move(layout, earlier, wrong)
        if layout.minimal != 1:
            raise RoomError("a planted answer is one goal action; set minimal to 1 or add a solver")
        return await self._bench.plant(self._instance, layout, wrong or "planted")

    async def _try_instruments(self, layout: Layout) -> None:
        """Each must answer its example alike in a batch and, in another process, one by one."""
        budgets = dict.fromkeys(layout.budgets, Budget(_EXAMPLES))
        own, twin = Instruments(self._instance, budgets), Instruments(self._twin, budgets)
        for name, instrument in self._room.manifest.instruments.items():
            examples = [instrument.example] * _EXAMPLES
            try:
                batch = json.loads(await own.ask(name, {"batch": examples}, 0))["answers"]
                singly = [json.loads(await twin.ask(name, each, 0))["answer"] for each in examples]
            except InvalidError as error:
                raise RoomError(f"an instrument must answer its example: {error}") from None
            if batch != singly:
                raise RoomError(f"{name} gave one question two different answers; {_ONLY_DICE}")

    async def _enter(self) -> tuple[Layout, bytes, str]:
        """Lay the room in. Returns its layout, its untouched snapshot and its answer's hash."""
        layout = await generate(self._instance)
        await self._bench.lay_in(layout)
        untouched = await self._bench.snapshot(layout)
        found, _ = await self._twin.call("inspect", {}, untouched, files=self._bench.files)
        if layout.budgets.keys() != self._room.manifest.instruments.keys():
            raise RoomError("the instance must have one budget for each instrument, and no others")
        if any(min(each.first, each.refill) < 0 for each in layout.budgets.values()):
            raise RoomError("a budget can't be negative")
        if found["instance"] != layout.digest:
            raise RoomError(f"the same seed gave two different instances; {_ONLY_DICE}")
        if layout.runs_program:
            again, _ = await self._instance.call("inspect", {}, untouched, files=self._bench.files)
            if again["suites"] != found["suites"]:
                raise RoomError(f"the same seed gave two different suites; {_ONLY_DICE}")
        self.problems += found["mistakes"]
        return layout, untouched, found["answer"]

    async def _solve(self, layout: Layout) -> tuple[list[Move], Mapping[str, str]]:
        """Return the reference solver's moves, and the declared work that it ends with."""
        if layout.minimal < 1:
            raise RoomError(f"minimal is {layout.minimal}; a clear takes at least 1 goal action")
        moves: list[Move] = []
        earlier: list[Earlier] = []
        for step in range(1, layout.minimal + 1):
            moves.append(await self._move(layout, earlier))
            verdict = await self._bench.grade(self._instance, moves[-1])
            expected = "cleared" if step == layout.minimal else "accepted"
            if verdict.outcome != expected:
                what = f"the reference solver's step {step} of {layout.minimal}"
                raise RoomError(
                    f"{what if self._bench.source.has_solver else 'the planted answer'} must be "
                    f"{expected}, but was {verdict.outcome}: {verdict.crash or verdict.feedback}"
                )
            earlier.append(Earlier(moves[-1].args, verdict.outcome))
        return moves, verdict.work

    async def _try_wrong_solver(self, layout: Layout, name: str) -> None:
        await self._bench.lay_in(layout)
        earlier: list[Earlier] = []
        while len(earlier) < layout.minimal:
            move = await self._move(layout, earlier, name)
            move = replace(move, snapshot=with_trail(move.snapshot))
            verdict = await self._judge(f"the wrong solver {name}", move)
            if verdict.outcome != "accepted":
                break
            earlier.append(Earlier(move.args, verdict.outcome))
        if verdict.outcome != "failed":
            self.problems.append(f"the wrong solver {name} must fail, but was {verdict.outcome}")
        elif not verdict.crash:
            again = await self._bench.grade(self._twin, move, verdict.outputs)
            if (again.outcome, again.feedback) != (verdict.outcome, verdict.feedback):
                self.problems.append(f"the same attempt got two different verdicts; {_ONLY_DICE}")

    async def _must_fail(self, what: str, move: Move) -> Grade:
        verdict = await self._judge(what, move)
        if verdict.outcome != "failed":
            self.problems.append(f"{what} must fail, but was {verdict.outcome}")
        return verdict

    async def _judge(self, what: str, move: Move) -> Grade:
        verdict = await self._bench.grade(self._instance, move)
        if verdict.crash:
            self.problems.append(f"the referee crashes on {what}: {verdict.crash}")
        return verdict
