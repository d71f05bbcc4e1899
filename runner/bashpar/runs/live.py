"""A live run: its containers, its limits and its end. `calls` has the call path."""

import asyncio
import contextlib
import logging
from collections.abc import Callable, Coroutine, Iterator, Mapping
from typing import Any, cast

from bashpar.errors import UnavailableError
from bashpar.fair_share import on_behalf_of
from bashpar.judging.referees import RoomError
from bashpar.league.seasons import Season
from bashpar.rules.entries import IDLE_REASON, End, Format, Noted, Opening
from bashpar.rules.facts import Mode
from bashpar.rules.ledger import Entry
from bashpar.rules.play import Play
from bashpar.rules.seeds import commitment
from bashpar.runs.core import Core
from bashpar.runs.game import Game
from bashpar.runs.journal import Journal, RunOverError
from bashpar.runs.pauses import Pauses
from bashpar.sandbox.backend import SandboxUnavailableError, SandboxWreckedError
from bashpar.sandbox.link import SandboxClosedError
from bashpar.sandbox.sandbox import RefusedError, Sandbox
from bashpar.store.ledger_writer import FencedError
from bashpar.store.retry import retry_in_thread
from bashpar.store.tables.core import RunRow
from bashpar.wire import Left

logger = logging.getLogger(__name__)

_LAST_ANSWERS_S = 1.0
_HAND_OVER_S = 5.0


