"""A mistake in a season's file names the file, the key and the fix."""

import shutil

import pytest

from bashpar.cli.season import freeze_file
from bashpar.errors import ConflictError, InvalidError
from bashpar.formats.registry import FORMATS
from bashpar.seasons.definition import find_season
from bashpar.seasons.pinning import read_draft
from tests.support.league import TINY

GOOD = f'name = "s"\n[courses.main]\npacks = ["{TINY}"]\nrooms = ["riddle"]\n'


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('titel = "x"\n' + GOOD, "titel: unknown key; did you mean 'title'"),
        (
            GOOD + "[rules]\nmax_failure = 3",
            "max_failure: unknown key; did you mean 'max_failures'",
        ),
        (GOOD + "[rules]\ncap = 0", "cap must be a whole number, 1 or more"),
        (GOOD.replace("riddle", "ridle"), "rooms: no room named 'ridle'; did you mean 'riddle'"),
        (
            GOOD + "dials.riddle.digits = 99",
            "dials.riddle.digits: 99 is out of range; use 16 to 40",
        ),
        (GOOD + "dials.riddle.digit = 20", "digit: no such dial; did you mean 'digits'"),
        (GOOD + "dials.tally.codes = 2", "dials: no room named 'tally'"),
        (GOOD + '[tasks]\nx = "level-fiv"', "tasks.x: .*did you mean 'level-five'"),
        (GOOD.replace('"s"', "“s”"), r"not valid TOML.*line 1.*\\u201c"),
        ('name = "s"', "nothing to play"),
    ],
)
def test_a_mistake_is_named(quick_league, tmp_path, text, named):
    path = tmp_path / "mine.toml"
    path.write_text(text)
    with pytest.raises(InvalidError, match=f"mine.toml: .*{named}"):
        freeze_file(quick_league.admin, str(path), seeds=0)


def test_a_file_saved_on_windows_reads_like_a_clean_one(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text(GOOD)
    clean = read_draft(path, FORMATS)
    path.write_text(GOOD, encoding="utf-8-sig", newline="\r\n")
    assert read_draft(path, FORMATS) == clean


def test_freezing_proves_the_rooms_and_a_name_is_frozen_once(quick_league, tmp_path):
    pack, path = shutil.copytree(TINY, tmp_path / "pack"), tmp_path / "mine.toml"
    path.write_text(GOOD.replace(str(TINY), "pack").replace('"s"', '"proved"'))
    referee = pack / "referees/riddle.py"
    strict = referee.read_text()
    referee.write_text(strict.replace('submission.args["word"] == instance.answer', "True"))
    with pytest.raises(InvalidError, match="main/riddle"):
        freeze_file(quick_league.admin, str(path), seeds=1)
    referee.write_text(strict)
    assert freeze_file(quick_league.admin, str(path), seeds=1) == "proved"
    with pytest.raises((ConflictError, InvalidError), match="frozen already"):
        freeze_file(quick_league.admin, str(path), seeds=1)


def test_the_shipped_seasons_differ_as_the_rules_say():
    zero, one = (read_draft(find_season(name), FORMATS).file() for name in ("season-0", "season-1"))
    assert (zero.rules.enforcement, zero.rules.run_seconds) == ("at-scoring", None)
    assert (one.rules.enforcement, one.isolation) == ("in-run", "container")
    assert len(one.courses["main"].rooms) == 9
