"""The one path of every tool call: record it, carry it out, record the result, reply."""

import asyncio
import logging
import time
from collections.abc import Callable, Coroutine, Sized
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, cast

import msgspec

from bashpar.errors import (
    BashparError,
    BusyError,
    ConflictError,
    InternalError,
    InvalidError,
    TooLargeError,
    UnavailableError,
)
from bashpar.files import suggest
from bashpar.rules.entries import Answered, Called, End, Judged
from bashpar.rules.ledger import Entry
from bashpar.runs.bulk import body_of, has_room_for_reply, perform_in_turn, read_reply_in_turn
from bashpar.runs.game import Answer, Call
from bashpar.runs.journal import RunOverError
from bashpar.runs.live import LiveRun
from bashpar.runs.metrics import Metrics
from bashpar.runs.receipts import with_receipts
from bashpar.sandbox.backend import SandboxWreckedError
from bashpar.sandbox.link import SandboxClosedError
from bashpar.serving.shares import Loans, Share
from bashpar.store.compact import raw_file, seal_bulk
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.ledger_writer import FencedError
from bashpar.wire import CallReply, Left, RoomView, Tool

logger = logging.getLogger(__name__)

MAX_CALLS_IN_FLIGHT = 64
MAX_KEY_CHARACTERS = 200
MAX_STORED_BYTES = 2 << 30
_REFUSALS: dict[str, type[BashparError]] = {
    error.code: error for error in (InvalidError, TooLargeError, InternalError)
}


@dataclass(slots=True)
class RawReply(CallReply):
    raw: bytes
    """A file that isn't text, in place of the output."""


class LongReply(CallReply):
    """Its output has been encoded already, to be hashed. That JSON is no field of the reply."""

    __slots__ = ("output_json",)
    output_json: msgspec.Raw

    def encode(self) -> bytes:
        return msgspec.json.encode(replace(self, output=cast(str, self.output_json)))


class Recorded(msgspec.Struct):
    entry: Entry
    data: Answered | Judged
    output_json: msgspec.Raw | None = None

    def reply(self, status: str, room: RoomView | None, left: Left | None) -> CallReply:
        """Raise the refusal, if that is what was recorded."""
        header, data = self.entry.header, self.data
        if "refused" in header.meta:
            raise _REFUSALS[header.meta["refused"]](data.output)
        result = Answered(data.output) if isinstance(data, Judged) else data
        verdict = header.meta.get("outcome")
        shape: Callable[..., CallReply] = LongReply if self.output_json else CallReply
        if result.raw and not result.output:
            shape = partial(RawReply, raw=result.raw)
        reply = shape(
            seq=header.seq,
            head=self.entry.hash,
            output=result.output,
            exit_code=result.exit_code,
            truncated=result.truncated,
            size=result.size,
            notice=result.notice,
            verdict=verdict,
            status=status,
            room=room if verdict == "cleared" else None,
            left=left,
        )
        if isinstance(reply, LongReply) and self.output_json:
            reply.output_json = self.output_json
        return reply


async def recall(ledgers: LedgerReader, run_id: str, key: str, called: Called) -> Recorded | None:
    """Find the answer to a call that is being sent again."""
    return await read_reply_in_turn(partial(_find_answer, ledgers, run_id, key, called), _output_of)


def _find_answer(ledgers: LedgerReader, run_id: str, key: str, called: Called) -> Recorded | None:
    entries = ledgers.keyed(run_id, key)
    if entries:
        _require_same(entries[0].data(Called), called)
    return _recorded(entries[1]) if len(entries) > 1 else None


def _recorded(answer: Entry) -> Recorded:
    data = answer.data(Judged) if answer.header.kind == "verdict" else answer.data(Answered)
    return Recorded(replace(answer, payload=None), data)


def _output_of(recorded: Recorded | None) -> Sized:
    return body_of(recorded.data) if recorded else ""


def _require_same(first: Called, again: Called) -> None:
    # Bytes come back from the ledger as base64.
    if first != again and msgspec.json.encode(first) != msgspec.json.encode(again):
        raise InvalidError("this Idempotency-Key was used for a different call; send a new one")


