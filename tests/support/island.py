"""Playing the built-in world in-process, with the real judge and no waiting."""

from contextlib import suppress
from pathlib import Path

import msgspec

from bashpar.files import read_toml
from bashpar.formats.worlds.island.bot.goals import Bot
from bashpar.formats.worlds.island.bot.player import RunOverError
from bashpar.formats.worlds.island.engine import worker
from bashpar.formats.worlds.island.engine.game import Game
from bashpar.formats.worlds.island.saves import Save
from bashpar.formats.worlds.island.versions import Description
from bashpar.formats.worlds.judge.reader import Subject
from bashpar.formats.worlds.task import TaskFile
from bashpar.kit.packing import unpack
from bashpar.rules.world_result import Tally

TASKS = Path(__file__).parents[2] / "seasons" / "tasks"
DESCRIPTION = msgspec.convert(unpack(worker.describe(b""))[0], Description, str_keys=True)


def read_task(path):
    return read_toml(path, TaskFile)


def save_at(game, seconds):
    return msgspec.convert(worker.save_of(game.character_at(seconds)), Save), seconds


def sample_of(saves, game, seconds, watch):
    saves.write({1: save_at(game, seconds)})
    return saves.reader.sample({1: Subject(seconds, watch)})[1]


def play_with_bot(task, seed, saves):
    """Return the judge's result, and each call with its time and reply."""
    game, rules = Game(seed, **task.start), task.rules
    tally = Tally(rules, sample_of(saves, game, 0, rules.watch))
    calls, now, judged = [], 0, 0

    def call(tool, args):
        nonlocal now, judged
        if tool == "standings":
            return task.model_dump(mode="json")
        reply = game.act(tool, args, now)
        calls.append((tool, args, now, reply))
        assert len(calls) < 5000, "the bot is stuck"
        now = reply.ready_at
        while judged + rules.sample_seconds <= now:
            judged += rules.sample_seconds
            if tally.add(sample_of(saves, game, judged, rules.watch)):
                raise RunOverError
        return reply.body

    with suppress(RunOverError):
        Bot(call).play()
    return tally.result(), calls
