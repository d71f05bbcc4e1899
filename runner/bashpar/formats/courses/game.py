"""Plays a course of seeded rooms."""

import asyncio
import hashlib
from collections.abc import Sequence
from functools import partial

import msgspec

from bashpar.formats.courses.grading import Grade, grade, prove_referee
from bashpar.formats.courses.instrument_calls import LiveInstruments
from bashpar.formats.courses.layout import Layout, RoomInstance, enter, generate
from bashpar.formats.courses.pins import rooms_of
from bashpar.formats.courses.programs import run_program
from bashpar.formats.courses.room import Room
from bashpar.formats.courses.states import State, capture, limit_bytes
from bashpar.formats.room_game import RoomGame, scoring_terms
from bashpar.judging.shares import Headroom
from bashpar.kit import Outcome
from bashpar.rules.entries import Judged
from bashpar.rules.rulings import WITHDRAWN_NOTICE
from bashpar.rules.seeds import room_seed
from bashpar.rules.settings import Rules
from bashpar.runs.game import Answer, Call
from bashpar.runs.shell import SHELL_TOOLS
from bashpar.sandbox.sandbox import RefusedError, Sandbox
from bashpar.wire import RoomView, Tool


class CourseGame(RoomGame):
    _layout: Layout
    _instruments: LiveInstruments
    _referee_proved = False

    async def enter(self) -> Sandbox:
        self._referee_proved = False
        sandbox, self._layout = await enter(self._instance)
        return sandbox

    async def show(self, *, resumed: bool) -> tuple[RoomView, str]:
        room, rooms, number = self._room, rooms_of(self.run.course), self.index + 1
        if resumed:
            self._layout = await generate(self._instance)
        layout = self._layout
        instruments = LiveInstruments(self.calls, self.index, self._instance, layout)
        await instruments.open(self.sandbox, resumed=resumed)
        self._instruments = instruments
        terms = WITHDRAWN_NOTICE if room.withdrawn else _terms(room, layout.minimal, self.run.rules)
        brief = "\n\n".join([self.heading, layout.brief.strip(), *instruments.terms(), terms])
        upcoming = room if layout.runs_program or number == len(rooms) else rooms[number]
        self.referees.sandboxes.keep_spares(upcoming.spec)
        # The room's files are in its container now, and would only fill the manager's memory.
        self._layout = msgspec.structs.replace(layout, nodes={})
        tools = course_tools([room])
        return RoomView(room.name, brief, tools, self.index, layout.minimal), layout.digest

    async def perform(self, call: Call) -> Answer:
        if call.tool in self._layout.budgets:
            return await self._instruments.perform(call)
        return await super().perform(call)

    async def judge(self, call: Call) -> tuple[Outcome, Judged]:
        self._room.manifest.goal.check(call.args)
        journal, snapshot_sha256 = self.run.journal, None
        async with self.referees.shares.headroom() as headroom:
            try:
                room = self.sandbox, self._room, self._layout.probes
                state = await capture(*room, journal.blobs, headroom.enlarge, self.keep_snapshot)
            except RefusedError as error:
                feedback = f"The room's state could not be copied for the referee: {error}."
                graded = Grade("failed", feedback, {"snapshot:": str(error)})
            else:
                graded, snapshot_sha256 = await asyncio.gather(
                    self._grade(call, state, headroom), self._keep(state)
                )
            return graded.outcome, Judged(
                output=graded.feedback,
                work=dict(graded.work),
                snapshot=snapshot_sha256,
                outputs=await journal.keep(graded.outputs) if graded.outputs else None,
                artifact=None,
            )

    @property
    def _room(self) -> Room:
        return rooms_of(self.run.course)[self.index]

    @property
    def _instance(self) -> RoomInstance:
        seed = room_seed(self.run.row.seed, self.run.course.rooms_before + self.index)
        return RoomInstance(self.referees, self._room, seed)

    async def _keep(self, state: State) -> str:
        return state.stored_as or await self.run.journal.keep(state.packed)

    async def _grade(self, call: Call, state: State, headroom: Headroom) -> Grade:
        instance, room = self._instance, self._room
        run = partial(run_program, self.referees.sandboxes, room.spec, headroom)
        graded = await grade(instance, call.args, self.history.earlier, state, run=run)
        if graded.crash:
            if not self._referee_proved:
                await prove_referee(instance, headroom)
                self._referee_proved = True
            digest = state.stored_as or hashlib.sha256(state.packed).hexdigest()
            await self.run.tell_admin(f"{room.name} crashed on snapshot {digest}: {graded.crash}")
        return graded


def course_tools(rooms: Sequence[Room]) -> list[Tool]:
    own = {}
    for room in rooms:
        for name, each in room.manifest.instruments.items():
            own[name] = Tool(name, each.description, each.input_schema)
        goal = room.manifest.goal
        own[goal.name] = Tool(goal.name, goal.description, goal.input_schema, goal=True)
    return [*SHELL_TOOLS, *own.values()]


def _terms(room: Room, minimal: int, rules: Rules) -> str:
    return (
        f"{scoring_terms(room.goal, minimal, rules)} There is an evidence gate: even the right "
        "answer fails until you, or a script of yours, have read the files that it depends on. "
        f"The room is /work, and the referee gets a copy of it (at most {limit_bytes(room) >> 20} "
        "MB), so keep scratch files in /tmp."
    )
