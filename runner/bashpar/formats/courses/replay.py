"""Reads a run's attempts, and plays its calls again in rooms made from its seed."""

import json
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from typing import Any

from bashpar.audit.documents import Documents
from bashpar.errors import ConflictError, InvalidError, TooLargeError
from bashpar.formats.courses.ask_server import serve_ask
from bashpar.formats.courses.grading import grade
from bashpar.formats.courses.instruments import Instruments
from bashpar.formats.courses.layout import Layout, RoomInstance, enter
from bashpar.formats.courses.pins import rooms_of
from bashpar.formats.courses.regrade import fit
from bashpar.formats.courses.states import capture, preserved_state, scratch_blobs
from bashpar.formats.preserved import Contents, Inspector, Replayed
from bashpar.judging.referees import Referees, RoomError
from bashpar.kit import Earlier, Outcome, Snapshot
from bashpar.rules.entries import Answered, Called
from bashpar.rules.ledger import Entry, verify_chain
from bashpar.rules.play import ANSWERS
from bashpar.rules.seeds import room_seed
from bashpar.runs.bulk import body_of
from bashpar.runs.game import Call
from bashpar.runs.shell import perform_shell
from bashpar.sandbox.backend import SandboxWreckedError, Spec
from bashpar.sandbox.sandbox import RefusedError, Sandbox
from bashpar.store.trees import Tree


class CourseInspector(Inspector):
    def contents(self, snapshot: str, outputs: str | None) -> Contents:
        blobs = self.documents.blobs
        state = preserved_state(blobs, snapshot, self.documents.course.file_by_file)
        tree = Tree(blobs, snapshot) if state.files else None
        return Contents(Snapshot.parse(state.packed, blobs.stream), tree)

    def spec(self, room: int) -> Spec:
        return rooms_of(self.documents.course)[room].spec

    def replay(self, referees: Callable[[], Referees]) -> AsyncIterator[Replayed]:
        if (seed := self.documents.disclosure.seed) is None:
            raise ConflictError(
                "a replay needs the seed, which opens once the run's repeat is over"
            )
        return _replay(self.documents, seed, referees())


async def _replay(documents: Documents, seed: str, referees: Referees) -> AsyncIterator[Replayed]:
    calls: dict[int, Entry] = {}
    rooms = enumerate(rooms_of(documents.course))
    stages: list[_Stage] = []
    with ExitStack() as held:
        for entry in verify_chain(documents.evidence.lines()):
            header = entry.header
            if header.kind == "room":
                held.close()
                index, pinned = next(rooms)
                [room] = await fit([pinned], referees.sandboxes.backend)
                own_seed = room_seed(seed, documents.course.rooms_before + index)
                sandbox, layout = await enter(instance := RoomInstance(referees, room, own_seed))
                stage = _Stage(instance, held.enter_context(sandbox), layout)
                if layout.budgets:
                    await serve_ask(sandbox, layout.budgets, stage.answer_script)
                stages.append(stage)
            elif header.kind == "call":
                calls[header.seq] = entry
            elif header.kind in ANSWERS:
                call = calls.pop(header.meta["call"])
                # A call that its room's end cut off has no size, and nothing to compare.
                cut_off = header.kind == "result" and entry.data(Answered).size is None
                if header.kind == "refusal":
                    stage.note_refusal(call, entry)
                elif "instrument" in header.meta:
                    yield await stages[call.header.meta["room"]].ask(call, entry)
                elif not cut_off:
                    yield await stage.play(call, entry)


class _Stage:
    def __init__(self, instance: RoomInstance, sandbox: Sandbox, layout: Layout) -> None:
        self._instance, self._sandbox, self._layout = instance, sandbox, layout
        self._earlier: list[Earlier] = []
        self._instruments = Instruments(instance, layout.budgets)
        self._replies: list[tuple[int, Called, str]] = []
        """A script's calls finish before its own, so they are made first and their replies kept."""
        self._playing = 0

    async def ask(self, call: Entry, answer: Entry) -> Replayed:
        called, seq = call.data(Called), call.header.seq
        failures = sum(each.outcome == "failed" for each in self._earlier)
        try:
            if called.tool not in self._layout.budgets:
                raise InvalidError("the room has no such instrument")
            output = await self._instruments.ask(called.tool, called.args, failures)
            self._replies.append((seq, called, output))
        except (InvalidError, TooLargeError, RoomError) as error:
            output = f"[refused: {error}]"
        return Replayed(seq, called.tool, called.args, answer.data(Answered).output, output)

    def note_refusal(self, call: Entry, refusal: Entry) -> None:
        if call.header.meta["tool"] in self._layout.budgets:
            reply = json.dumps({"error": refusal.data(Answered).output})
            self._replies.append((call.header.seq, call.data(Called), reply))

    async def answer_script(self, name: str, args: dict[str, Any], _: str | None) -> str:
        for place, (seq, called, _reply) in enumerate(self._replies):
            if seq > self._playing and called == Called(name, args):
                return self._replies.pop(place)[2]
        raise InvalidError("the run didn't ask this question while this command ran")

    async def play(self, call: Entry, answer: Entry) -> Replayed:
        called, header = call.data(Called), call.header
        self._playing = header.seq
        is_goal = answer.header.kind == "verdict"
        recorded = answer.header.meta["outcome"] if is_goal else _text(answer.data(Answered))
        try:
            if is_goal:
                replayed: str = await self._attempt(called)
                self._earlier.append(Earlier(called.args, answer.header.meta["outcome"]))
            else:
                again = Call(header.seq, call.hash, header.clock, called.tool, called.args)
                replayed = _text(await perform_shell(self._sandbox, again))
                self._sandbox.link.acknowledge(header.seq)
        except SandboxWreckedError as error:
            replayed = f"[the sandbox is wrecked: {error}]"
        return Replayed(header.seq, called.tool, called.args, recorded, replayed)

    async def _attempt(self, called: Called) -> Outcome:
        with scratch_blobs() as blobs:
            try:
                state = await capture(
                    self._sandbox, self._instance.room, self._layout.probes, blobs
                )
            except RefusedError:
                return "failed"
            return (await grade(self._instance, called.args, self._earlier, state)).outcome


def _text(answered: Answered) -> str:
    return f"{body_of(answered)!s}\n[exit code {answered.exit_code}]"
