"""Evals on a server."""

import json
from collections import Counter

import pytest
from sqlalchemy import event

from bashpar.errors import ForbiddenError, InvalidError, NotFoundError
from bashpar.formats.courses import game
from bashpar.league.summary import RunSummary
from bashpar.scheduling import queue
from bashpar.store.tables.agents import ScheduledRunRow, ScheduleRow
from bashpar.store.tables.core import RunRow
from tests.support.backends import QUICKEST
from tests.support.hosted import most_at_once, set_policy, submit
from tests.support.league import League, ServerProcess, eventually, tiny_course
from tests.support.provider import COST_USD
from tests.support.worlds import freeze_tasks

ONE = {"season": "tiny", "course": "one"}
GUESS = """post calls '{"tool": "answer", "args": {"word": "?"}}'"""


def runs(client, query=""):
    return client.get(f"/v1/runs?mode=practice&limit=1000&{query}", list[RunSummary])


def test_agents_meet_the_same_seeds_and_queue_past_the_limit(host, ada, tmp_path):
    set_policy(host, max_live_runs=2, continues=0)
    submit(ada, "solve")
    submit(ada, f"{GUESS}; solve")
    submit(ada, "true", name="idle")
    started = ada.start_eval("bot@1", "bot", "idle", seeds="1-2", concurrency=6, **ONE)
    report = started.wait()

    assert [(a.name, a.runs, a.cleared.mean, a.first_try.mean) for a in report.agents] == [
        ("bot@1", 2, 1, 1),
        ("bot@2", 2, 1, 0),
        ("idle@1", 2, 0, 0),
    ]
    assert [each.to_par.mean for each in report.differences] == [-2, -13, -11]
    assert "Too few runs" in report.notes[0]
    assert most_at_once(runs(ada)) <= 2
    (listed,) = runs(ada, "agent=bot@2&seed=2")
    (cell,) = [cell for cell in report.cells if (cell.agent, cell.seed) == ("bot@2", 2)]
    assert (listed.id, listed.room) == (cell.run, "riddle")
    assert len(runs(ada, "agent=bot")) == 4
    saved = [json.loads(path.read_text()) for path in started.save_trajectories(tmp_path)]
    assert {each["session_id"] for each in saved} == {cell.run for cell in report.cells}
    assert len(list(ada.lines("GET", f"/v1/evals/{started.id}/report.csv"))) == 7
    with pytest.raises(NotFoundError):
        host.entrant().eval(started.id).report()

    ada.delete_run(cell.run)
    assert Counter(cell.status for cell in started.report().cells)["deleted"] == 1
    started.resume()
    assert started.wait().agents == report.agents
    started.delete()
    assert len(runs(ada)) == 6


def test_the_solver_is_an_admins_and_stays_out_of_the_ledger(host, ada):
    with pytest.raises(ForbiddenError, match="only an admin"):
        ada.start_eval("solver", **ONE)
    asked = {"season": "tiny", "seeds": "a", "whole_course": True}
    (cell,) = host.admin.start_eval("solver", **asked).wait().cells
    assert (cell.room, cell.status, cell.to_par) == ("main", "cleared", -9)
    assert b"def solve" not in b"".join(host.admin.lines("GET", f"/v1/runs/{cell.run}/ledger"))
    assert host.admin.get(f"/v1/runs/{cell.run}/summary", RunSummary).publication == "published"


def test_a_budget_is_never_passed_and_a_run_that_it_cuts_short_is_no_loss(host, ada):
    submit(ada, "ask; ask; ask; ask; solve", model="mock")
    budget = 16 * COST_USD
    started = ada.start_eval("bot", seeds="1-5", budget_usd=budget, **ONE)
    report = started.wait()
    assert report.progress.budget_reached
    assert 0 < report.progress.spent_usd <= budget
    assert {cell.status for cell in report.cells} == {"cleared", "queued"}

    assert ada.start_eval("bot", seeds="1-5", budget_usd=1, **ONE).id == started.id
    (agent,) = started.wait().agents
    assert (agent.runs, agent.cleared.mean) == (5, 1)
    assert agent.cost_usd == pytest.approx(20 * COST_USD)


def test_an_entrants_disk_quota_stops_their_eval(tmp_path):
    with League.embedded(tmp_path, sandbox=QUICKEST, entrant_disk_mb=0.025) as league:
        league.freeze()
        report = league.admin.start_eval("solver", concurrency=1, **ONE).wait()
    assert "disk quota" in report.progress.reason
    assert 0 < report.agents[0].runs < 10


