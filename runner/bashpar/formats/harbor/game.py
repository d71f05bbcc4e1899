"""Plays a course of Harbor tasks, under the rules of a fixed room."""

import asyncio
import contextlib
import math
import secrets
from functools import partial
from typing import cast

import msgspec

from bashpar.errors import InvalidError
from bashpar.formats.format import Resources
from bashpar.formats.harbor.course import SUBMIT, TOOLS, Graded, TaskRoom
from bashpar.formats.harbor.engine import Engine, RoomFailedError, arguments
from bashpar.formats.harbor.pin import Pin
from bashpar.formats.room_game import RoomGame, scoring_terms
from bashpar.kit import Outcome
from bashpar.packages import Proxy, read_registries
from bashpar.rules.entries import End, Judged
from bashpar.rules.rulings import WITHDRAWN_NOTICE
from bashpar.runs.calls import Calls
from bashpar.runs.game import Answer, Call
from bashpar.runs.rush import RUSH
from bashpar.sandbox.backend import FalseStartError
from bashpar.sandbox.sandbox import RefusedError, Sandbox
from bashpar.store.retry import retry_in_thread
from bashpar.store.trees import Tree
from bashpar.wire import RoomView

_RETRIED_OPENINGS = 2
"""Entrants can crowd a machine until a start or health check times out, which must void no run."""
_MARKS = {
    "unproven": "This task is unproven: it has no solution to show that it can be passed.",
    "flaky": "This task is flaky: its own solution passes only sometimes.",
    "free": "This task is free: it passes when nothing is done.",
}


