"""Where `room check` plays a room's solvers.

Starting a container costs more than all else in a check, so a bench wipes its own and uses them
again. That would leak between entrants, but only the room's author has code here.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from bashpar.errors import InvalidError
from bashpar.formats.courses.ask_server import serve_ask
from bashpar.formats.courses.grading import Grade, grade, with_trail
from bashpar.formats.courses.instruments import Instruments
from bashpar.formats.courses.layout import Layout, RoomInstance, files_in, generate, lay_in
from bashpar.formats.courses.pack import RoomSource
from bashpar.formats.courses.programs import Job, run_cases
from bashpar.formats.courses.room import Room
from bashpar.formats.courses.solvers import (
    SOLVER_TIMEOUT_S,
    baseline_command,
    solver_args,
    solver_command,
)
from bashpar.formats.courses.states import State, Take, capture
from bashpar.judging.referees import Referees, RoomError
from bashpar.kit import Earlier
from bashpar.rules.attempts import Attempt
from bashpar.rules.card import RoomScore, score_room
from bashpar.rules.play import attempt_args
from bashpar.rules.settings import DEFAULT_RULES
from bashpar.sandbox.sandbox import Sandbox
from bashpar.store.blobs import Blobs
from bashpar.store.trees import Tree

_WIPE = "chmod -R u+rwx /work /tmp; find /work /tmp -mindepth 1 -delete"


@dataclass(frozen=True)
class Move:
    """One goal action, ready to be judged."""

    args: Mapping[str, Any]
    snapshot: bytes
    earlier: Sequence[Earlier] = ()


class Bench:
    def __init__(self, referees: Referees, source: RoomSource, room: Room, blobs: Blobs) -> None:
        """`blobs` takes large states. Benches that trade their states share it."""
        self.referees, self.source, self._room, self._blobs = referees, source, room, blobs
        self._sandboxes: dict[str, Sandbox] = {}
        self._last: Tree | None = None

    def close(self) -> None:
        for sandbox in self._sandboxes.values():
            sandbox.destroy()

    async def lay_in(self, layout: Layout) -> Sandbox:
        sandbox = await self._clean("room")
        await lay_in(sandbox, layout)
        return sandbox

    async def snapshot(self, layout: Layout) -> bytes:
        async def keep(take: Take) -> Tree:
            self._last = await take(self._last, None)
            return self._last

        sandbox = self._sandboxes["room"]
        return (await capture(sandbox, self._room, layout.probes, self._blobs, keep=keep)).packed

    def files(self, digest: str) -> Iterator[bytes]:
        """Read a file of any large state so far."""
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise KeyError(digest)
        return self._blobs.stream(digest)

    async def move(
        self, layout: Layout, earlier: Sequence[Earlier], wrong: str | None = None
    ) -> Move:
        """Let the reference solver, or a wrong one, take its next step in the room."""
        command = solver_command(self.source, layout.brief, len(earlier), wrong)
        args = await self._run_solver(command, wrong or "solve")
        return Move(args, await self.snapshot(layout), tuple(earlier))

    async def _run_solver(self, command: str, function: str = "attempt") -> dict[str, Any]:
        result = await self._sandboxes["room"].bash(command, timeout_s=SOLVER_TIMEOUT_S)
        return self._fitting(solver_args(result.exit_code, result.text), function)

    async def plant(self, instance: RoomInstance, layout: Layout, function: str) -> Move:
        """Make the attempt that this function of the referee gives, with every file read."""
        head, body = await instance.call("plant", {"function": function})
        for path, node in files_in(head, body).items():
            await self._sandboxes["room"].write_file(path, node.content)
        return Move(self._fitting(head["args"], function), with_trail(await self.snapshot(layout)))

    async def play_baseline(self, instance: RoomInstance) -> RoomScore:
        """Score it under the default rules. Raise RoomError if it, or the room's code, crashes."""
        layout = await generate(instance)
        sandbox = await self.lay_in(layout)
        instruments = Instruments(instance, layout.budgets)
        earlier: list[Earlier] = []
        attempts: list[Attempt] = []
        feedback: list[str] = []
        failures = 0

        async def ask(name: str, args: dict[str, Any], _: str | None) -> str:
            instance.room.manifest.instruments[name].check(name, args)
            try:
                return await instruments.ask(name, args, failures)
            except RoomError as error:
                # As a RoomError, it would make the script wait for another manager and ask again.
                raise InvalidError(f"{name} crashed: {error}") from None

        if layout.budgets:
            await serve_ask(sandbox, layout.budgets, ask)
        while failures < DEFAULT_RULES.max_failures:
            args = await self._run_solver(baseline_command(self.source, layout.brief, feedback))
            verdict = await self.grade(instance, Move(args, await self.snapshot(layout), earlier))
            if verdict.crash:
                raise RoomError(f"the referee crashes on the baseline's attempt: {verdict.crash}")
            attempts.append(Attempt(attempt_args(args, verdict.work), verdict.outcome))
            if verdict.outcome == "cleared":
                break
            earlier.append(Earlier(args, verdict.outcome))
            feedback.append(verdict.feedback)
            failures += verdict.outcome == "failed"
        return score_room(attempts, layout.minimal)

    def _fitting(self, args: dict[str, Any], function: str) -> dict[str, Any]:
        if mistake := self.source.manifest.goal.mistake(args):
            raise RoomError(f"what {function} returned doesn't fit the goal: {mistake}")
        return args

    async def grade(
        self, instance: RoomInstance, move: Move, outputs: bytes | None = None
    ) -> Grade:
        state = State(move.snapshot, self.files)
        return await grade(instance, move.args, move.earlier, state, outputs, run=self._run)

    async def _run(self, job: Job) -> bytes:
        return await run_cases(await self._clean("program"), job)

    async def _clean(self, use: str) -> Sandbox:
        if sandbox := self._sandboxes.get(use):
            if not sandbox.link.failure:
                await sandbox.disarm()
                await sandbox.reset()
                if (await sandbox.bash(_WIPE, timeout_s=SOLVER_TIMEOUT_S)).exit_code == 0:
                    return sandbox
            self._sandboxes.pop(use).destroy()
        self._sandboxes[use] = await self.referees.sandboxes.take(self._room.spec)
        return self._sandboxes[use]
