"""Beside an entrant who attacks all that is shared, honest ranked runs get their true scores."""

import time

import pytest

from tests.support.backends import QUICKEST
from tests.support.hostile import COURSES, Hostile, audited
from tests.support.league import ServerProcess, solve_course

LONG = [pytest.mark.slow, pytest.mark.timeout(3000)]


@pytest.mark.parametrize(
    ("seed", "quick", "sandbox"),
    [(1, True, QUICKEST), pytest.param(2, False, "docker", marks=LONG)],
    ids=["short", "long"],
)
def test_a_hostile_entrant_costs_an_honest_one_nothing(tmp_path, seed, quick, sandbox):
    with ServerProcess(tmp_path / "home", sandbox=sandbox) as league:
        league.freeze(courses=COURSES)
        hostile, honest = Hostile(league, seed, quick=quick), []
        with hostile.at_work():
            while hostile.attacking:
                # Each has a quota of ranked runs, so each run is a new entrant's.
                run = league.entrant().open_run("main", "ranked")
                assert run.submit(word="a miss").verdict == "failed"
                honest.append(solve_course(run))
                time.sleep(1)
        assert honest
        for run in honest:
            summary = audited(league, run.id)
            assert (summary.status, summary.publication) == ("cleared", "published")
            assert [room.to_par for room in run.view().card.rooms] == [-1, -3, -3]
        for run in hostile.runs():
            assert run.status in ("gave_up", "wrecked", "out_of_budget"), run
            assert audited(league, run.id, 240 if quick else 1800).publication == "published"
        assert league.peak_mb() < 500
        assert "Traceback" not in league.log.read_text()
