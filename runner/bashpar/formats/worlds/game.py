"""Plays a world task: a container for the agent's programs, and the judge's samples."""

import asyncio
import json
from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import msgspec

from bashpar.formats.worlds.brief import write_brief
from bashpar.formats.worlds.clock import GameClock
from bashpar.formats.worlds.command import offer_standings
from bashpar.formats.worlds.judge.sampler import SAMPLE_KIND, CharacterGoneError
from bashpar.formats.worlds.pinning import pinned_task
from bashpar.formats.worlds.task import Task
from bashpar.formats.worlds.world import World
from bashpar.rules.entries import Answered, End
from bashpar.rules.samples import Sample
from bashpar.rules.world_result import Tally, WorldEnd
from bashpar.runs.calls import Calls
from bashpar.runs.game import COMMANDS_FOLDER, Answer, Call, Game
from bashpar.runs.live import LiveRun
from bashpar.runs.shell import SHELL_TOOLS, perform_shell
from bashpar.sandbox.backend import Spec
from bashpar.sandbox.sandbox import Sandbox
from bashpar.wire import RoomView, Tool

_ROLE = "world"
_ENDS: dict[WorldEnd, tuple[End, str]] = {
    "met": ("cleared", "the goal is met"),
    "died": ("died", "the character died"),
    "out_of_time": ("out_of_time", "the task's time limit was reached"),
}
_STANDINGS = Tool(
    "standings",
    "Show the task, the seconds left, and the result so far as the judge last saw it. Instant.",
    {"type": "object", "properties": {}, "additionalProperties": False},
)


class TaskGame(Game):
    _view: RoomView
    _tally: Tally

    def __init__(
        self, calls: Calls, find_world: Callable[[LiveRun, Task, GameClock], World]
    ) -> None:
        self._calls, run = calls, calls.run
        self._run, self._pin = run, run.season.manifest.tasks[run.row.course]
        self._task = pinned_task(self._pin)
        self._clock = GameClock(run.journal.clock, self._task.world.speed)
        self._world = find_world(run, self._task, self._clock)
        self._last: Sample | None = None

    async def open(self, *, resumed: bool) -> None:
        run = self._run
        run.closers.callback(self._clock.end)
        if resumed:
            await self._recall()
        await self._find_sandbox()
        how_to_play = await self._world.open(self.sandbox, resumed=resumed)
        self._view = RoomView(
            run.row.course,
            write_brief(self._task, how_to_play),
            [*SHELL_TOOLS, _STANDINGS, *self._world.tools],
        )
        last = self._last or await self._record(await self._world.first_sample())
        await self._world.log_in()
        run.spawn(self._keep_judging(last))
        await self.equip(self.sandbox)

    def room(self) -> RoomView:
        return self._view

    async def perform(self, call: Call) -> Answer:
        if call.tool == _STANDINGS.name:
            return Answer(Answered(json.dumps(self._standings(), ensure_ascii=False), exit_code=0))
        if not any(tool.name == call.tool for tool in SHELL_TOOLS):
            return await self._world.perform(call)
        if call.tool == "bash" and isinstance(command := call.args.get("command"), str):
            # The image's own folders are read-only. On the same line, so line numbers stay true.
            args = call.args | {"command": f"PATH={COMMANDS_FOLDER}:$PATH; {command}"}
            call = msgspec.structs.replace(call, args=args)
        return Answer(await perform_shell(self.sandbox, call))

    async def equip(self, sandbox: Sandbox) -> None:
        await offer_standings(sandbox, self._calls)

    async def pause(self, paused: bool) -> None:
        if paused:
            await self._world.log_out()
            self._clock.pause()
        else:
            await self._world.log_in()
            self._clock.resume()

    async def finish(self) -> dict[str, Any] | None:
        if self._last is None:
            await self._recall()
        await self._world.close()
        return asdict(self._tally.result()) if self._last else None

    async def _find_sandbox(self) -> None:
        run, manifest = self._run, self._run.season.manifest
        if _ROLE in run.row.containers or self._last:
            self.sandbox = await run.containers.reattach(_ROLE)
            return
        self.sandbox = await run.containers.pool.take(Spec(manifest.image, manifest.limits))
        await run.containers.hold(_ROLE, self.sandbox)

    async def _keep_judging(self, last: Sample) -> None:
        try:
            while not self._run.phase.over:
                last = await self._record(await self._world.next_sample(last))
        except CharacterGoneError as error:
            self._run.end_soon("wrecked", str(error))

    async def _record(self, sample: Sample) -> Sample:
        # Nothing is awaited between judging a sample and its place in the chain, and none is added
        # once another end is under way, so the status and the samples always agree.
        if not self._run.phase.over:
            self._judge(sample)
            await self._run.record(SAMPLE_KIND, {}, sample.to_payload())
        return sample

    async def _recall(self) -> None:
        entries = self._run.journal.ledgers.of_kind(self._run.id, SAMPLE_KIND)
        for sample in await asyncio.to_thread(lambda: [each.data(Sample) for each in entries]):
            self._judge(sample)

    def _judge(self, sample: Sample) -> None:
        if self._last is None:
            self._tally = Tally(self._pin.rules, sample)
        elif end := self._tally.add(sample):
            self._run.end_soon(*_ENDS[end], notice=self._tally.result().warning)
        self._last = sample

    def _standings(self) -> dict[str, Any]:
        shown = {"goal", "time_limit_seconds", "hardcore", "checkpoints"}
        left = max(0, round(self._task.time_limit_seconds - self._clock.now()))
        task = self._task.model_dump(mode="json", include=shown, exclude_none=True)
        return task | {"seconds_left": left, "judged": asdict(self._tally.result())}
