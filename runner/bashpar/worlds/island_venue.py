"""A run in the built-in world, whose game is a function of the seed and the ledger's calls."""

import asyncio
import itertools
import json
from collections.abc import Mapping
from functools import cache, cached_property
from pathlib import Path

from sqlalchemy.exc import OperationalError

from bashpar.home import running_managers
from bashpar.rules.entries import Answered, Called
from bashpar.rules.samples import Sample
from bashpar.runs.game import Answer, Call
from bashpar.runs.live import LiveRun
from bashpar.sandbox.sandbox import Sandbox
from bashpar.wire import Tool
from bashpar.worlds.builtin.actions import ACTIONS
from bashpar.worlds.builtin.game import Reply
from bashpar.worlds.builtin.saves import Save, Saves
from bashpar.worlds.clock import GameClock
from bashpar.worlds.judge import Judge
from bashpar.worlds.patience import DATABASE_PATIENCE_SECONDS, retrying
from bashpar.worlds.reader import Subject, WorldDatabaseAwayError
from bashpar.worlds.task import Task

_HOW_TO_PLAY = (
    "You play one character on a small island. Start with `look`; `atlas` lists every zone, "
    "creature, quest, item and achievement with its id. An action takes game seconds and answers "
    "in JSON when it is over; actions sent together run in turn. Creatures attack only in a fight "
    "or an ambush, so standing still is safe."
)


class IslandJudge(Judge[tuple[Save, Subject]]):
    """Saves the characters that are due, and reads them back as it would a real server's."""

    def __init__(self, home: Path, manager_id: str) -> None:
        super().__init__(self._save_and_read)
        self.guids = itertools.count(1)
        self.departed: list[int] = []
        self._home, self._path = home, home / "islands" / f"{manager_id}.db"

    def close(self) -> None:
        if "_saves" in vars(self):
            self._saves.close()
            self._path.unlink(missing_ok=True)

    @cached_property
    def _saves(self) -> Saves:
        self._path.parent.mkdir(exist_ok=True)
        files = list(self._path.parent.iterdir())
        running = {path.stem for path in running_managers(self._home)}
        for path in files:
            if path.stem not in running:
                path.unlink(missing_ok=True)
        return Saves(self._path)

    def _save_and_read(self, due: Mapping[int, tuple[Save, Subject]]) -> Mapping[int, Sample]:
        try:
            self._saves.write({guid: save for guid, (save, _) in due.items()})
            while self.departed:
                self._saves.remove(self.departed.pop())
        except OperationalError as error:
            raise WorldDatabaseAwayError(f"the built-in world can't save: {error.orig}") from None
        return self._saves.reader.sample({guid: subject for guid, (_, subject) in due.items()})


class IslandVenue:
    def __init__(self, run: LiveRun, task: Task, clock: GameClock, judge: IslandJudge) -> None:
        self.tools = _game_tools()
        self._run, self._rules, self._clock, self._judge = run, task.rules, clock, judge
        self._game, self._guid = task.new_game(run.row.seed), next(judge.guids)
        self._replies: dict[int, Reply] = {}
        """To the calls that the last manager began and never answered."""

    async def open(self, sandbox: Sandbox, *, resumed: bool) -> str:
        if resumed:
            await asyncio.to_thread(self._replay)
        return _HOW_TO_PLAY

    async def first_sample(self) -> Sample:
        return await self._sample_at(0)

    async def next_sample(self, last: Sample) -> Sample:
        rules = self._rules
        due = min(last.play_seconds + rules.sample_seconds, rules.time_limit_seconds)
        await self._clock.until(due)
        return await self._sample_at(due)

    async def perform(self, call: Call) -> Answer:
        reply = self._replies.pop(call.seq, None) or self._act(call)
        if not await self._clock.until(reply.ready_at):
            return Answer(Answered("", notice="the run ended before this action did"))
        output = json.dumps(reply.body, ensure_ascii=False, separators=(",", ":"))
        return Answer(Answered(output, exit_code=0 if reply.body["ok"] else 1))

    async def log_in(self) -> None:
        """The island moves only with the clock, so starting that is all it takes."""

    async def log_out(self) -> None:
        await self._clock.until(self._game.safe_at(self._clock.now()))

    async def close(self) -> None:
        self._judge.departed.append(self._guid)

    def _act(self, call: Call) -> Reply:
        return self._game.act(call.tool, call.args, self._clock.at(call.clock_ms))

    async def _sample_at(self, seconds: float) -> Sample:
        """Show that very moment however late it is now, so that load can't change a result."""
        # A call is stamped before it is durable, and reaches the game only afterwards.
        newest_call = max(self._run.play.unanswered, default=-1)
        while self._run.journal.receipt[0] < newest_call:
            await asyncio.sleep(0.001)
        due = Save(self._game.character_at(seconds), seconds), Subject(seconds, self._rules.watch)
        return await retrying(
            lambda: self._judge.sample(self._guid, due), DATABASE_PATIENCE_SECONDS
        )

    def _replay(self) -> None:
        run = self._run
        for entry in run.core.ledgers.of_kind(run.id, "call"):
            header = entry.header
            if header.meta["tool"] in ACTIONS:
                called = entry.data(Called)
                reply = self._game.act(called.tool, called.args, self._clock.at(header.clock))
                if header.seq in run.play.unanswered:
                    self._replies[header.seq] = reply


@cache
def _game_tools() -> list[Tool]:
    return [Tool(name, each.description(), each.input_schema()) for name, each in ACTIONS.items()]
