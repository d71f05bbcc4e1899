import hashlib
import json

import pytest

from bashpar.errors import InvalidError
from bashpar.formats.worlds.island.engine.game import Game
from bashpar.formats.worlds.island.saves import Saves
from bashpar.formats.worlds.judge.reader import Subject
from bashpar.rules.goals import parse_goal
from bashpar.rules.samples import Watch
from tests.support.island import DESCRIPTION, TASKS, play_with_bot, read_task, sample_of, save_at

NAMES = sorted(path.stem for path in TASKS.glob("*.toml"))


@pytest.fixture(scope="module")
def saves(tmp_path_factory):
    saves = Saves(tmp_path_factory.mktemp("world") / "world.db", DESCRIPTION.catalogue)
    yield saves
    saves.close()


def test_every_goal_form_has_a_shipped_task():
    assert len({parse_goal(read_task(TASKS / f"{n}.toml").goal).kind for n in NAMES}) == 12


@pytest.mark.parametrize("seeds", [range(1), pytest.param(range(1, 30), marks=pytest.mark.slow)])
@pytest.mark.parametrize("name", [name for name in NAMES if name != "power-hour"])
def test_the_reference_bot_meets_the_task(name, seeds, saves):
    task = read_task(TASKS / f"{name}.toml")
    for seed in seeds:
        result, _ = play_with_bot(task, str(seed), saves)
        assert result.met, seed
        assert result.warning is None


def test_a_seed_plays_the_same_hour_in_every_process(saves):
    result, calls = play_with_bot(read_task(TASKS / "power-hour.toml"), "0", saves)
    assert (result.end, result.met) == ("out_of_time", False)
    assert result.score > 9000
    replies = json.dumps([reply.body for *_, reply in calls]).encode()
    assert hashlib.sha256(replies).hexdigest()[:16] == "a1298d1f4c1c7ac8"


def test_the_judge_sees_a_death_that_came_and_went_between_samples(saves):
    game = Game("test", zone=10)
    game.act("fight", {"creature": 116, "flee_below": 0}, 0)
    revived_at = game.act("revive", {}, 0).ready_at
    sample = sample_of(saves, game, revived_at, Watch())
    assert (sample.dead, sample.deaths) == (False, 1)


def test_characters_share_the_database_and_keep_their_own_things(saves):
    miner, shopper = Game("a", zone=3), Game("b", money=100)
    miner.act("mine", {}, 0)
    shopper.act("buy", {"item": 1001}, 0)
    shopper.act("use", {"item": 1001}, 0)
    saves.write({7: save_at(miner, 60), 8: save_at(shopper, 60)})
    subjects = dict.fromkeys((7, 8), Subject(60, Watch(items=frozenset({21, 1001}))))
    assert {g: s.items for g, s in saves.reader.sample(subjects).items()} == {7: (21,), 8: (1001,)}
    saves.remove(7)
    assert {g: s.items for g, s in saves.reader.sample(subjects).items()} == {8: (1001,)}


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        ('goal = "levle:5"', "skill:<id>:<n>"),
        ('goal = "zone:1657"', "no zone 1657; choose from 1, 2"),
        ('goal = "zone:1"', "already meets the goal"),
        ('goal = "achpoints:10"\n[character]\nlevel = 5', "already meets the goal"),
        ('goal = "level:21"', "no higher than 20"),
        ('goal = "skill:186:151"', "no higher than 150"),
        ('goal = "checkpoints"', "at least one checkpoint"),
        ('goal = "checkpoints"\n[[checkpoints]]\nname = "x"\nzone = 99', "holds no zone"),
        ('goal = "checkpoints"\n[[checkpoints]]\nname = "x"\nzone = 2\nraduis = 1', "raduis"),
        ('goal = "level:5"\nhardcor = true', "did you mean 'hardcore'"),
        ('goal = "level:5"\nsample_seconds = 601', "no longer than the time limit"),
        ('goal = "level:5"\n[character]\nzone = 11', "no zone 11"),
        ('goal = "level:5"\n[world]\nports = [8085]', "has no ports"),
        ('goal = "level:5"\n[world]\nserver = "realm"', "declare the server's game ports"),
        ('goal = "level:5"\n[world]\nserver = "realm"\nports = [8085]\nspeed = 2', "sped up"),
    ],
)
def test_a_mistake_in_a_task_names_the_file_and_the_fix(text, hint, tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(f'title = "Mine"\ntime_limit_seconds = 600\n{text}')
    with pytest.raises(InvalidError, match=r"mine\.toml") as refusal:
        read_task(path)
    assert hint in str(refusal.value)
