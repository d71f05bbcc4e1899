"""An entrant buys no void with a seed of their choice, and no memory with many large attempts."""

import shutil

import pytest

from bashpar.errors import TooLargeError
from tests.support.hostile import audited
from tests.support.league import TINY, solve_room

BREAKAGES = {
    "generator": ("rooms/riddle/generator.py", "def generate(dice, dials):\n    1 / 0\n"),
    "set-up": (
        "rooms/riddle/generator.py",
        "from bashpar.kit import Instance\n"
        "def generate(dice, dials):\n"
        "    return Instance('Brief.', {'a': 'a'}, [['a']], 'word', setup='false')\n",
    ),
    "referee": ("referees/riddle.py", "def judge(instance, _):\n    1 / 0\n"),
}


@pytest.mark.parametrize("broken", BREAKAGES)
def test_a_room_that_fails_voids_only_a_run_whose_seed_nobody_chose(quick_league, tmp_path, broken):
    pack, (path, source) = shutil.copytree(TINY, tmp_path / "pack"), BREAKAGES[broken]
    assert (pack / path).exists()
    (pack / path).write_text(source)
    courses = {"one": {"rooms": ["riddle"], "packs": [str(pack)]}}
    season, eve = quick_league.freeze(f"broken-{broken}", courses=courses), quick_league.entrant()
    for mode, status in ("practice", "wrecked"), ("ranked", "void"):
        run = eve.open_run("one", mode, season=season)
        if run.live:
            solve_room(run)
        ended = audited(quick_league, run.id)
        assert (ended.status, ended.publication) == (status, "published")
        assert ended.reason.startswith("a room's own code failed")


def test_an_entrants_runs_share_the_memory_for_their_attempts(quick_league, monkeypatch):
    eve, ada = quick_league.entrant(), quick_league.entrant()
    pool = quick_league.service.shares.of(eve.name).attempts
    monkeypatch.setattr(pool, "capacity", 200_000)
    first, second = (eve.open_run("two", season="tiny") for _ in range(2))
    for run in first, second:
        assert run.submit(word="x" * 60_000).verdict == "failed"
    with pytest.raises(TooLargeError, match="attempts in your live runs"):
        second.submit(word="free")
    assert solve_room(ada.open_run("one", season="tiny")).verdict == "cleared"

    first.give_up("to make room")
    assert solve_room(second).verdict == "cleared"
    assert pool.lent == 0
    assert second.give_up("done").card.rooms[0].outcomes == ["failed", "cleared"]
