"""Strikes, moved baselines and withdrawn rooms: their previews, effects and refusals."""

import os
import pty
import shutil
import subprocess
import sys

import pytest

from bashpar.audit.report import conclude
from bashpar.client import rulings as api
from bashpar.errors import ConflictError, InvalidError, NotFoundError
from bashpar.rules.previews import Move, Place, RunChange
from bashpar.rules.ruling_views import Motion
from tests.formats.test_first_release import EXPECTED, FIRST, KEY, RUNS
from tests.support.backends import QUICKEST
from tests.support.bundles import audit, bundle_of, fetch, first_failure
from tests.support.league import TINY, League, _environment, solve_course, solve_room
from tests.support.records import new_season, record_official, record_run
from tests.support.rulings import (
    TRIMS_THE_WORD,
    board,
    freeze_pack,
    pack_with,
    play_official,
    propose,
    published,
    settled,
)


def rule(league, season, kind, **subject):
    """Make a ruling, which must do just what its preview said."""
    motion = Motion(kind, "for the test", **subject)
    preview = api.preview_ruling(league.admin, season, motion)
    ruled = api.make_ruling(league.admin, season, motion)
    assert ruled.changes == preview
    return ruled


def test_a_struck_run_or_entrant_is_listed_without_a_rank_until_that_is_lifted(quick_league):
    league, season = quick_league, new_season(quick_league)
    ada, bo = league.entrant().name, league.entrant().name
    record_official(league, season, ada, 2)
    best = record_official(league, season, ada, -9)
    record_official(league, season, bo, 0)
    before = board(league, season)

    rise = Place(2, "official", 0, None), Place(1, "official", 0, None)
    moves = rule(league, season, "strike", run=best).changes.moves
    assert Move("main", "absolute", bo, *rise) in moves
    assert board(league, season) == [(1, bo, 0, "official"), (2, ada, 2, "official")]
    assert league.client().get(f"/v1/runs/{best}/summary", dict)["struck"] == 1
    rule(league, season, "strike", entrant=bo)
    record_official(league, season, bo, -9)
    assert board(league, season) == [(1, ada, 2, "official"), (None, bo, -9, "struck")]
    rule(league, season, "lift", run=best)
    assert board(league, season)[0] == before[0]

    made = api.list_rulings(league.client(), season)
    assert [(each.ruling.number, each.ruling.kind) for each in made][1:] == [
        (2, "strike"),
        (3, "lift"),
    ]
    assert [each.ruling.prev for each in made[1:]] == [each.sha256 for each in made[:-1]]


def test_a_baseline_moves_only_to_a_later_better_run(quick_league):
    league, season = quick_league, new_season(quick_league)
    thrown, worse, honest, _ = (record_official(league, season, "ada", n) for n in (20, 25, 0, -3))
    for run in thrown, worse:
        with pytest.raises(ConflictError, match="only to a later, better run"):
            rule(league, season, "move-baseline", run=run)
    shrinks = Place(1, "official", 23, 20), Place(1, "official", 3, 0)
    moves = rule(league, season, "move-baseline", run=honest).changes.moves
    assert moves == [Move("main", "growth", "ada", *shrinks)]
    assert board(league, season, "growth") == [(1, "ada", 3, "official")]


def test_a_ruling_that_makes_no_sense_is_refused_with_its_cause(quick_league):
    league, season = quick_league, new_season(quick_league)
    ada = league.entrant().name
    practice = record_run(league, season, ada, mode="practice")
    rule(league, season, "strike", entrant=ada)
    for error, cause, kind, subject in [
        (ConflictError, "struck already, by ruling 1", "strike", {"entrant": ada}),
        (NotFoundError, "no entrant named", "strike", {"entrant": "nobody"}),
        (InvalidError, "NUL", "strike", {"entrant": "a\0"}),
        (ConflictError, "on no board", "strike", {"run": practice}),
        (InvalidError, "takes an entrant or a run", "strike", {"entrant": ada, "run": practice}),
        (ConflictError, "no strike of", "lift", {"run": record_run(league, season, "bo")}),
        (InvalidError, "name the course", "withdraw", {"room": "riddle"}),
        (NotFoundError, "no room 'ridle'.*riddle", "withdraw", {"room": "ridle"}),
        (ConflictError, "without a room", "withdraw", {"room": "1", "course": "one"}),
    ]:
        with pytest.raises(error, match=cause):
            api.make_ruling(league.admin, season, Motion(kind, "why", **subject))
    with pytest.raises(InvalidError, match="a reason has"):
        api.make_ruling(league.admin, season, Motion("lift", " ", entrant=ada))
    assert len(api.list_rulings(league.client(), season)) == 1


