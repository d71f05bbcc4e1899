"""A large eval's page reads kept figures and one page of runs, and says what its report does."""

import re
from dataclasses import replace

import pytest

from bashpar.rules.eval_report import EvalReport
from bashpar.scheduling.evals import figures
from bashpar.store.tables.agents import ScheduleRow
from bashpar.store.tables.evals import EvalRow
from bashpar.web.pages.paging import PAGE_ROWS
from tests.support.backends import QUICKEST
from tests.support.finished_eval import finished_eval
from tests.support.league import League
from tests.support.site import read, visit

RUNS = 360


@pytest.fixture(scope="module")
def league(tmp_path_factory):
    with League.embedded(tmp_path_factory.mktemp("home"), sandbox=QUICKEST, spares=0) as league:
        league.freeze()
        for loop in league.service.scheduler, league.service.figure_keeper:
            league.wait_for(loop.__aexit__())
        yield league


@pytest.fixture
def ada(league):
    ada = league.entrant()
    ada.eval_id = finished_eval(league, ada, RUNS)
    league.service.figure_keeper.refresh()
    return ada


def report_of(ada):
    return ada.get(f"/v1/evals/{ada.eval_id}/report", EvalReport)


def figures_of(league, ada):
    with league.service.database.read() as session:
        rows = (session.get_one(table, ada.eval_id) for table in (ScheduleRow, EvalRow))
        return figures.figures_of(session, league.service.seasons, *rows)


def test_the_kept_figures_are_the_reports_and_need_no_run(league, ada, monkeypatch):
    monkeypatch.delattr(figures, "report_of")
    assert figures_of(league, ada) == replace(report_of(ada), cells=[])
    league.service.figure_keeper.refresh()


def test_a_deleted_run_leaves_the_figures_at_once(league, ada):
    league.service.run_table.delete(report_of(ada).cells[0].run, ada.name)
    for _ in range(2):
        assert "Deleted since, and not counted: 1 run." in read(
            league, f"/evals/{ada.eval_id}", ada
        )
        assert figures_of(league, ada) == replace(report_of(ada), cells=[])
        league.service.figure_keeper.refresh()


def test_a_running_evals_figures_lag_by_a_twentieth_at_most(league, ada):
    with league.service.database.write() as session:
        session.get_one(ScheduleRow, ada.eval_id).state = "open"
        session.get_one(EvalRow, ada.eval_id).changes = RUNS
    league.service.figure_keeper.refresh()
    lags = []
    for gone, cell in enumerate(report_of(ada).cells[:25], start=1):
        league.service.run_table.delete(cell.run, ada.name)
        shown = figures_of(league, ada)
        assert shown.notes[0] == f"{RUNS} of {RUNS} runs are played, and the eval is running."
        lags.append(sum(agent.runs for agent in shown.agents) - (RUNS - gone))
    assert 0 < max(lags) <= RUNS / 20


def test_pages_and_filters_list_the_reports_cells_in_order(league, ada):
    cells = report_of(ada).cells
    for agent, room in ("", ""), ("b@1", ""), ("", "riddle"), ("a@1", "riddle"), ("nobody", ""):
        wanted = [c.run for c in cells if agent in ("", c.agent) and room in ("", c.room)]
        for page in 1, 2, 99:
            query = {"agent": agent, "room": room, "page": page}
            markup = visit(league, f"/evals/{ada.eval_id}", ada, params=query).text
            listed = re.findall(r'<td class="id"><a href="/runs/(\w+)/film', markup)
            assert listed == wanted[(page - 1) * PAGE_ROWS : page * PAGE_ROWS]
