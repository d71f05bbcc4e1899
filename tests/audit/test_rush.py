"""The audits of hosted runs let heavy play go first, but only for a while."""

from bashpar.publishing import publisher
from bashpar.runs import rush
from tests.support.league import eventually, solve_course


def test_a_rush_needs_half_the_cores_and_outlasts_a_short_pause(monkeypatch):
    now = [0.0]
    monkeypatch.setattr(rush, "time", type("Clock", (), {"monotonic": lambda: now[0]}))
    four = rush.Rush(cores=4)
    with four.joined():
        assert not four.is_on()
        with four.joined():
            assert four.is_on()
        assert four.is_on()
        now[0] += 1
        assert not four.is_on()
    assert not four.is_on()


def test_a_rush_that_never_ends_delays_only_hosted_runs_and_not_for_ever(quick_league, monkeypatch):
    asked = []
    monkeypatch.setattr(rush.RUSH, "is_on", lambda: asked.append(True) or True)
    monkeypatch.setattr(publisher, "_GIVING_WAY_S", 0.2)
    entrant = quick_league.entrant()
    solve_course(run := entrant.open_run("main", season="tiny"))
    eventually(lambda: run.view().publication == "published")
    assert not asked
    admin = quick_league.entrant(role="admin")
    report = admin.start_eval("solver", season="tiny", rooms=["riddle"], seeds="1").wait()
    assert asked
    assert admin.run(report.cells[0].run).view().publication == "published"
