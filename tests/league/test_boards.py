import csv
import io

import pytest
from sqlmodel import select

from bashpar.errors import NotFoundError
from bashpar.league.board_view import Board
from bashpar.rules.boards import rank
from bashpar.rules.settings import DEFAULT_RULES
from bashpar.rules.standings import standings
from bashpar.store.tables.core import RunRow
from tests.support.league import eventually, solve_course
from tests.support.records import alter_run, record_official, record_repeat, record_run

USAGE = {"input": 700, "output": 200, "cache_read": 90, "cache_write": 10, "cost_usd": 0.25}


def fetch(client, season, board="growth", query=""):
    return client.get(f"/v1/seasons/{season}/boards/{board}?{query}", Board)


def numbers(club, *args):
    return [(row.rank, row.entrant, row.value) for row in fetch(club.client(), *args).rows]


def test_a_played_run_is_provisional_until_its_repeat_is_published(club, season):
    ada = club.entrant()

    def shown():
        rows = fetch(ada, season, "growth", "course=one").rows
        return [(row.mark, row.value, row.runs) for row in rows]

    solve_course(ada.open_run("one", season=season))
    ada.open_run("one", "ranked", season=season).give_up("a slow start")
    eventually(lambda: shown() == [("provisional", None, 1)])
    better = solve_course(ada.open_run("one", "ranked", season=season))
    eventually(lambda: shown() == [("provisional", None, 2)])
    solve_course(ada.open_run(mode="ranked", repeat_of=better.id))
    eventually(lambda: shown() == [("official", 0, 2)])


def test_served_boards_equal_those_worked_out_from_all_the_runs(club, season):
    record_official(club, season, "ada", 12, status="gave_up", abandoned=True)
    record_official(club, season, "ada", -3, usage=USAGE)
    record_run(club, season, "ada", -9)
    record_official(club, season, "bo", -6, reported_usage={"input": 5})
    record_run(club, season, "cy", -9, mode="practice")
    record_run(club, season, "di", None, status="void")
    record_official(club, season, "ed", -3, course="one")
    assert numbers(club, season, "growth") == [(1, "ada", 15), (2, "bo", 0)]
    assert numbers(club, season, "absolute") == [(1, "bo", -6), (2, "ada", -3)]
    assert numbers(club, season, "tokens") == [(1, "ada", 1000), (None, "bo", None)]
    assert numbers(club, season, "absolute", "offset=1&limit=1") == [(2, "ada", -3)]

    with club.service.database.read() as session:
        runs = [row.facts for row in session.exec(select(RunRow).filter_by(season=season))]
    for board in "growth", "absolute", "tokens":
        worked_out = rank(board, standings(runs, "main", DEFAULT_RULES))
        assert fetch(club.client(), season, board).rows == worked_out

    lines = club.client().lines("GET", f"/v1/seasons/{season}/boards/growth?format=csv")
    leader = next(csv.DictReader(io.StringIO(b"".join(lines).decode())))
    wanted = {"value": "15", "provisional_value": "21", "baseline": "12", "cost_usd": "0.25"}
    assert wanted.items() <= leader.items()


@pytest.mark.parametrize(
    ("ruling", "growth"), [({"to_par": -8}, -2), ({"status": "void", "to_par": None}, 0)]
)
def test_a_held_baseline_waits_for_its_ruling(club, season, ruling, growth):
    held = record_run(club, season, "ada", -9, publication="held")
    record_official(club, season, "ada", -6)
    assert numbers(club, season) == [(None, "ada", None)]
    alter_run(club.service, held, publication="published", **ruling)
    assert numbers(club, season) == [(1, "ada", growth)]


def test_a_failed_repeat_takes_a_number_off_the_board(club, season):
    first = record_run(club, season, "ada", -9)
    assert numbers(club, season, "absolute") == [(None, "ada", -9)]
    record_repeat(club, first, status="gave_up", cleared=[True, False, False])
    assert numbers(club, season, "absolute") == [(None, "ada", None)]


def test_a_sealed_holdout_shows_totals_and_nothing_else(club, season):
    ada = club.entrant(tier="unlimited")
    played = {"course": "sealed", "mode": "holdout", "usage": USAGE, "reason": "it was 7"}
    run = record_official(club, season, ada.name, -2, **played)
    [row] = fetch(ada, season, "holdout").rows
    assert (row.rank, row.value, row.result, row.baseline) == (1, -2, None, None)
    assert fetch(club.admin, season, "holdout").rows[0].result.cost_usd == 0.25

    summary = ada.get(f"/v1/runs/{run}/summary", dict)
    assert (summary["to_par"], summary["status"], summary["visible"]) == (-2, "sealed", ["total"])
    hidden = ("reason", "seed", "card", "seconds", "ended_at", "usage", "tokens", "cost_usd")
    assert {summary[name] for name in hidden} == {None}
    assert club.service.boards.history(None, season, "sealed", ada.name) == []
    for board, course in ("absolute", "sealed"), ("holdout", "main"), ("growth", "mian"):
        with pytest.raises(NotFoundError, match=f"no {board} board"):
            fetch(ada, season, board, f"course={course}")


def test_lists_hold_every_ranked_run_and_only_your_own_practice(club, season):
    ada, bo = club.entrant(), club.entrant()
    gave_up = record_run(club, season, ada.name, 30, status="gave_up", reason="it was 7")
    void = record_run(club, season, ada.name, None, status="void", reason="no engine", notice="7")
    practice = record_run(club, season, ada.name, mode="practice")

    def listed(client, query=""):
        runs = client.get(f"/v1/runs?season={season}&{query}", list)
        return [(run["id"], run["reason"], run["notice"]) for run in runs]

    assert listed(bo) == listed(club.client()) == [(void, "no engine", None), (gave_up, None, None)]
    assert listed(ada)[::2] == [(practice, None, None), (gave_up, "it was 7", None)]
    assert listed(club.admin, "status=void") == [(void, "no engine", "7")]
    assert listed(bo, "offset=1") == [(gave_up, None, None)]
    assert listed(bo, f"entrant={bo.name}") == []
