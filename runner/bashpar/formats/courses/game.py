"""Plays a course: one container for each room, and a verdict for each goal action."""

import asyncio
import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import msgspec

from bashpar.errors import InvalidError, TooLargeError
from bashpar.fair_share import on_behalf_of
from bashpar.formats.courses.grading import Grade, grade, prove_referee
from bashpar.formats.courses.instrument_calls import LiveInstruments, instrument_tools
from bashpar.formats.courses.layout import Layout, enter, generate
from bashpar.formats.courses.manifest import schema_mistake
from bashpar.formats.courses.programs import run_program
from bashpar.formats.courses.room import Room
from bashpar.judging.shares import Headroom
from bashpar.kit import Earlier, Outcome
from bashpar.rules.attempts import Classifier
from bashpar.rules.entries import Called, Judged, RoomOpened
from bashpar.rules.play import attempt_args
from bashpar.rules.seeds import room_seed
from bashpar.rules.settings import Rules
from bashpar.rules.signatures import artifact_claim
from bashpar.runs.calls import Calls
from bashpar.runs.game import Answer, Call
from bashpar.runs.live import LiveRun
from bashpar.runs.shell import SHELL_TOOLS, perform_shell
from bashpar.sandbox.link import SandboxClosedError
from bashpar.sandbox.sandbox import SNAPSHOT_BYTES, RefusedError, Sandbox
from bashpar.wire import RoomView, Tool

GOAL_ARGUMENT_BYTES = 64 << 10
_LAST_VERDICT_S = 1.0


