"""Where `room check` plays a room's solvers.

Starting a container costs more than all else in a check, so a bench wipes its own and uses them
again. That would leak between entrants, but only the room's author has code here.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from bashpar.courses.grading import Grade, grade
from bashpar.courses.layout import Layout, lay_in
from bashpar.courses.manifest import schema_mistake
from bashpar.courses.pack import RoomSource
from bashpar.courses.programs import Job, run_cases
from bashpar.courses.referees import Referees, RoomError
from bashpar.courses.room import Room
from bashpar.courses.solvers import SOLVER_TIMEOUT_S, solver_args, solver_command
from bashpar.kit import Earlier
from bashpar.sandbox.sandbox import Sandbox

_WIPE = "chmod -R u+rwx /work /tmp; find /work /tmp -mindepth 1 -delete"


@dataclass(frozen=True)
class Move:
    """One goal action, ready to be judged."""

    args: Mapping[str, Any]
    snapshot: bytes
    earlier: Sequence[Earlier] = ()

    def but(self, **changes: Any) -> "Move":
        return replace(self, **changes)


class Bench:
    def __init__(self, referees: Referees, source: RoomSource, room: Room) -> None:
        self.referees, self.source, self._spec = referees, source, room.spec
        self._sandboxes: dict[str, Sandbox] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        for sandbox in self._sandboxes.values():
            sandbox.destroy()

    async def lay_in(self, layout: Layout) -> None:
        await lay_in(await self._clean("room"), layout)

    async def snapshot(self, layout: Layout) -> bytes:
        return await self._sandboxes["room"].snapshot(layout.probes)

    async def move(
        self, layout: Layout, earlier: Sequence[Earlier], wrong: str | None = None
    ) -> Move:
        """Let the reference solver, or a wrong one, take its next step in the room."""
        command = solver_command(self.source, layout.brief, len(earlier), wrong)
        result = await self._sandboxes["room"].bash(command, timeout_s=SOLVER_TIMEOUT_S)
        args = solver_args(result.exit_code, result.text)
        if mistake := schema_mistake(self.source.manifest.goal.input_schema, args):
            raise RoomError(f"what {wrong or 'solve'} returned doesn't fit the goal: {mistake}")
        return Move(args, await self.snapshot(layout), tuple(earlier))

    async def grade(self, room: Room, seed: str, move: Move, outputs: bytes | None = None) -> Grade:
        attempt = (move.args, move.earlier, move.snapshot, outputs)
        return await grade(self.referees, room, seed, *attempt, run=self._run)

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
        self._sandboxes[use] = await self.referees.sandboxes.take(self._spec)
        return self._sandboxes[use]
