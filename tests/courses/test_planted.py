"""`room check` and its calibration, on a room with an instrument and a baseline for a solver."""

import json
import shutil

import pytest

from bashpar.errors import InvalidError
from tests.support.backends import QUICKEST
from tests.support.gauge import PACK
from tests.support.league import bashpar

REFEREE, MANIFEST = "referees/gauge.py", "rooms/gauge/room.toml"
LOWEST = {"budget": 0}


def broken(tmp_path, path, old, new):
    shutil.copytree(PACK, pack := tmp_path / "pack")
    text = (pack / path).read_text()
    assert old in text
    (pack / path).write_text(text.replace(old, new))
    return pack


@pytest.mark.parametrize(
    ("path", "old", "new", "problem"),
    [
        (REFEREE, "instance.answer})", "-5})", "the planted answer must be cleared"),
        (REFEREE, "instance.answer + 1", "instance.answer", "near_miss must fail"),
        (REFEREE, "question.dice.hex(8)", "hash('ticket')", "two different answers"),
        (MANIFEST, "{ to = 0 }", "{ to = -1 }", "must answer its example"),
        ("rooms/gauge/generator.py", '"compare"', '"other"', "one budget for each instrument"),
        ("rooms/gauge/baseline.py", '"number": low', '"number": high', "baseline must clear"),
    ],
)
async def test_what_is_wrong_is_named(check, tmp_path, path, old, new, problem):
    (found,) = await check(broken(tmp_path, path, old, new), "gauge", dials=LOWEST)
    assert problem in found


@pytest.mark.parametrize(
    ("old", "new", "mistake"),
    [
        ("instruments.compare", "instruments.name_it", "another tool has this name"),
        ("instruments.compare", "instruments.bash", "another tool has this name"),
        ("args.to", "args.batch", "taken by batches"),
        ("{ to = 0 }", "{}", "example must fit"),
    ],
)
async def test_a_bad_instrument_is_refused(check, tmp_path, old, new, mistake):
    with pytest.raises(InvalidError, match=mistake):
        await check(broken(tmp_path, MANIFEST, old, new), "gauge")


def test_calibration_shows_the_spread_at_each_setting(tmp_path):
    command = "room", "check", "--pack", PACK, "--calibrate", "--seeds", 2
    done = bashpar(*command, "--json", home=tmp_path, sandbox=QUICKEST)
    assert [(each["dials"], each["scores"]) for each in json.loads(done.stdout)] == [
        (LOWEST, {"-3": 2}),
        ({"budget": 16}, {"4": 2}),
    ]
    done = bashpar(*command, "--dials", "budget=99", home=tmp_path, check=False)
    assert "99 is out of range" in done.stderr