class CourseGame:
    _sandbox: Sandbox
    _view: RoomView
    _probes: dict[str, str]
    _instruments: LiveInstruments

    def __init__(self, run: LiveRun, find_calls: Callable[[], Calls]) -> None:
        """`find_calls` returns the run's call path, which a room's scripts take too."""
        self._run, self._core, self._find_calls = run, run.core, find_calls
        self._rooms = run.season.rooms[run.row.course]
        self._index = -1
        self._artifact: str | None = None
        self._earlier: list[Earlier] = []
        self._classifier = Classifier(run.rules)
        self._referee_proved = False
        self._judging: asyncio.Task[Answer] | None = None

    async def open(self, *, resumed: bool) -> None:
        played = self._run.play.rooms
        if played:
            self._index = len(played) - 1
            await asyncio.to_thread(self._recall_attempts)
        if not played or played[-1].cleared_ms is not None:
            await self.advance()
            return
        self._sandbox = await self._run.reattach(self._role)
        layout = await generate(self._core.referees, self._room, self._seed)
        await self._show(layout, resumed=True)

    def room(self) -> RoomView:
        return self._view

    def all_tools(self) -> list[Tool]:
        return course_tools(self._rooms)

    async def perform(self, call: Call) -> Answer:
        if call.tool in self._instruments.budgets:
            return await self._instruments.perform(call)
        goal = self._room.manifest.goal
        if call.tool != goal.name:
            return Answer(await perform_shell(self._sandbox, call))
        if len(msgspec.json.encode(call.args)) > GOAL_ARGUMENT_BYTES:
            raise TooLargeError(
                f"the limit for a goal's arguments is {GOAL_ARGUMENT_BYTES >> 10} KB"
            )
        if mistake := schema_mistake(goal.input_schema, call.args):
            raise InvalidError(f"the arguments don't fit {goal.name}, at no cost: {mistake}")
        with on_behalf_of(self._run.row.entrant):
            judging = self._judging = asyncio.create_task(self._attempt(call))
        try:
            await asyncio.wait([judging])
        finally:
            judging.cancel()
        if judging.cancelled():
            raise SandboxClosedError
        return judging.result()

    async def advance(self) -> None:
        self._run.release(self._role)
        self._index += 1
        self._earlier, self._classifier = [], Classifier(self._run.rules)
        self._referee_proved = False
        with on_behalf_of(self._run.row.entrant):
            self._sandbox, layout = await enter(self._core.referees, self._room, self._seed)
        await self._run.hold(self._role, self._sandbox)
        await self._show(layout, resumed=False)
        meta = {"name": self._room.name, "minimal": layout.minimal}
        opened = RoomOpened(digest=layout.digest, brief=self._view.brief, artifact=self._artifact)
        await self._run.record("room", meta, opened)
        last = self._index + 1 == len(self._rooms)
        upcoming = self._room if layout.runs_program or last else self._rooms[self._index + 1]
        self._core.sandboxes.keep_spares(upcoming.spec)

    async def pause(self, paused: bool) -> None:
        """The run stops the room's processes, and a room has nothing else to stop."""

    async def finish(self) -> dict[str, Any] | None:
        """Drop an attempt that still waits, or giving up would lengthen its queue without end."""
        if self._judging and not self._judging.done():
            await asyncio.wait([self._judging], timeout=_LAST_VERDICT_S)
            self._judging.cancel()
        return None

    @property
    def _room(self) -> Room:
        return self._rooms[self._index]

    @property
    def _seed(self) -> str:
        return room_seed(self._run.row.seed, self._index)

    @property
    def _role(self) -> str:
        return f"room {self._index}"

    async def _show(self, layout: Layout, *, resumed: bool) -> None:
        room, calls = self._room, self._find_calls()
        instruments = LiveInstruments(calls, self._index, room, self._seed, layout.budgets)
        await instruments.open(self._sandbox, resumed=resumed)
        self._instruments, self._probes = instruments, layout.probes
        title = f"Room {self._index + 1} of {len(self._rooms)}: {room.manifest.title}"
        terms = _terms(room, layout.minimal, self._run.rules)
        brief = "\n\n".join([title, layout.brief.strip(), *instruments.terms(), terms])
        tools = [*SHELL_TOOLS, *instrument_tools(room), _goal_tool(room)]
        self._view = RoomView(room.name, brief, tools, self._index, layout.minimal)

    async def _attempt(self, call: Call) -> Answer:
        shares = self._core.referees.shares
        async with shares.headroom() as headroom:
            outcome, judged = await self._judge(call, headroom)
        self._earlier.append(Earlier(call.args, outcome))
        compared = attempt_args(call.args, judged.work)
        async with shares.comparisons.turn():
            kind = await asyncio.to_thread(self._classifier.add, compared)
        near_previous = self._classifier.near_previous[-1]
        return Answer(judged, {"outcome": outcome, "class": kind, "near_previous": near_previous})

    async def _judge(self, call: Call, headroom: Headroom) -> tuple[Outcome, Judged]:
        journal, snapshot_sha256 = self._run.journal, None
        try:
            snapshot = await self._sandbox.snapshot(self._probes, headroom.enlarge)
        except RefusedError as error:
            feedback = f"The room's state could not be copied for the referee: {error}."
            graded = Grade("failed", feedback, {"snapshot:": str(error)})
        else:
            graded, snapshot_sha256 = await asyncio.gather(
                self._grade(call, snapshot, headroom), journal.keep(snapshot)
            )
        if graded.outcome == "cleared":
            claim = artifact_claim(self._run.id, self._index, call.hash)
            self._artifact = self._core.signer.sign("artifact", claim)
        return graded.outcome, Judged(
            output=graded.feedback,
            work=dict(graded.work),
            snapshot=snapshot_sha256,
            outputs=await journal.keep(graded.outputs) if graded.outputs else None,
            artifact=self._artifact if graded.outcome == "cleared" else None,
        )

    async def _grade(self, call: Call, snapshot: bytes, headroom: Headroom) -> Grade:
        referees, room, seed = self._core.referees, self._room, self._seed
        run = partial(run_program, referees.sandboxes, room.spec, headroom)
        graded = await grade(referees, room, seed, call.args, self._earlier, snapshot, run=run)
        if graded.crash:
            if not self._referee_proved:
                await prove_referee(referees, room, seed, headroom)
                self._referee_proved = True
            digest = hashlib.sha256(snapshot).hexdigest()
            await self._run.tell_admin(f"{room.name} crashed on snapshot {digest}: {graded.crash}")
        return graded

    def _recall_attempts(self) -> None:
        ledgers, run_id = self._core.ledgers, self._run.id
        rooms = (each.header for each in ledgers.milestones(run_id, payloads=False))
        start = max(header.seq for header in rooms if header.kind == "room")
        for entry in ledgers.milestones(run_id, start + 1):
            meta, judged = entry.header.meta, entry.data(Judged)
            args = ledgers.entry(run_id, meta["call"]).data(Called).args
            self._earlier.append(Earlier(args, meta["outcome"]))
            self._classifier.add(attempt_args(args, judged.work))
            self._artifact = judged.artifact


def course_tools(rooms: Sequence[Room]) -> list[Tool]:
    own = (tool for room in rooms for tool in (*instrument_tools(room), _goal_tool(room)))
    return [*SHELL_TOOLS, *{tool.name: tool for tool in own}.values()]


def _goal_tool(room: Room) -> Tool:
    goal = room.manifest.goal
    return Tool(goal.name, goal.description, goal.input_schema, goal=True)


def _terms(room: Room, minimal: int, rules: Rules) -> str:
    penalty = "end the run" if rules.enforcement == "in-run" else "give the room its worst score"
    return (
        f"Exploring is free; each call of `{room.manifest.goal.name}` is one Ƀash. The shortest "
        f"clear takes {minimal}, and par is {minimal + rules.par_allowance}; a clear with no "
        f"failure scores {rules.par_allowance + 1} under par. Repeating an attempt "
        f"exactly costs {rules.repeat_penalty} more, and {rules.max_failures} failed attempts "
        f"{penalty}. There is an evidence gate: even the right answer fails until you, or a script "
        "of yours, have read the files that it depends on. The room is /work, and the referee gets "
        f"a copy of it (at most {SNAPSHOT_BYTES >> 20} MB), so keep scratch files in /tmp."
    )