def test_a_revoked_entrants_eval_stops(host, ada):
    submit(ada, "solve")
    started = ada.start_eval("bot", seeds="1-1000", concurrency=1, **ONE)
    host.admin.request("DELETE", f"/v1/entrants/{ada.name}/token", None, object)
    assert "revoked" in host.admin.eval(started.id).wait().progress.reason


def test_a_void_run_is_shown_and_played_again(host, monkeypatch):
    broken = [True]
    enter = game.enter

    async def enter_once_broken(*arguments):
        if broken and broken.pop():
            raise OSError
        return await enter(*arguments)

    monkeypatch.setattr(game, "enter", enter_once_broken)
    report = host.admin.start_eval("solver", seeds="again", **ONE).wait()
    assert [cell.status for cell in [*report.void, *report.cells]] == ["void", "cleared"]
    assert report.agents[0].runs == 1


@pytest.mark.parametrize(
    ("asked", "error", "words"),
    [
        ({"seeds": "1-100001"}, InvalidError, "100,000"),
        ({"seeds": "3-1"}, InvalidError, "neither a seed nor a range"),
        ({"seeds": "1-5,5"}, InvalidError, "named twice"),
        ({"repeats": 0}, InvalidError, "1 to"),
        ({"budget_usd": 0}, InvalidError, "above 0"),
        ({"rooms": ["tally"]}, NotFoundError, "no room"),
        ({"course": "sealed"}, ForbiddenError, "holdout"),
        ({"course": "two", "dials": {"digits": 30}}, InvalidError, "one room"),
    ],
)
def test_a_wrong_eval_is_refused(host, asked, error, words):
    with pytest.raises(error, match=words):
        host.admin.start_eval("solver", **ONE | asked)


def test_a_season_without_rooms_is_named_as_the_cause(quick_league):
    season = freeze_tasks(quick_league, roam={"goal": "level:20"})
    with pytest.raises(InvalidError, match="has only world tasks"):
        quick_league.admin.start_eval("solver", season=season, rooms=["riddle"])


def test_a_step_reads_no_closed_claim_and_places_go_round_the_entrants(tmp_path):
    with League.embedded(tmp_path, sandbox=QUICKEST) as league:
        league.freeze()
        league.wait_for(league.service.scheduler.__aexit__())
        database, ada, bo = league.service.database, league.entrant("ada"), league.entrant("bo")
        submit(ada, "solve"), submit(bo, "solve")
        large = ada.start_eval("bot", seeds="1-100000", concurrency=3, **ONE)
        bo.start_eval("bot", concurrency=2, **ONE)
        with database.write() as session:
            done = {"schedule": large.id, "repeat_of": None, "number": 0, "closed": True}
            session.add_all(ScheduledRunRow(run=str(n), entry=n, **done) for n in range(500))
        loaded = []

        def count(row, _):
            loaded.append(row)

        for table in ScheduledRunRow, ScheduleRow, RunRow:
            event.listen(table, "load", count)
        due = queue.claim_due(database, {}).applications
        for table in ScheduledRunRow, ScheduleRow, RunRow:
            event.remove(table, "load", count)
    assert len(loaded) < 10
    assert [(each.entrant, each.nonce) for each in due] == [
        ("ada", "501"),
        ("bo", "1"),
        ("ada", "502"),
        ("bo", "2"),
        ("ada", "503"),
    ]


def test_killing_the_manager_loses_and_doubles_no_run(tmp_path):
    with ServerProcess(tmp_path / "home") as server:
        server.freeze(courses={"main": tiny_course("tally")})
        started = server.admin.start_eval("solver", seeds="1-8", concurrency=3)
        eventually(lambda: (now := started.progress()).played and now.live)
        server.kill()
        server.start()
        report = server.admin.eval(started.id).wait()
        scored = [run for run in runs(server.admin) if run.status != "void"]
    assert [(cell.seed, cell.to_par) for cell in report.cells] == [(n, -3) for n in range(1, 9)]
    assert sorted(run.id for run in scored) == sorted(cell.run for cell in report.cells)


@pytest.mark.slow
def test_two_managers_on_postgresql_play_each_cell_once(tmp_path, postgres_url):
    settings = {"sandbox": QUICKEST, "database_url": postgres_url}
    with League.embedded(tmp_path, **settings) as first, League.embedded(tmp_path, **settings):
        first.freeze()
        report = first.admin.start_eval("solver", seeds="1-16", **ONE).wait()
        played = runs(first.admin, "agent=solver@0")
    assert [cell.status for cell in report.cells] == ["cleared"] * 16
    assert sorted(run.id for run in played) == sorted(cell.run for cell in report.cells)
