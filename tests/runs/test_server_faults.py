"""A bug of ours is never charged to the entrant, and never buys them a void."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from bashpar.client import Client
from bashpar.errors import BusyError, InternalError
from bashpar.formats.courses.game import CourseGame
from tests.support.backends import QUICKEST
from tests.support.league import League, solve_course


def faults(league):
    return league.service.metrics.registry.get_sample_value("bashpar_call_faults_total")


def test_a_bug_in_a_call_is_free_and_has_its_own_code_and_metric(quick_league, monkeypatch):
    async def broken(self, call):
        raise ZeroDivisionError

    run, before = quick_league.entrant().open_run("one", season="tiny"), faults(quick_league)
    with monkeypatch.context() as patch:
        patch.setattr(CourseGame, "perform", broken)
        with pytest.raises(InternalError, match="a bug in the server") as raised:
            run.submit(code="wrong")
    assert (raised.value.status, raised.value.code) == (500, "internal")
    assert faults(quick_league) == before + 1
    assert solve_course(run).view().to_par == -3


def test_opens_that_race_keep_to_the_limit_of_live_runs(tmp_path):
    with League.embedded(tmp_path, sandbox=QUICKEST, max_live_runs=3, spares=0) as league:
        league.freeze()
        tokens = [league.entrant().token for _ in range(9)]

        def opens(token):
            with Client(league.url, token, patience_s=0) as client:
                try:
                    return bool(client.open_run("one", "ranked"))
                except BusyError:
                    return False

        with ThreadPoolExecutor(len(tokens)) as threads:
            assert sum(threads.map(opens, tokens)) == 3
