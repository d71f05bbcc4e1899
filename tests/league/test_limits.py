"""Limits hold when many runs open at once, on each database."""

import pytest

from bashpar.errors import BusyError
from bashpar.league.admission import Application
from tests.support.hosted import set_policy, start, submit
from tests.support.provider import MockProvider
from tests.support.racing import at_once


@pytest.fixture
def ada(club):
    entrant = club.entrant()
    yield entrant
    for run in entrant.get(f"/v1/runs?entrant={entrant.name}&status=live", list):
        entrant.run(run["id"]).give_up("the test is over")


def test_twelve_hosted_opens_at_once_open_eight(club, season, ada):
    set_policy(club)
    submit(ada, "sleep 600")
    runs, refusals = at_once(12, lambda: start(ada, season=season))
    assert len(runs) == 8
    assert set(refusals) == {"you have reached the limit of 8 live hosted runs"}


def test_opens_at_once_get_no_more_than_the_budget(club, season, ada):
    with MockProvider() as provider:
        provider.configure(club.home, budgets={"run_usd": 1, "entrant_usd": 2})
        submit(ada, "sleep 600", model="mock")
        runs, refusals = at_once(6, lambda: start(ada, season=season))
    assert len(runs) == 2
    assert all("$2.00 is held by your live runs" in each for each in refusals)


def test_practice_leaves_places_for_others_and_for_ranked_runs(club, season, ada, monkeypatch):
    runs, settings = club.service.runs, club.service.settings
    monkeypatch.setattr(settings, "max_live_runs", 4)
    assert not runs.live

    def practise(entrant=ada):
        asked = Application(entrant=entrant.name, season=season, course="one", mode="practice")
        return club.wait_for(runs.open(asked))

    assert len(at_once(4, practise)[0]) == 2
    with pytest.raises(BusyError, match="your limit of 2 live practice runs"):
        practise()
    practise(club.entrant())
    with pytest.raises(BusyError, match="its limit of 3 live practice runs"):
        practise(club.entrant())
    club.entrant().open_run("one", "ranked", season=season).give_up("there was room")
