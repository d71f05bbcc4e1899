"""A run in the built-in world, whose game is a function of the seed and the ledger's calls."""

import asyncio
import itertools
import json
from collections.abc import Iterator, Mapping
from typing import Any

import msgspec

from bashpar.errors import TooLargeError
from bashpar.fair_share import on_behalf_of
from bashpar.formats.worlds.clock import GameClock
from bashpar.formats.worlds.island.game import IslandGame, Reply, TimedCall
from bashpar.formats.worlds.island.versions import IslandJudge, Islands
from bashpar.formats.worlds.judge.reader import Subject
from bashpar.formats.worlds.pinning import pinned_game
from bashpar.formats.worlds.task import Task
from bashpar.rules.entries import Answered, Called
from bashpar.rules.samples import Sample
from bashpar.runs.game import Answer, Call
from bashpar.runs.live import LiveRun
from bashpar.sandbox.sandbox import Sandbox
from bashpar.store.retry import DATABASE_RETRY_SECONDS, retrying
from bashpar.wire import Tool

MAX_ARGUMENT_BYTES = 4096
"""Without a limit, a player's calls could make a replay too large for its sandbox."""
_REPLAYED_AT_ONCE = 200


class IslandWorld:
    _game: IslandGame
    _judge: IslandJudge

    def __init__(self, run: LiveRun, task: Task, clock: GameClock, islands: Islands) -> None:
        self.tools: list[Tool] = []
        self._run, self._task, self._clock, self._islands = run, task, clock, islands
        self._guid = 0
        """The character's id, which is 0 until the world is open."""
        self._replies: dict[int, Reply] = {}
        """To the calls that the last manager began and never answered."""

    async def open(self, sandbox: Sandbox, *, resumed: bool) -> str:
        run, manifest = self._run, self._run.season.manifest
        sources = pinned_game(manifest.tasks[run.row.course])
        island = await self._islands.get(sources, manifest.image)
        self.tools, self._judge = island.description.tools, island.judge
        self._guid = next(island.judge.guids)
        self._game = IslandGame(
            self._islands.referees(), island.code, run.row.seed, self._task.start
        )
        await self._game.play([])
        if resumed:
            await self._replay()
        return island.description.how_to_play

    async def first_sample(self) -> Sample:
        return await self._sample_at(0)

    async def next_sample(self, last: Sample) -> Sample:
        task = self._task
        due = min(last.play_seconds + task.sample_seconds, task.time_limit_seconds)
        await self._clock.until(due)
        return await self._sample_at(due)

    async def perform(self, call: Call) -> Answer:
        if not _fits(call.args):
            raise TooLargeError(f"the limit for a game's arguments is {MAX_ARGUMENT_BYTES} bytes")
        timed = call.tool, call.args, self._clock.at(call.clock_ms)
        with on_behalf_of(self._run.row.entrant):
            reply = self._replies.pop(call.seq, None) or (await self._game.play([timed]))[0]
        if reply.crash:
            raise RuntimeError(f"the built-in world failed: {reply.crash}")
        if not await self._clock.until(reply.ready_at):
            return Answer(Answered("", notice="the run ended before this action did"))
        output = json.dumps(reply.body, ensure_ascii=False, separators=(",", ":"))
        return Answer(Answered(output, exit_code=0 if reply.body["ok"] else 1))

    async def log_in(self) -> None:
        """The island moves only with the clock, so starting that is all it takes."""

    async def log_out(self) -> None:
        await self._clock.until(await self._game.safe_at(self._clock.now()))

    async def close(self) -> None:
        if self._guid:
            self._judge.departed.append(self._guid)

    async def _sample_at(self, seconds: float) -> Sample:
        """Show that very moment however late it is now, so that load can't change a result."""
        # A call is stamped before it is durable, and reaches the game only afterwards.
        newest_call = max(self._run.play.unanswered, default=-1)
        while self._run.journal.receipt[0] < newest_call:
            await asyncio.sleep(0.001)
        due = await self._game.save_at(seconds), Subject(seconds, self._task.rules.watch)
        return await retrying(lambda: self._judge.sample(self._guid, due), DATABASE_RETRY_SECONDS)

    async def _replay(self) -> None:
        recorded, unanswered = self._recorded_calls(), self._run.play.unanswered
        while batch := await asyncio.to_thread(
            lambda: dict(itertools.islice(recorded, _REPLAYED_AT_ONCE))
        ):
            replies = zip(batch, await self._game.play(list(batch.values())), strict=True)
            self._replies |= {seq: reply for seq, reply in replies if seq in unanswered}

    def _recorded_calls(self) -> Iterator[tuple[int, TimedCall]]:
        names = {tool.name for tool in self.tools}
        for entry in self._run.journal.ledgers.of_kind(self._run.id, "call"):
            header = entry.header
            if header.meta["tool"] in names and _fits((called := entry.data(Called)).args):
                yield header.seq, (called.tool, called.args, self._clock.at(header.clock))


def _fits(args: Mapping[str, Any]) -> bool:
    return len(msgspec.json.encode(args)) <= MAX_ARGUMENT_BYTES