class Calls:
    def __init__(self, run: LiveRun, share: Share, metrics: Metrics) -> None:
        self.run, self.share, self._metrics = run, share, metrics
        self._loop = asyncio.get_running_loop()
        self._goal_turn = asyncio.Lock()
        self._used_keys: set[str] = set()
        self._pending: dict[str, tuple[Called, asyncio.Task[Recorded]]] = {}

    async def call(self, tool: str, args: dict[str, Any], key: str | None = None) -> CallReply:
        """Make a call, once for each key. It runs to its end even if the caller goes away.

        Raises:
            InvalidError, TooLargeError, InternalError: It was recorded and refused, at no cost.
            RunOverError, BusyError, UnavailableError
        """
        run, called, began = self.run, Called(tool, args), time.perf_counter()
        try:
            recorded = await self._answer(called, key)
        except RunOverError:
            await self._settle()
            raise RunOverError(run.play.status) from None
        if not has_room_for_reply(body_of(recorded.data)):
            seq = recorded.entry.header.seq
            del recorded
            recorded = await read_reply_in_turn(
                lambda: _recorded(run.journal.ledgers.entry(run.id, seq)), _output_of
            )
        # The metric is recorded after the reply is sent, to keep it off the call's path.
        histogram = self._metrics.call_seconds[recorded.entry.header.kind]
        self._loop.call_soon(histogram.observe, time.perf_counter() - began)
        if run.phase.name != "playing":
            await self._settle()
            if run.phase.over:
                reply = recorded.reply(run.play.status, None, None)
                return with_receipts(reply, run.signer, run.season, run.row)
        reply = recorded.reply("live", run.game.room(), run.left())
        return with_receipts(reply, run.signer, run.season, run.row) if reply.verdict else reply

    async def call_for_agent(self, goal: str, is_due: Callable[[], bool]) -> None:
        """Make an attempt with no arguments, if one is due once those before it are judged.

        No budget stops it, and it can be made while the run is ending.
        """
        run, called = self.run, Called(goal, {})

        async def attempt() -> None:
            async with self._goal_turn:
                await run.phase.settled()
                if is_due():
                    meta = {"tool": goal, "goal": True, "room": run.game.room().index}
                    entry = await run.journal.record("call", meta | {"for_agent": True}, called)
                    await self._carry_out(entry, called, None)

        task = self._loop.create_task(attempt())
        run.in_flight.add(task)
        task.add_done_callback(run.in_flight.discard)
        await asyncio.shield(task)

    async def resume(self) -> None:
        """Finish the calls that were in flight when the last manager stopped."""
        run = self.run
        keys = await asyncio.to_thread(run.journal.ledgers.keys, run.id)
        self._used_keys.update(keys.values())
        for seq in sorted(run.play.unanswered):
            entry = await run.journal.read(seq)
            called, key = entry.data(Called), keys.get(seq)
            self._start(self._take_up(entry, called, key), called, key)

    async def _answer(self, called: Called, key: str | None) -> Recorded:
        run = self.run
        if run.phase.name != "playing":
            await run.phase.settled()
        if key in self._pending:
            first, task = self._pending[key]
            _require_same(first, called)
        elif key in self._used_keys:
            recorded = await recall(run.journal.ledgers, run.id, key, called)
            if recorded is None:
                raise ConflictError("the call with this Idempotency-Key never got its result")
            return recorded
        else:
            self._admit(key)
            task = self._start(self._make(called, key), called, key)
        # The task must outlive a caller that is cancelled. `asyncio.wait` does that more slowly.
        done = self._loop.create_future()
        task.add_done_callback(lambda _: None if done.cancelled() else done.set_result(None))
        await done
        if task.cancelled():
            raise FencedError
        return task.result()

    async def _settle(self) -> None:
        """Wait for the next room to open, or for the run's end to be on record."""
        await self.run.settled()
        if self.run.phase.over and self.run.row.status == "live":
            raise FencedError

    def _admit(self, key: str | None) -> None:
        if key is not None and not (0 < len(key) <= MAX_KEY_CHARACTERS and key.isprintable()):
            raise InvalidError(f"an Idempotency-Key has 1 to {MAX_KEY_CHARACTERS} characters")
        if len(self.run.in_flight) >= MAX_CALLS_IN_FLIGHT:
            raise BusyError(f"the limit is {MAX_CALLS_IN_FLIGHT} calls at once in one run")
        if self.run.journal.writer.failing:
            raise UnavailableError("the ledger can't be written just now; try again")

    def _start(
        self, work: Coroutine[Any, Any, Recorded], called: Called, key: str | None
    ) -> asyncio.Task[Recorded]:
        task = self._loop.create_task(work)
        self.run.in_flight.add(task)
        if key is not None:
            self._pending[key] = called, task

        def forget(_: object) -> None:
            self.run.in_flight.discard(task)
            self._pending.pop(key or "", None)
            if not task.cancelled() and isinstance(error := task.exception(), FencedError):
                self.run.blame(error)

        task.add_done_callback(forget)
        return task

    async def _make(self, called: Called, key: str | None) -> Recorded:
        if self.run.phase.over:
            raise RunOverError(self.run.play.status)
        tool = self._tool(called.tool)
        if content := raw_file(called):
            # The file crosses the engine while the ledger takes it. It is written only afterwards.
            with self.run.game.sandbox.link.staging(content):
                return await self._carry_out(await self._record_call(called, key), called, key)
        if not (tool and tool.goal):
            return await self._carry_out(await self._record_call(called, key), called, key)
        # One at a time, so that each is judged knowing the last and none follows the run's end.
        async with self._goal_turn:
            await self.run.phase.settled()
            return await self._carry_out(await self._record_call(called, key), called, key)

    async def _take_up(self, entry: Entry, called: Called, key: str | None) -> Recorded:
        if not entry.header.meta["goal"]:
            return await self._carry_out(entry, called, key)
        async with self._goal_turn:
            return await self._carry_out(entry, called, key)

    def _tool(self, name: str) -> Tool | None:
        for tool in self.run.game.room().tools:
            if tool.name == name:
                return tool
        return None

    async def _record_call(self, called: Called, key: str | None) -> Entry:
        run = self.run
        if run.play.calls >= run.rules.max_calls:
            run.end_soon("out_of_budget", f"the limit of {run.rules.max_calls} calls was reached")
        elif run.journal.stored_bytes > (most := MAX_STORED_BYTES + run.course.snapshot_bytes):
            run.end_soon("out_of_budget", f"the limit of {most >> 30} GB was stored")
        if run.phase.over:
            raise RunOverError(run.play.status)
        room, tool = run.game.room(), self._tool(called.tool)
        # The meta is public, so it names only tools that exist.
        meta = {"tool": tool and tool.name, "goal": bool(tool and tool.goal), "room": room.index}
        if key is not None:
            self._used_keys.add(key)
        return await run.journal.record("call", meta, called, key)

    async def _carry_out(self, entry: Entry, called: Called, key: str | None) -> Recorded:
        with Loans(self.share) as loans:
            answer = await perform_in_turn(
                loans, called.tool, partial(self._perform, entry, called)
            )
            return await self._record_answer(entry, answer, key)

    async def _record_answer(self, entry: Entry, answer: Answer, key: str | None) -> Recorded:
        run, header = self.run, entry.header
        meta = {"call": header.seq, **answer.meta}
        if isinstance(answer.data, Judged):
            return await self._conclude_attempt(meta, answer.data, key)
        kind = "refusal" if "refused" in meta or header.meta["goal"] else "result"
        bulk = seal_bulk(answer.data)
        entry = await run.journal.record(kind, meta, bulk or answer.data, key)
        for sandbox in run.containers.attached.values():
            sandbox.link.acknowledge(header.seq)
        return Recorded(entry, answer.data, bulk.output_json if bulk else None)

    async def _conclude_attempt(
        self, meta: dict[str, Any], judged: Judged, key: str | None
    ) -> Recorded:
        run = self.run
        with run.phase.waiting():
            entry = await run.journal.record("verdict", meta, judged, key)
            if due := run.play.due_end:
                run.end_soon(cast(End, due), "")
            elif meta["outcome"] == "cleared" and not run.phase.over:
                try:
                    await run.game.advance()
                except Exception as error:
                    run.blame(error)
        return Recorded(entry, judged)

    async def _perform(self, entry: Entry, called: Called) -> Answer:
        run, header = self.run, entry.header
        try:
            if header.meta["room"] != run.game.room().index:
                raise SandboxClosedError
            if header.meta["tool"] is None:
                fix = suggest(called.tool, [each.name for each in run.game.room().tools])
                raise InvalidError(f"this room has no tool {called.tool[:60]!r}; {fix}")
            call = Call(header.seq, entry.hash, header.clock, called.tool, called.args)
            return await run.game.perform(call)
        except (InvalidError, TooLargeError) as error:
            code = TooLargeError.code if isinstance(error, TooLargeError) else InvalidError.code
            return Answer(Answered(str(error)), {"refused": code})
        except (RunOverError, FencedError):
            raise
        except (SandboxClosedError, SandboxWreckedError, UnavailableError) as error:
            run.blame(error)
            return Answer(Answered("", notice="the room closed before this call finished"))
        except Exception:
            # Not void: an entrant who found such a fault could then retry any run for free.
            logger.exception("run %s: call %d failed", run.id, header.seq)
            self._metrics.call_faults.inc()
            failure = Answered("a bug in the server stopped this call, which cost nothing")
            return Answer(failure, {"refused": InternalError.code})
