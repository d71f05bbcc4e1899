"""Managers that are killed, and managers that share a database."""

import threading

import pytest

from bashpar.league.round_view import RoundBoard
from tests.support.backends import QUICKEST
from tests.support.hosted import (
    book,
    ended,
    finished,
    log_of,
    most_at_once,
    runs_of,
    set_policy,
    show,
    start,
    submit,
)
from tests.support.league import TINY_COURSES, League, ServerProcess, bashpar, eventually
from tests.support.provider import USAGE, Reply

PATIENT = """
    echo "start $BASHPAR_START"; ask >/dev/null
    until ask | grep -q carry-on; do sleep 0.2; done
    echo "still the same process"; solve
"""


@pytest.mark.slow
def test_agents_and_a_holdout_carry_on_when_their_manager_is_killed(tmp_path, provider):
    provider.script = lambda _: Reply("wait")
    with ServerProcess(tmp_path / "home") as server:
        server.freeze()
        provider.configure(server.home, holdouts=True)
        set_policy(server, restarts=0)
        ada, bob = server.entrant(), server.entrant()
        submit(ada, PATIENT, model="mock")
        submit(bob, "solve")
        run = start(ada)
        schedule = book(server, "holdouts", "sealed", [ada, bob], concurrency=1)
        runs = [run, *eventually(lambda: runs_of(server, schedule))]
        eventually(lambda: all("start 0" in log_of(server.admin, each) for each in runs))

        server.kill()
        provider.script = lambda _: Reply("carry-on")
        server.start()

        run = ended(ada, run)
        assert run.status == "cleared"
        assert run.tokens >= 2 * USAGE.tokens
        assert log_of(ada, run).count("start") == 1
        assert "still the same process" in log_of(ada, run)
        report = finished(server, schedule)
        assert report.entries[0].run.id == runs[1].id
        assert [each.status for each in runs_of(server, schedule)] == ["cleared"] * 4


@pytest.mark.slow
def test_a_request_in_flight_at_a_kill_is_metered_and_counts_against_the_budget(tmp_path, provider):
    never = threading.Event()
    provider.script = lambda _: Reply("Hello.", hold=never if len(provider.asked) == 2 else None)
    with ServerProcess(tmp_path / "home") as server:
        server.freeze()
        provider.configure(server.home, budgets={"run_requests": 3})
        ada = server.entrant()
        submit(ada, "while true; do ask || sleep 0.2; done", model="mock")
        run = start(ada)
        eventually(lambda: len(provider.asked) == 2)
        server.kill()
        never.set()
        server.start()

        run = ended(ada, run)
        assert (run.status, len(provider.asked)) == ("out_of_budget", 3)
        closings = [e.header.meta for e in server.ledger(run) if e.header.kind == "usage"]
        assert [each["estimated"] for each in closings] == [False, True, False]
        assert run.tokens > 2 * USAGE.tokens
        eventually(lambda: ada.run(run.id).view().publication == "published")


def test_two_managers_on_postgres_play_each_entry_once(tmp_path, postgres_url):
    shared = {"sandbox": QUICKEST, "database_url": postgres_url}
    with League.embedded(tmp_path, **shared) as one, League.embedded(tmp_path, **shared) as two:
        one.freeze()
        entrants = [one.entrant() for _ in range(3)]
        for entrant in entrants:
            submit(entrant, r"printf '\0'; solve")
        schedule = book(one, "holdouts", "sealed", entrants, at="in 1s", concurrency=2)

        def both_look():
            for league in (one, two):
                league.server.loop.call_soon_threadsafe(league.service.scheduler.wake)
            return show(two.admin, schedule).state == "done"

        eventually(both_look, 120)
        runs = runs_of(two, schedule)
        assert [run.status for run in runs] == ["cleared"] * 6
        assert most_at_once(runs) <= 2
        assert log_of(two.admin, runs[0]).startswith("\0")


@pytest.mark.slow
def test_killing_the_manager_during_a_round_loses_and_doubles_no_run(tmp_path):
    with ServerProcess(tmp_path / "home") as server:
        server.freeze(courses={"sealed": TINY_COURSES["sealed"]}, rules={"round_seeds": 2})
        entrants = [server.entrant() for _ in range(3)]
        for entrant in entrants:
            submit(entrant, "solve")
        booked = book(server, "holdouts", "sealed", [], concurrency=3)

        def runs():
            return runs_of(server, booked)

        for moment in (
            lambda: True,
            runs,
            lambda: any(run.repeat_of for run in runs()),
            lambda: len(runs()) > 8,
            lambda: show(server.admin, booked).state != "running",
        ):
            eventually(moment, 120)
            server.kill()
            server.start()

        entries = finished(server, booked).entries
        assert sorted((each.entrant, each.seed) for each in entries) == sorted(
            (entrant.name, seed) for entrant in entrants for seed in (1, 2)
        )
        counted = [run for each in entries for run in (each.run, each.repeat)]
        assert {(run.status, run.publication) for run in counted} == {("cleared", "published")}
        assert sorted(run.id for run in runs()) == sorted(run.id for run in counted)
        assert len(server.admin.get("/v1/schedules", list)) == 1
        board = server.admin.get("/v1/seasons/tiny/boards/holdout", RoundBoard)
        assert (board.round.number, [row.value for row in board.rows]) == (1, [-3] * 3)
        server.admin.post("/v1/seasons/tiny/holdouts/sealed/retire", None, dict)
        server.admin.download("/v1/seasons/tiny/export?images=false", tmp_path / "export.zip")
        bashpar("audit", tmp_path / "export.zip", home=tmp_path / "auditor")
