"""What pages say of outages, rounds, sped-up worlds, Harbor tasks and priced evals."""

import re
from dataclasses import replace

import pytest

from bashpar.formats.registry import FORMATS
from bashpar.formats.worlds.island.scripted import play_with_bot
from bashpar.rules.eval_report import EvalCell, build_report
from bashpar.rules.evals import EvalProgress
from bashpar.rules.statistics import Interval
from bashpar.web import formats
from bashpar.web.pages.run import run_page
from bashpar.web.pages.seasons import season_page
from bashpar.web.queries import Queries
from bashpar.web.standalone import as_html, eval_file
from bashpar.web.templating import Visit
from tests.runs.test_toy_format import Backwards, Words
from tests.support.backends import QUICKEST
from tests.support.bundles import outcome_of
from tests.support.harbor import new_task, write_task
from tests.support.hosted import book, finished, riddle_solver, show, submit
from tests.support.league import League, eventually
from tests.support.provider import MockProvider
from tests.support.records import new_season
from tests.support.site import read, visit


@pytest.mark.slow
def test_a_round_shows_its_outage_while_it_lasts_and_then_its_means(tmp_path):
    with (
        League.embedded(tmp_path, sandbox=QUICKEST, contact="<ada@example.org>") as league,
        MockProvider(riddle_solver) as provider,
    ):
        provider.configure(league.home, holdouts=True)
        season, ada = league.freeze(rules={"round_seeds": 2}), league.entrant("ada")
        assert "Ask the admin: <ada@example.org>" in read(league, "/enter")
        submit(ada, "ask; solve", model="mock")
        provider.down = 503
        schedule = book(league, "holdouts", "sealed", [ada])
        here, admin = f"/schedules/{schedule.id}", league.admin
        eventually(lambda: "provider is down" in read(league, here, admin))
        assert "provider is down" not in read(league, here)
        runs = [f"/runs/{each.run.id}" for each in show(admin, schedule).entries if each.run]
        stopped = next(run for run in runs if "has been down since" in read(league, run, admin))
        assert "request failed status 503" in read(league, f"{stopped}/film", admin)
        provider.down = None
        finished(league, schedule)
        assert "down" not in read(league, stopped, admin) + read(league, here, admin)
        assert re.search("Round 1: .* seed 1 .* seed 2", read(league, here))
        board = read(league, f"/seasons/{season}/boards/holdout?q=ad", ada)
        assert re.search(r"1 ada you −3 \S+ to \S+ −3 −3 sealed Round 1, on 2 seeds", board)
        assert "Holdout sealed tiny 1 of 1 −3" in read(league, f"/seasons/{season}/entrants/ada")


def test_a_sped_up_tasks_film_keeps_the_worlds_time(quick_league):
    season, entrant = new_season(quick_league, tasks={"demo": "demo"}), quick_league.entrant()
    play_with_bot(run := entrant.open_run("demo", season=season))
    outcome_of(quick_league, run)
    ended_s = quick_league.ledger(run)[-1].header.clock * 60 / 1000
    assert ended_s >= run.view().result["met_seconds"]
    film = read(quick_league, f"/runs/{run.id}/film?at=999999")
    assert f"{formats.clock(ended_s)} The run is over" in film


@pytest.mark.slow
def test_a_harbor_tasks_run_has_its_pages(tmp_path):
    write_task(tmp_path / "tasks/answer", new_task(toml="[agent]\ntimeout_sec = 600\n"))
    with League.embedded(tmp_path / "home") as league:
        league.freeze("tasks", courses={"main": {"packs": [str(tmp_path / "tasks")]}})
        run = (entrant := league.entrant()).open_run("main", season="tasks")
        for answer in 41, 42:
            run.bash(f"echo {answer} >answer")
            run.submit()
        outcome_of(league, run)
        assert re.search("A Harbor task proven .* 10 min", read(league, "/seasons/tasks"))
        assert re.search(
            "1 of 1 .* Splits .* answer .* Tasks and tests", read(league, f"/runs/{run.id}")
        )
        assert "Against attempt 1" in read(league, f"/runs/{run.id}/film", entrant)
        for path in "/", f"/runs/{run.id}/compare", f"/seasons/tasks/entrants/{entrant.name}":
            visit(league, path, entrant)


def test_an_evals_chart_has_each_priced_agent_and_its_frontier():
    agents = {"<b>cheap": (0.0092, 1), "dear": (0.018, -3), "worse": (0.0144, 4), "own": (None, 0)}
    cells = [
        EvalCell(name, "riddle", seed, 1, "run", "cleared", score, tokens=5, cost_usd=cost)
        for name, (cost, score) in agents.items()
        for seed in range(12)
    ]
    counts = {"created_at": 0, "total": 48, "played": 48, "live": 0, "spent_usd": 1}
    unset = dict.fromkeys(["reason", "budget_usd", "budget_reached", "seconds_left"])
    names = {"id": "e", "entrant": "ada", "season": "s", "agents": [*agents], "state": "done"}
    progress = EvalProgress(**counts, **unset, **names)
    page = eval_file(build_report(progress, cells, [], Interval(-3, 10), set()))
    assert [(dot.says, dot.style) for dot in page.values["chart"].dots] == [
        ("<b>cheap: $0.0092, +1", "official"),
        ("dear: $0.018, −3", "official"),
        ("worse: $0.0144, +4", "provisional"),
    ]
    html = as_html(page).decode()
    assert (html.count('class="span"'), "<b>cheap" in html) == (3, False)


def test_a_format_that_the_site_has_never_heard_of_has_its_pages(tmp_path, monkeypatch):
    class Shown(Backwards):
        @staticmethod
        def load(manifest, name, read_blob):
            course = Backwards.load(manifest, name, read_blob)
            return replace(course, pins=Words(words=course.room_names))

    monkeypatch.setitem(FORMATS, "backwards", Shown)
    with League.embedded(tmp_path, sandbox=QUICKEST) as league:
        league.freeze(courses={"main": {"format": "backwards", "rooms": ["stop"]}})
        run = league.entrant().open_run("main", "ranked")
        run.call("say", {"word": "pots"})
        outcome_of(league, run)
        # The site's own child process would not have the format.
        queries, public = Queries(league.service.settings), Visit(None, "", "")
        assert b"stop" in as_html(season_page(queries, public, season="tiny"))
        assert b"Scorecard" in as_html(run_page(queries, public, run_id=run.id))
        queries.database.close()