def test_a_ruling_names_no_room_of_a_sealed_holdout(quick_league):
    course = {"rooms": ["riddle", "tally"], "packs": [str(TINY)], "holdout": True}
    season = new_season(quick_league, courses={"final": course})
    assert rule(quick_league, season, "withdraw", room="tally").ruling.room_names == ["tally"]
    assert b"tally" not in fetch(quick_league.client(), f"/v1/seasons/{season}/rulings")


async def test_a_withdrawn_room_scores_par_for_everyone_and_stops_no_one(quick_league, referees):
    league, season = quick_league, freeze_pack(quick_league, TINY, "tally", "riddle")
    ada, bo = league.entrant(), league.entrant()
    whole = play_official(league, ada, season, solve_course)
    (stuck := bo.open_run("main", "ranked", season=season)).give_up("it can't be done")
    published(league, stuck)

    assert rule(league, season, "withdraw", room="tally").changes.runs[::2] == [
        RunChange(whole.id, ada.name, -6, -3, returned=True),
        RunChange(stuck.id, bo.name, 20, 10, returned=True),
    ]
    assert board(league, season, "growth")[0] == (1, ada.name, -3, "official")

    def walk_through(run):
        assert "withdrawn" in run.room.brief
        assert run.submit(code="anything").verdict == "cleared"
        solve_room(run)

    later = play_official(league, bo, season, walk_through)
    assert [room.label for room in later.view().card.rooms] == ["withdrawn", "one-shot"]
    assert {row[2:] for row in board(league, season)} == {(-3, "official")}
    assert bo.get(f"/v1/me?season={season}", dict)["ranked_runs_left"] == 9
    checks = await audit(bundle_of(league.admin, later), referees)
    assert conclude(checks) == "passed", first_failure(checks)


async def test_rulings_reach_a_season_of_the_first_release(tmp_path, referees):
    shutil.unpack_archive(FIRST / "home.zip", tmp_path)
    with League.embedded(tmp_path, sandbox=QUICKEST, spares=0) as league:
        record = f"/v1/runs/{RUNS['official']}/record"
        pack = pack_with(tmp_path / "pack", riddle=TRIMS_THE_WORD)
        amendment = propose(league, "old", pack, "riddle", course="main", confirmed=True, seeds=1)
        assert settled(league, amendment).state == "in force"
        assert amendment.runs > 0
        changed = rule(league, "old", "withdraw", room="2", course="main").changes.runs
        assert RUNS["official"] in [each.run for each in changed]
        assert rule(league, "old", "strike", run=RUNS["official"]).changes.moves
        assert league.admin.get(record, dict) == EXPECTED["published"][record]
        export = fetch(league.admin, "/v1/seasons/old/export?images=false")
    checks = await audit(export, referees, key=KEY)
    assert conclude(checks) == "passed", first_failure(checks)


def test_at_a_terminal_a_strike_is_previewed_and_may_be_declined(quick_league, tmp_path):
    season, ada = new_season(quick_league), quick_league.entrant().name
    run = record_official(quick_league, season, ada, -9)
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"n\n")
    done = subprocess.run(
        [sys.executable, "-m", "bashpar", "admin", "strike", run, "--reason", "a cheat"],
        env=_environment(tmp_path, {"url": quick_league.url, "token": quick_league.admin.token}),
        stdin=terminal,
        capture_output=True,
        text=True,
    )
    os.close(keyboard), os.close(terminal)
    assert "#1 with -9" in done.stdout
    assert "struck" in done.stdout
    assert (done.returncode, api.list_rulings(quick_league.client(), season)) == (1, [])
