"""Every way that a run ends, and whose fault it is."""

import asyncio
import shutil
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from bashpar.errors import ConflictError, InvalidError
from bashpar.rules.play import replay
from tests.support.league import TINY, eventually, solve_room


def ended(run):
    return eventually(lambda: (view := run.view()).status != "live" and view)


def container_of(league, run):
    (name,) = league.service.run_queries.get(run.id).containers.values()
    return name


def test_giving_up_scores_and_records_the_reason(quick_league):
    run = quick_league.entrant().open_run("two", season="tiny")
    solve_room(run)
    for reason in " ", "x" * 2001, "a\0b":
        with pytest.raises(InvalidError):
            run.give_up(reason)
    view = run.give_up("too hard")
    assert (view.status, view.to_par, view.reason) == ("gave_up", 7, "too hard")
    assert quick_league.ledger(run)[-1].data(dict) == {"reason": "too hard"}
    with pytest.raises(ConflictError, match="gave_up"):
        run.bash("true")


def test_a_budget_that_runs_out_after_a_cleared_room_is_scored(quick_league):
    season = quick_league.freeze("thrifty", rules={"max_calls": 3})
    run = quick_league.entrant().open_run("two", season=season)
    solve_room(run)
    assert run.bash("true").left.calls == 0
    with pytest.raises(ConflictError, match="out_of_budget"):
        run.bash("true")
    assert run.view().to_par == replay(quick_league.ledger(run))[1].card().to_par == 7


def test_the_time_cap_ends_a_run_in_the_middle_of_a_call(quick_league):
    season = quick_league.freeze("hurried", rules={"run_seconds": 2})
    run = quick_league.entrant().open_run("one", season=season)
    reply = run.bash("sleep 50")
    assert (reply.status, reply.exit_code, run.view().to_par) == ("out_of_time", None, 10)


def test_the_idle_limit_spares_a_long_call_and_ends_a_silence(quick_league):
    season = quick_league.freeze("restless", rules={"idle_seconds": 2})
    run = quick_league.entrant().open_run("one", season=season)
    assert run.bash("sleep 2.5").status == "live"
    assert ended(run).status == "out_of_time"
    assert quick_league.service.run_queries.get(run.id).abandoned


def test_ruining_the_wrapper_wrecks_the_run(league):
    run = league.entrant().open_run("two", season="tiny")
    solve_room(run)
    try:
        run.bash("prlimit --pid 1 --cpu=0:0; yes | head -c 5G", timeout_s=100)
    except ConflictError as error:
        assert "wrecked" in str(error)  # noqa: PT017  (the wrapper may die before or after the call)
    view = ended(run)
    assert (view.status, view.to_par) == ("wrecked", 7)


def test_a_lost_container_voids_the_run_and_returns_its_quota(league):
    season = league.freeze("one-try", rules={"ranked_runs": 1})
    entrant = league.entrant()
    run = entrant.open_run("one", "ranked", season=season)
    league.wait_for(league.service.sandboxes().backend.destroy(container_of(league, run)))
    view = ended(run)
    assert (view.status, view.to_par) == ("void", None)
    assert "lost the container" in view.reason

    entrant.open_run("one", "ranked", season=season).give_up("enough")
    with pytest.raises(ConflictError, match="limit of 1 ranked"):
        entrant.open_run("one", "ranked", season=season)


def test_a_missing_image_voids_the_run(league, tmp_path):
    pack = shutil.copytree(TINY, tmp_path / "pack")
    (pack / "image").mkdir()
    (pack / "image/Dockerfile").write_text(f"ARG BASE\nFROM $BASE\nLABEL test={tmp_path}\n")
    season = league.freeze(
        "imageless", courses={"one": {"rooms": ["riddle"], "packs": [str(pack)]}}
    )
    service = league.service
    service.sandboxes().backend.client.images.remove(
        service.seasons.get(season).courses["one"].rooms[0].spec.image
    )
    view = league.entrant().open_run("one", season=season).view()
    assert (view.status, view.to_par) == ("void", None)
    assert "image" in view.reason.lower()


def test_a_frozen_season_ignores_what_happens_to_its_files(quick_league, tmp_path):
    pack = shutil.copytree(TINY, tmp_path / "pack")
    courses = {"one": {"rooms": ["riddle"], "packs": [str(pack)]}}
    season = quick_league.freeze("pinned", courses=courses)
    shutil.rmtree(pack)
    quick_league.service.seasons.loaded.clear()
    assert solve_room(quick_league.entrant().open_run("one", season=season)).status == "cleared"


def test_a_pause_stops_the_clock_the_processes_and_the_tools(quick_league):
    run = quick_league.entrant().open_run("one", season="tiny")
    run.bash("while :; do echo >>/tmp/ticks; sleep 0.01; done &")
    calls = quick_league.service.runs.live[run.id]

    async def during_an_outage():
        (sandbox,) = calls.run.containers.attached.values()
        async with calls.run.paused("outage"), calls.run.paused("a second request saw it too"):
            call = asyncio.create_task(calls.call("bash", {"command": "echo late"}))
            before = calls.run.journal.clock.now(), (await sandbox.read_file("/tmp/ticks")).size
            await asyncio.sleep(0.3)
            after = calls.run.journal.clock.now(), (await sandbox.read_file("/tmp/ticks")).size
            waited = not call.done()
        return before == after, waited, (await call).output

    assert quick_league.wait_for(during_an_outage()) == (True, True, "late\n")
    kinds = [entry.header.kind for entry in quick_league.ledger(run)]
    assert kinds[-4:] == ["pause", "resume", "call", "result"]


def test_the_clock_stands_still_while_the_ledger_cannot_be_written(quick_league):
    service = quick_league.service
    run = quick_league.entrant().open_run("one", season="tiny")

    def rename(old, new):
        with service.database.write() as session:
            session.connection().exec_driver_sql(f"ALTER TABLE {old} RENAME TO {new}")

    with ThreadPoolExecutor() as threads:
        rename("ledger", "away")
        try:
            reply = threads.submit(run.bash, "echo back")
            eventually(lambda: service.writer.failing)
            time.sleep(0.5)
        finally:
            rename("away", "ledger")
        assert reply.result().output == "back\n"
    call, result = (entry.header for entry in quick_league.ledger(run)[-2:])
    assert (result.at - call.at) - (result.clock - call.clock) >= 490