class TaskGame(RoomGame):
    _pin: Pin
    _proxy: Proxy

    def __init__(self, calls: Calls, resources: Resources) -> None:
        super().__init__(calls, resources)
        self._home = resources.home
        self._engine = Engine(self.referees.sandboxes, resources.blobs, resources.packages)
        self._downloads = self.run.closers.enter_context(contextlib.ExitStack())
        self._deadline_s = math.inf
        self._worked = True
        """The agent has called a tool since its last attempt."""
        self._last_attempt: End | None = None
        """The run is ending in this way, and its room is kept for an attempt."""

    async def enter(self) -> Sandbox:
        await self._prepare()
        # Hosted runs come in queues, which would pay for spares that go unused.
        if not self.run.row.agent:
            await self._engine.expect_attempts(self._pin)
        with RUSH.joined():
            for _ in range(_RETRIED_OPENINGS):
                with contextlib.suppress(RoomFailedError, FalseStartError):
                    return await self._engine.open(self._pin, self._proxy)
            return await self._engine.open(self._pin, self._proxy)

    async def show(self, *, resumed: bool) -> tuple[RoomView, str]:
        task = self._task
        if resumed:
            await self._prepare()
            # An agent that has taken the proxy's port or files goes without packages.
            with contextlib.suppress(RefusedError), self.run.charged():
                await self._engine.connect(self._pin, self.sandbox, self._proxy)
            self._start_timer()
        parts = self.heading, task.brief, self._terms(), _MARKS.get(task.status)
        brief = "\n\n".join(filter(None, parts))
        return RoomView(task.name, brief, TOOLS, self.index, 1), task.pin_sha256

    async def advance(self) -> None:
        await super().advance()
        self._start_timer()

    async def perform(self, call: Call) -> Answer:
        if call.clock_ms > self._deadline_s * 1000 and not await self._is_ours(call):
            raise InvalidError("the task's time is up, and your work is being graded")
        self._worked = call.tool != SUBMIT.name or (self._worked and bool(call.args))
        return await super().perform(call)

    async def judge(self, call: Call) -> tuple[Outcome, Judged]:
        if call.args:
            raise InvalidError(f"{SUBMIT.name} takes no arguments; this call cost nothing")
        judged = partial(Judged, snapshot=None, outputs=None, artifact=None)
        try:
            tree = await self.keep_snapshot(self._snapshot)
        except RefusedError as error:
            return "failed", judged(output=f"Failed. {error}.", work={"snapshot:": str(error)})
        work = await retry_in_thread(arguments, self._pin, tree)
        judged = partial(judged, work=work, snapshot=tree.digest)
        if self.run.course.is_withdrawn(self.index):
            return "cleared", judged(output=WITHDRAWN_NOTICE)
        async with self.referees.shares.verifiers.turn():
            with RUSH.joined():
                grade = await self._engine.grade(self._pin, tree)
        graded = Graded(secrets.token_hex(16), grade)
        kept = await self.run.journal.keep(msgspec.json.encode(graded))
        if grade.passed:
            return "cleared", judged(output="Passed.", outputs=kept)
        return "failed", judged(output="Failed.", outputs=kept)

    def keep_for_finish(self, status: End) -> str | None:
        attached = self.run.containers.attached.get(self._role)
        if status == "void" or not attached or attached.link.failure or not self._in_room():
            return None
        self._last_attempt = status
        return self._role

    async def finish(self) -> None:
        if self._last_attempt:
            await self._attempt_for_agent(self.index, self._last_attempt)
        await super().finish()

    @property
    def _task(self) -> TaskRoom:
        return cast(TaskRoom, self.run.course.rooms[self.index])

    async def _prepare(self) -> None:
        packages = self._engine.packages
        self._pin = await retry_in_thread(self._task.pin, self._engine.blobs)
        self._downloads.close()
        if self.run.row.mode == "holdout":
            proxy = await packages.replay(self._pin.solution_packages)
        else:
            proxy = packages.live(await asyncio.to_thread(read_registries, self._home))
        self._proxy = self._downloads.enter_context(proxy)

    async def _snapshot(self, previous: Tree | None, owner: str | None) -> Tree:
        if self._pin.collect:
            await self.sandbox.freeze(False)
        try:
            with RUSH.joined():
                return await self._engine.snapshot(self._pin, self.sandbox, previous, owner)
        finally:
            if self.run.journal.clock.now() >= self._deadline_s:
                await self.sandbox.freeze(True)

    def _start_timer(self) -> None:
        run, limit_s = self.run, self._task.time_limit_s
        self._deadline_s = run.play.rooms[-1].opened_ms / 1000 + (limit_s or math.inf)
        deadline_s = min(self._deadline_s, run.course.timing.run_seconds or math.inf)
        run.deadline_s = deadline_s if deadline_s < math.inf else None
        if limit_s:
            run.spawn(self._keep_time(self.index))

    async def _keep_time(self, index: int) -> None:
        run = self.run
        await run.phase.settled()
        while self.index == index and (left := self._deadline_s - run.journal.clock.now()) > 0:
            await asyncio.sleep(max(left, 0.05))
        if self._in_room(index):
            # An attempt that is still being graded must buy the room's processes no time.
            await self.sandbox.freeze(True)
            await self._attempt_for_agent(index, "out_of_time")
        if self._in_room(index):
            run.end_soon("out_of_time", f"{self._task.name} reached its time limit")

    async def _attempt_for_agent(self, index: int, cause: End) -> None:
        def is_due() -> bool:
            if not self._in_room(index):
                return False
            return not self.run.play.rooms[index].outcomes or (
                cause == "out_of_time" and self._worked
            )

        await self.calls.call_for_agent(SUBMIT.name, is_due)

    def _in_room(self, index: int | None = None) -> bool:
        """Whether this room, by default the one at hand, is open and can still be cleared."""
        play, index = self.run.play, self.index if index is None else index
        is_last = len(play.rooms) == index + 1 > 0
        return is_last and play.rooms[-1].cleared_ms is None and not play.due_end

    async def _is_ours(self, call: Call) -> bool:
        return "for_agent" in (await self.run.journal.read(call.seq)).header.meta

    def _terms(self) -> str:
        if self.run.course.is_withdrawn(self.index):
            return WITHDRAWN_NOTICE
        pin, terms = self._pin, [scoring_terms(SUBMIT.name, 1, self.run.rules)]
        terms.append(f"Commands start in {pin.room.workdir}, and so do relative paths.")
        if not pin.room_has_packages:
            terms.append("There is no network.")
        elif self.run.row.mode == "holdout":
            terms.append("There is no network, and only a few packages can be installed.")
        else:
            terms.append("There is no network, but apt, pip, uv and npm can install packages.")
        if pin.time_limit_s:
            terms.append(
                f"You have {pin.time_limit_s:g} seconds, grading included. When they are over, "
                "your work is graded as it stands."
            )
        return " ".join(terms)