class LiveRun:
    game: Game

    def __init__(
        self, core: Core, season: Season, row: RunRow, on_gone: Callable[["LiveRun"], None]
    ) -> None:
        self.core, self.season, self.row = core, season, row
        self.id, self.rules = row.id, season.manifest.rules
        names = [room.name for room in season.rooms.get(row.course, ())]
        self.play = Play(self.rules, names)
        self.journal = Journal(core, row, self.play)
        self.run_seconds, self.idle_seconds = self.rules.run_seconds, self.rules.idle_seconds
        """A game may replace these while it opens."""
        self.closers = contextlib.AsyncExitStack()
        """Unwound when the run ends, before its last entry, or when this manager lets it go."""
        self.sandboxes: dict[str, Sandbox] = {}
        self.in_flight: set[asyncio.Task[Any]] = set()
        self.taking_calls = asyncio.Event()
        self.ending: asyncio.Task[None] | None = None
        self.ending_as: End | None = None
        """It stays None for a run that this manager only lets go."""
        self.paused = Pauses(self).paused
        """For an outage of the agent's provider."""
        self._on_gone = on_gone
        self._containers = dict(row.containers)
        """By role; also those of an earlier manager that aren't attached yet."""
        self._holds = 1
        self._tasks: set[asyncio.Task[None]] = set()

    async def record(self, kind: str, meta: Mapping[str, Any], payload: object) -> Entry:
        """Append a ledger entry, and return once it is durable. Everyone may see its meta."""
        return await self.journal.record(kind, meta, payload)

    async def begin(self, *, resumed: bool) -> None:
        """Open the game, or take it up where another manager left it."""
        if not resumed:
            await self.record("open", {}, self._opening())
        elif self.play.status != "live" or self.play.due_end:
            # The ledger has decided how the run ends; only the book-keeping is left.
            self.end_soon("void", "")
            raise RunOverError(self.play.status)
        else:
            await self.record("resume", {}, Noted("another manager took over"))
        await self.game.open(resumed=resumed)

    def start_play(self) -> None:
        self.journal.clock.start()
        self.spawn(self._watch_limits())
        self._unhold()

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Run a task until the run is over. If it raises, the run ends as `blame` decides."""
        with on_behalf_of(self.row.entrant):
            task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_done)

    async def hold(self, role: str, sandbox: Sandbox) -> None:
        """Make a container this run's: paused, destroyed and handed over with it."""
        self._watch(role, sandbox)
        self._containers[role] = sandbox.name
        await retry_in_thread(self.core.run_table.hold_containers, self.id, dict(self._containers))

    async def reattach(self, role: str) -> Sandbox:
        """Take over a container that an earlier manager held."""
        if role not in self._containers:
            raise SandboxUnavailableError("the container was lost while its manager was away")
        sandbox = await self.core.sandboxes.attach(self._containers[role], self.row.epoch)
        self._watch(role, sandbox)
        await sandbox.freeze(False)
        return sandbox

    def release(self, role: str) -> None:
        self._containers.pop(role, None)
        if sandbox := self.sandboxes.pop(role, None):
            sandbox.destroy()

    async def tell_admin(self, notice: str) -> None:
        logger.warning(
            "run %s has a notice for admins; see `bashpar runs show %s`", self.id, self.id
        )
        await retry_in_thread(self.core.run_table.note, self.id, notice)

    def left(self) -> Left:
        seconds = self.run_seconds and max(0, round(self.run_seconds - self.journal.clock.now()))
        return Left(self.rules.max_calls - self.play.calls, seconds, self.idle_seconds)

    @contextlib.contextmanager
    def holding_calls(self) -> Iterator[None]:
        self._holds += 1
        self.taking_calls.clear()
        try:
            yield
        finally:
            self._unhold()

    def blame(self, error: BaseException) -> None:
        """End the run as the failure deserves: wrecked if the entrant caused it, otherwise void."""
        if isinstance(error, RunOverError | SandboxClosedError):
            return
        if isinstance(error, FencedError):
            self.let_go()
        elif isinstance(error, SandboxWreckedError | RefusedError):
            self.end_soon("wrecked", str(error))
        elif isinstance(error, RoomError):
            self.end_soon("void", "a room's own code failed", notice=str(error))
        elif isinstance(error, UnavailableError):
            self.end_soon("void", str(error))
        else:
            logger.error("run %s failed", self.id, exc_info=error)
            self.end_soon("void", "the manager failed")

    def end_soon(self, status: End, reason: str, notice: str | None = None) -> asyncio.Task[None]:
        """Take no more calls, and end the run. The first cause is the one that counts."""
        return self._wind_up(lambda: self._end(status, reason, notice))

    async def end(self, status: End, reason: str) -> None:
        await asyncio.shield(self.end_soon(status, reason))

    def let_go(self) -> asyncio.Task[None]:
        """Leave the run, and its containers, for another manager to take up."""
        return self._wind_up(self._let_go)

    def hand_over(self) -> asyncio.Task[None]:
        """Let the run go with its clock on record, so that only the gap is refunded."""
        return self._wind_up(self._hand_over)

    def _wind_up(self, how: Callable[[], Coroutine[Any, Any, None]]) -> asyncio.Task[None]:
        if self.ending is None:
            self.ending = asyncio.create_task(how())
            self.ending.add_done_callback(self._gone)
            self.taking_calls.set()
        return self.ending

    async def _end(self, status: End, reason: str, notice: str | None) -> None:
        self.ending_as = status
        self.journal.clock.stop()
        await self._stop_tasks()
        for role in list(self.sandboxes):
            self.release(role)
        result = None
        try:
            await self.closers.aclose()
            result = await self.game.finish()
        except Exception:
            logger.exception("run %s didn't wind down cleanly", self.id)
        if self.in_flight:
            await asyncio.wait(self.in_flight, timeout=_LAST_ANSWERS_S)
        if self.journal.seq < 0:
            await self.record("open", {}, self._opening())
        if self.play.status == "live":
            # A verdict that ends the run stands, whatever else happened in the same moment.
            if due := self.play.due_end:
                status, reason = cast(End, due), _DUE_REASONS[due]
            await self.record("end", {"status": status}, Noted(reason))
        else:
            reason = (await self.journal.read(self.journal.seq)).data(Noted).reason
        if notice:
            await self.tell_admin(notice)
        self.row = await retry_in_thread(
            self.core.run_table.end,
            self.id,
            self.play,
            self.journal.seq,
            self.journal.head,
            reason,
            result,
        )

    async def _let_go(self) -> None:
        await self._stop_tasks()
        for task in self.in_flight:
            task.cancel()
        for sandbox in self.sandboxes.values():
            self.core.sandboxes.leave(sandbox)
        await self.closers.aclose()

    async def _hand_over(self) -> None:
        await self._let_go()
        if self.journal.seq >= 0:
            # A database that is away must not keep the manager from stopping.
            with contextlib.suppress(TimeoutError, FencedError, RunOverError):
                async with asyncio.timeout(_HAND_OVER_S):
                    await self.record("handover", {}, Noted("the manager was stopped"))

    async def _stop_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _gone(self, ending: asyncio.Task[None]) -> None:
        if not ending.cancelled() and ending.exception():
            logger.error("run %s didn't end", self.id, exc_info=ending.exception())
        self._on_gone(self)

    def _opening(self) -> dict[str, Any]:
        row = self.row
        return Opening(
            season=row.season,
            manifest_sha256=self.season.manifest_sha256,
            format=cast(Format, row.format),
            course=row.course,
            mode=cast(Mode, row.mode),
            entrant=row.entrant,
            number=row.number,
            serial=row.serial,
            nonce=row.nonce,
            repeat_of=row.repeat_of,
            seed_sha256=commitment(row.seed),
            backend=self.core.sandboxes.backend.name,
            agent=row.agent,
            rules=self.rules,
            rooms=list(self.play.room_names),
        ).stored(self.season.manifest_bytes)

    def _watch(self, role: str, sandbox: Sandbox) -> None:
        if self.ending:
            sandbox.destroy()
            raise RunOverError(self.play.status)
        self.sandboxes[role] = sandbox
        sandbox.link.on_failure = self.blame

    def _unhold(self) -> None:
        self._holds -= 1
        if not self._holds:
            self.taking_calls.set()

    def _task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.blame(error)

    async def _watch_limits(self) -> None:
        # A world task ends with its judge's last sample, which may still meet the goal.
        run_seconds = self.run_seconds if self.row.format == "course" else None
        while run_seconds or self.idle_seconds:
            now = self.journal.clock.now()
            active_at = now if self.in_flight else self.play.clock_ms / 1000
            deadlines: list[tuple[float, str]] = []
            if run_seconds:
                deadlines.append((run_seconds, "the run reached its time cap"))
            if self.idle_seconds:
                deadlines.append((active_at + self.idle_seconds, IDLE_REASON))
            deadline, reason = min(deadlines)
            if now >= deadline:
                self.end_soon("out_of_time", reason)
                return
            await asyncio.sleep(max(deadline - now, 0.05))


_DUE_REASONS = {"cleared": "every room is cleared", "catastrophic": "too many failed attempts"}
