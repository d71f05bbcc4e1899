"""A live run: its limits, its pauses and its end. `calls` has the call path."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Callable, Coroutine, Iterator, Mapping
from typing import Any, cast

from bashpar.background import cancel_and_wait
from bashpar.errors import UnavailableError
from bashpar.fair_share import on_behalf_of
from bashpar.judging.referees import RoomError
from bashpar.league.run_table import RunTable
from bashpar.league.seasons import Season
from bashpar.rules.entries import IDLE_REASON, Alone, End, Noted, Opening
from bashpar.rules.facts import Mode
from bashpar.rules.ledger import Entry
from bashpar.rules.seeds import commitment
from bashpar.rules.signatures import Signer
from bashpar.runs.containers import Containers
from bashpar.runs.game import Game
from bashpar.runs.journal import Journal, RunOverError
from bashpar.runs.phase import Last, Phase
from bashpar.sandbox.backend import SandboxWreckedError
from bashpar.sandbox.line import starting_for
from bashpar.sandbox.link import SandboxClosedError
from bashpar.sandbox.pool import Sandboxes
from bashpar.sandbox.sandbox import RefusedError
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
        self,
        season: Season,
        row: RunRow,
        journal: Journal,
        table: RunTable,
        pool: Sandboxes,
        signer: Signer,
    ) -> None:
        self.season, self.row, self.journal, self.play = season, row, journal, journal.play
        self.id, self.rules, self.course = row.id, season.manifest.rules, season.course_of(row)
        self.signer = signer
        self.phase = Phase()
        self.containers = Containers(pool, table, row, self.phase, self.blame)
        self.closers = contextlib.AsyncExitStack()
        """Unwound when the run ends, before its last entry, or when this manager lets it go."""
        self.in_flight: set[asyncio.Task[Any]] = set()
        self.gone: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        """Done once the run's end is on record, or this manager has let it go."""
        self.deadline_s: float | None = self.course.timing.run_seconds
        """On the play clock, for replies. A room with a time limit brings it forward."""
        self._table = table
        self._tasks: set[asyncio.Task[None]] = set()
        self._pauses = 0
        self._changing_pause = asyncio.Lock()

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
        self.phase.play()

    def spawn(self, work: Coroutine[Any, Any, None]) -> None:
        """Run a task until the run is over. If it raises, the run ends as `blame` decides."""
        with self.charged():
            task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._task_done)

    @contextlib.contextmanager
    def charged(self) -> Iterator[None]:
        """Make the block's turns the entrant's, and stop the clock while a start waits for room."""
        ranked = self.row.mode != "practice"
        with on_behalf_of(self.row.entrant), starting_for(ranked=ranked, waiting=self._queued):
            yield

    async def tell_admin(self, notice: str) -> None:
        logger.warning(
            "run %s has a notice for admins; see `bashpar runs show %s`", self.id, self.id
        )
        await retry_in_thread(self._table.note, self.id, notice)

    def left(self) -> Left:
        timing, limit = self.course.timing, self.deadline_s
        seconds = max(0, round(limit - self.journal.clock.now())) if limit else None
        return Left(self.rules.max_calls - self.play.calls, seconds, timing.idle_seconds)

    @contextlib.asynccontextmanager
    async def paused(self, reason: str, **meta: str) -> AsyncIterator[None]:
        """Stop the clock, the processes and the game. Pauses that overlap go on record as one."""
        with self.phase.waiting():
            try:
                await asyncio.shield(self._count_pauses(+1, reason, meta))
                yield
            finally:
                await asyncio.shield(self._count_pauses(-1, reason, meta))

    async def settled(self) -> None:
        """Wait until a room is open, or the run is gone."""
        await self.phase.settled()
        if self.phase.over:
            await asyncio.shield(self.gone)

    def blame(self, error: BaseException) -> None:
        """End the run as the failure deserves: wrecked if the entrant caused it, otherwise void."""
        if isinstance(error, RunOverError | SandboxClosedError):
            return
        if isinstance(error, FencedError):
            self.let_go()
        elif isinstance(error, SandboxWreckedError | RefusedError):
            self.end_soon("wrecked", str(error))
        elif isinstance(error, RoomError):
            # An entrant picks a practice run's seed, and could pick one that gets a refund.
            status: End = "wrecked" if self.row.mode == "practice" else "void"
            self.end_soon(status, "a room's own code failed", notice=str(error))
        elif isinstance(error, UnavailableError):
            self.end_soon("void", str(error))
        else:
            logger.error("run %s failed", self.id, exc_info=error)
            self.end_soon("void", "the manager failed")

    def end_soon(self, status: End, reason: str, notice: str | None = None) -> None:
        """Take no more calls, and end the run. The first cause is the one that counts."""
        last: Last = "voiding" if status == "void" else "ending"
        self._wind_up(last, lambda: self._end(status, reason, notice))

    async def end(self, status: End, reason: str) -> None:
        self.end_soon(status, reason)
        await self.settled()

    def let_go(self, *, on_record: bool = False) -> None:
        """Leave the run to another manager. With the clock on record, only the gap is refunded."""
        self._wind_up("leaving", lambda: self._let_go(on_record))

    def _wind_up(self, last: Last, how: Callable[[], Coroutine[Any, Any, None]]) -> None:
        if not self.phase.over:
            self.phase.finish(last)
            self._winding_up = asyncio.create_task(how())
            self._winding_up.add_done_callback(self._wound_up)

    async def _end(self, status: End, reason: str, notice: str | None) -> None:
        self.journal.clock.stop()
        await cancel_and_wait(*self._tasks)
        self.containers.release_all(but=self.game.keep_for_finish(status))
        result = None
        try:
            await self.closers.aclose()
            result = await self.game.finish()
        except Exception:
            logger.exception("run %s didn't wind down cleanly", self.id)
        self.containers.release_all()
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
            self._table.end,
            self.id,
            self.play,
            self.journal.seq,
            self.journal.head,
            reason,
            result,
        )

    async def _let_go(self, on_record: bool) -> None:
        await cancel_and_wait(*self._tasks)
        for task in self.in_flight:
            task.cancel()
        for sandbox in self.containers.attached.values():
            self.containers.pool.leave(sandbox)
        await self.closers.aclose()
        if on_record and self.journal.seq >= 0:
            # A database that is away must not keep the manager from stopping.
            with contextlib.suppress(TimeoutError, FencedError, RunOverError):
                async with asyncio.timeout(_HAND_OVER_S):
                    await self.record("handover", {}, Noted("the manager was stopped"))

    def _wound_up(self, ending: asyncio.Task[None]) -> None:
        if not ending.cancelled() and ending.exception():
            logger.error("run %s didn't end", self.id, exc_info=ending.exception())
        self.gone.set_result(None)

    def _opening(self) -> dict[str, Any]:
        row = self.row
        return Opening(
            season=row.season,
            manifest_sha256=self.season.manifest_sha256,
            format=row.format,
            course=row.course,
            mode=cast(Mode, row.mode),
            entrant=row.entrant,
            number=row.number,
            serial=row.serial,
            nonce=row.nonce,
            repeat_of=row.repeat_of,
            seed_sha256=commitment(row.seed),
            backend=self.containers.pool.backend.name,
            agent=row.agent,
            alone=cast(Alone | None, row.alone),
            rules=self.rules,
            rooms=list(self.play.room_names),
            rulings=row.opened_under,
        ).stored(self.season.manifest_bytes)

    def _queued(self, reason: str) -> contextlib.AbstractAsyncContextManager[None]:
        if self.phase.name == "opening":
            return contextlib.nullcontext()
        return self.paused(reason, cause="capacity")

    async def _count_pauses(self, step: int, reason: str, meta: dict[str, str]) -> None:
        async with self._changing_pause:
            self._pauses += step
            if self.phase.over or self._pauses != max(step, 0):
                return
            try:
                if step > 0:
                    await self.game.pause(True)
                    await self.containers.freeze(True)
                    self.journal.clock.stop()
                    await self.record("pause", meta, Noted(reason))
                else:
                    await self.record("resume", {}, Noted(reason))
                    self.journal.clock.start()
                    await self.game.pause(False)
                    await self.containers.freeze(False)
            except Exception as error:
                self.blame(error)

    def _task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.blame(error)

    async def _watch_limits(self) -> None:
        timing = self.course.timing
        run_seconds = None if timing.ends_itself else timing.run_seconds
        while run_seconds or timing.idle_seconds:
            now = self.journal.clock.now()
            active_at = now if self.in_flight else self.play.clock_ms / 1000
            deadlines: list[tuple[float, str]] = []
            if run_seconds:
                deadlines.append((run_seconds, "the run reached its time cap"))
            if timing.idle_seconds:
                deadlines.append((active_at + timing.idle_seconds, IDLE_REASON))
            deadline, reason = min(deadlines)
            if now >= deadline:
                self.end_soon("out_of_time", reason)
                return
            await asyncio.sleep(max(deadline - now, 0.05))


_DUE_REASONS = {"cleared": "every room is cleared", "catastrophic": "too many failed attempts"}
