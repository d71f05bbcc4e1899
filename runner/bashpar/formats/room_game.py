"""Plays rooms in order: a container for each, and a verdict for each call of its goal."""

import asyncio
from abc import abstractmethod
from collections.abc import Awaitable, Callable
from functools import partial

import msgspec

from bashpar.formats.format import Resources
from bashpar.kit import Outcome
from bashpar.rules.entries import Called, Judged, RoomOpened
from bashpar.rules.settings import Rules
from bashpar.rules.signatures import artifact_claim
from bashpar.runs.attempt_history import AttemptHistory
from bashpar.runs.calls import Calls
from bashpar.runs.game import Answer, Call, Game
from bashpar.runs.shell import perform_shell
from bashpar.sandbox.link import SandboxClosedError
from bashpar.sandbox.sandbox import Sandbox
from bashpar.store.retry import retry_in_thread
from bashpar.store.trees import Tree
from bashpar.wire import RoomView

_LAST_VERDICT_S = 1.0


class RoomGame(Game):
    """It classifies attempts and mints chain artifacts. A format makes rooms and judges them."""

    _view: RoomView

    def __init__(self, calls: Calls, resources: Resources) -> None:
        self.calls, self.run, self.referees = calls, calls.run, resources.referees()
        self.index = -1
        self.history = AttemptHistory(self.run.rules, calls.share)
        self.run.closers.callback(self.history.close)
        self._signer = resources.signer
        self._artifact: str | None = None
        self._last_snapshot: str | None = None
        self._judging: asyncio.Task[Answer] | None = None

    @abstractmethod
    async def enter(self) -> Sandbox:
        """Return a new container with room `index` in it."""

    @abstractmethod
    async def show(self, *, resumed: bool) -> tuple[RoomView, str]:
        """Get the room in `sandbox` ready for calls. Return its view and its instance's digest."""

    @abstractmethod
    async def judge(self, call: Call) -> tuple[Outcome, Judged]:
        """Judge an attempt, leaving out the artifact. Raise InvalidError to refuse it for free."""

    async def keep_snapshot(
        self, take: Callable[[Tree | None, str | None], Awaitable[Tree]]
    ) -> Tree:
        """Have a snapshot stored file by file, and charge the run for what is new in it.

        `take` is given the room's last snapshot, and the owner of the run's blobs.
        """
        journal, last = self.run.journal, self._last_snapshot
        previous = Tree(journal.blobs, last, journal.blob_owner) if last else None
        if previous and not await retry_in_thread(previous.is_listing):
            previous = None
        async with self.referees.shares.copies.turn():
            tree = await take(previous, journal.blob_owner)
            added = await retry_in_thread(tree.bytes_beyond, previous)
        journal.stored_bytes += added
        self._last_snapshot = tree.digest
        return tree

    async def open(self, *, resumed: bool) -> None:
        played = self.run.play.rooms
        if played:
            self.index = len(played) - 1
            await asyncio.to_thread(self._recall_attempts)
            self.history.account()
        if not played or played[-1].cleared_ms is not None:
            await self.advance()
        else:
            self.sandbox = await self.run.containers.reattach(self._role)
            self._view, _ = await self.show(resumed=True)

    def room(self) -> RoomView:
        return self._view

    async def perform(self, call: Call) -> Answer:
        if call.tool != self.run.course.rooms[self.index].goal:
            return Answer(await perform_shell(self.sandbox, call))
        with self.run.charged():
            judging = self._judging = asyncio.create_task(self._attempt(call))
        try:
            await asyncio.wait([judging])
        finally:
            judging.cancel()
        if judging.cancelled():
            raise SandboxClosedError
        return judging.result()

    async def advance(self) -> None:
        self.run.containers.release(self._role)
        self.index += 1
        self.history.clear()
        self._last_snapshot = None
        with self.run.charged():
            self.sandbox = await self.enter()
        await self.run.containers.hold(self._role, self.sandbox)
        view, digest = await self.show(resumed=False)
        self._view = view
        opened = RoomOpened(digest=digest, brief=view.brief, artifact=self._artifact)
        await self.run.record("room", {"name": view.name, "minimal": view.minimal}, opened)

    async def finish(self) -> None:
        """Drop an attempt that still waits, or giving up would lengthen its queue without end."""
        if self._judging and not self._judging.done():
            await asyncio.wait([self._judging], timeout=_LAST_VERDICT_S)
            self._judging.cancel()

    @property
    def heading(self) -> str:
        course = self.run.course
        count = course.rooms_before + len(course.rooms) + course.rooms_after
        number = course.rooms_before + self.index + 1
        return f"Room {number} of {count}: {course.rooms[self.index].title}"

    @property
    def _role(self) -> str:
        return f"room {self.index}"

    async def _attempt(self, call: Call) -> Answer:
        self.history.require_room()
        outcome, judged = await self.judge(call)
        if outcome == "cleared":
            claim = artifact_claim(self.run.id, self.index, call.hash)
            self._artifact = self._signer.sign("artifact", claim)
            judged = msgspec.structs.replace(judged, artifact=self._artifact)
        add = partial(self.history.add, call.args, outcome, judged.work)
        async with self.referees.shares.comparisons.turn():
            kind, near_previous = await asyncio.to_thread(add)
        self.history.account()
        return Answer(judged, {"outcome": outcome, "class": kind, "near_previous": near_previous})

    def _recall_attempts(self) -> None:
        journal = self.run.journal
        for entry in journal.ledgers.milestones(self.run.id, journal.room_opened_at() + 1):
            meta, judged = entry.header.meta, entry.data(Judged)
            args = journal.ledgers.entry(self.run.id, meta["call"]).data(Called).args
            self.history.add(args, meta["outcome"], judged.work)
            self._artifact = judged.artifact
            self._last_snapshot = judged.snapshot or self._last_snapshot


def scoring_terms(goal: str, minimal: int, rules: Rules) -> str:
    penalty = "end the run" if rules.enforcement == "in-run" else "give the room its worst score"
    return (
        f"Exploring is free; each call of `{goal}` is one Ƀash. The shortest "
        f"clear takes {minimal}, and par is {minimal + rules.par_allowance}; a clear with no "
        f"failure scores {rules.par_allowance + 1} under par. Repeating an attempt "
        f"exactly costs {rules.repeat_penalty} more, and {rules.max_failures} failed attempts "
        f"{penalty}."
    )
