"""World runs in the built-in world, through a real server and real sandboxes."""

import asyncio
import csv
import json
import re
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict

import pytest
from sqlalchemy.exc import OperationalError

from bashpar.errors import InvalidError, NotFoundError, TooLargeError
from bashpar.formats.worlds import pinning
from bashpar.formats.worlds.island.engine.geography import ZONES
from bashpar.formats.worlds.island.saves import Saves
from bashpar.formats.worlds.island.scripted import play_with_bot
from bashpar.rules.entries import Called
from bashpar.rules.world_result import WorldRules, world_result
from tests.support.league import ServerProcess, bashpar, eventually
from tests.support.worlds import freeze_tasks, samples_of

FAST = {"speed": 200}
TASKS = {
    "walk": {"goal": "zone:2", "world": FAST},
    "errand": {"goal": "quests:1", "world": FAST},
    "endless": {"goal": "level:20", "world": FAST},
    "brisk": {"goal": "level:20", "sample_seconds": 5, "world": {"speed": 10}},
    "short": {"goal": "score:1000000", "time_limit_seconds": 100, "world": {"speed": 1000}},
    "doomed": {"goal": "level:20", "hardcore": True, "character": {"zone": 10}, "world": FAST},
}


@pytest.fixture(scope="module")
def season(quick_league):
    return freeze_tasks(quick_league, **TASKS)


@pytest.fixture
def start(quick_league, season):
    entrant, runs = quick_league.entrant(), []

    def start(task, mode="practice", **options):
        runs.append(entrant.open_run(task, mode, season=season, **options))
        return runs[-1]

    start.entrant = entrant
    yield start
    for run in runs:
        if run.view().status == "live":
            run.give_up("the test is over")


def act(run, tool, **args):
    return json.loads(run.call(tool, args).output)


def ended(run):
    return eventually(lambda: (view := run.view()).status != "live" and view)


def test_the_judge_ends_the_run_and_its_samples_give_the_result(quick_league, start):
    run = start("walk")
    assert "be in zone 2" in run.room.brief
    assert act(run, "travel", to=2)["you"]["zone"] == 2
    view, samples = ended(run), samples_of(quick_league, run)
    assert (view.status, view.to_par, view.result["met"]) == ("cleared", None, True)
    assert [sample.play_seconds for sample in samples] == [15 * n for n in range(len(samples))]
    assert [sample.zone for sample in samples[-2:]] == [1, 2]
    recomputed = world_result(WorldRules("zone:2", 36_000), samples)
    assert json.loads(json.dumps(asdict(recomputed))) == view.result


def test_the_last_sample_is_at_the_time_limit(quick_league, start):
    run = start("short")
    view = ended(run)
    assert (view.status, view.result["score"], view.result["play_seconds"]) == (
        "out_of_time",
        0,
        100,
    )
    assert [sample.play_seconds for sample in samples_of(quick_league, run)][-2:] == [90, 100]


def test_a_disk_that_is_briefly_full_delays_samples_and_loses_none(
    quick_league, start, monkeypatch
):
    run, write, failures = start("endless"), Saves.write, []

    def full_twice(self, saves):
        if len(failures) < 2:
            failures.append(saves)
            raise OperationalError("INSERT", None, OSError("database or disk is full"))
        write(self, saves)

    monkeypatch.setattr(Saves, "write", full_twice)
    eventually(lambda: len(failures) == 2)
    before = len(samples_of(quick_league, run))
    eventually(lambda: len(samples_of(quick_league, run)) > before + 2)
    times = [sample.play_seconds for sample in samples_of(quick_league, run)]
    assert times == [15 * n for n in range(len(times))]


def test_the_first_death_ends_a_hardcore_run(start):
    run = start("doomed")
    run.call("fight", {"creature": 116, "flee_below": 0})
    view = ended(run)
    assert (view.status, view.result["deaths"], view.result["met"]) == ("died", 1, False)


def test_the_reference_bot_meets_a_goal_from_a_docker_container(league):
    season = freeze_tasks(league, errand=TASKS["errand"])
    run = league.entrant().open_run("errand", season=season)
    play_with_bot(run)
    assert run.view().status == "cleared"
    tools = {entry.header.meta.get("tool") for entry in league.ledger(run)}
    assert {"bash", "accept", "hand_in"} <= tools


def test_the_command_calls_tools_and_explains_mistakes(start):
    run = start("endless")
    assert json.loads(run.bash("standings").output)["goal"] == "level:20"
    assert json.loads(run.bash("standings travel to=2").output)["you"]["zone"] == 2
    for command, exit_code, hint in [
        ("standings travel to=9", 1, "choose from"),
        ("standings trvel to=1", 2, "did you mean 'travel'"),
        ("standings travel 1", 2, "usage:"),
        ("standings give-up", 2, "say why"),
        (f"standings look x={'y' * 70_000}", 2, "at most 64 KB"),
    ]:
        reply = run.bash(command)
        assert (reply.exit_code, reply.status) == (exit_code, "live"), command[:30]
        assert hint in reply.output


def test_giving_up_from_the_shell_records_the_reason(start):
    run = start("endless")
    assert run.bash('standings give-up "too far to walk"').status == "gave_up"
    view = run.view()
    assert (view.reason, view.result["met"]) == ("too far to walk", False)


def test_an_outage_waits_for_the_action_under_way_and_costs_no_time(quick_league, start):
    run = start("brisk")
    live = quick_league.service.runs.live[run.id].run

    async def outage():
        while not live.play.calls or live.journal.receipt[0] < live.journal.seq:
            await asyncio.sleep(0.001)
        async with live.paused("the provider is down"):
            stopped_at = live.journal.clock.now()
            await asyncio.sleep(0.3)
            return live.journal.clock.now() - stopped_at

    with ThreadPoolExecutor() as pool:
        resting = pool.submit(act, run, "rest", seconds=12)
        assert quick_league.wait_for(outage()) == 0
        assert resting.result()["ok"]
    assert act(run, "rest", seconds=6)["ok"]
    run.give_up("done")
    headers = [entry.header for entry in quick_league.ledger(run)]
    call, pause = (next(h for h in headers if h.kind == kind) for kind in ("call", "pause"))
    assert pause.clock - call.clock >= 1200
    assert headers[-1].clock > pause.clock


def test_a_killed_manager_resumes_the_same_game_in_mid_action(tmp_path):
    with ServerProcess(tmp_path / "home") as server:
        task = {"goal": "zone:3", "sample_seconds": 5, "world": {"speed": 20}}
        run = server.entrant().open_run("hike", season=freeze_tasks(server, hike=task))
        with pytest.raises(TooLargeError):
            run.call("travel", {"to": "2" + " " * 5000})
        act(run, "accept", quest=201)
        run.bash("(standings travel to=2 >first; standings look >second) >/dev/null 2>&1 &")

        def calls():
            entries = server.ledger(run)
            return [entry.data(Called).tool for entry in entries if entry.header.kind == "call"]

        eventually(lambda: calls().count("travel") == 2)
        server.kill()
        server.start()
        seen = json.loads(run.bash("until [ -s second ]; do sleep 0.05; done; cat second").output)
        assert (seen["you"]["zone"], seen["quests_open"][0]["id"]) == (2, 201)
        assert calls().count("travel") == 2
        run.call("travel", {"to": 3})
        assert ended(run).status == "cleared"
        times = [sample.play_seconds for sample in samples_of(server, run)]
        assert times == [5 * n for n in range(len(times))]
        assert len(list((server.home / "islands").iterdir())) == 1


def test_a_season_keeps_its_game_whatever_is_installed_later(quick_league, monkeypatch):
    sources, path = pinning.game_sources(), "bashpar/formats/worlds/island/engine/character.py"
    sources[path] = sources[path].replace("return 100 * level +", "return 1000 * level +")
    task = {"goal": "zone:2", "character": {"level": 2}, "world": FAST}
    seasons = [freeze_tasks(quick_league, walk=task)]
    monkeypatch.setattr(pinning, "game_sources", lambda: sources)
    seasons.append(freeze_tasks(quick_league, walk=task))
    monkeypatch.delitem(ZONES, 2)

    runs = [quick_league.entrant().open_run("walk", "ranked", season=each) for each in seasons]
    assert [act(run, "travel", to=2)["you"]["xp_to_leave_level"] for run in runs] == [280, 2080]
    assert [ended(run).status for run in runs] == ["cleared", "cleared"]
    assert [samples_of(quick_league, run)[0].total_xp for run in runs] == [120, 1020]


def test_losing_the_games_sandbox_loses_nothing_of_a_run(quick_league, start):
    run = start("endless")
    act(run, "accept", quest=201)
    service, world = quick_league.service, quick_league.service.runs.live[run.id].run.game._world
    warm, digest = service.referees().warm_sandboxes, world._game._code.digest
    lost = eventually(lambda: [each for each, code in dict(warm.idle).items() if code == digest])
    for sandbox in lost:
        quick_league.wait_for(service.sandboxes().backend.destroy(sandbox.name))
    eventually(lambda: all(sandbox.link.failure for sandbox in lost))
    assert act(run, "look")["quests_open"][0]["id"] == 201


def test_a_task_that_is_met_at_its_start_cannot_be_frozen(quick_league):
    with pytest.raises(InvalidError, match=r"tasks\.home.*already meets"):
        freeze_tasks(quick_league, home={"goal": "zone:1"})


def test_published_first_runs_make_the_figures(quick_league):
    season = freeze_tasks(quick_league, walk=TASKS["walk"], errand=TASKS["errand"])
    walker, quitter = quick_league.entrant(), quick_league.entrant()
    first = walker.open_run("walk", "ranked", season=season)
    first.call("travel", {"to": 2})
    ended(first)
    runs = [first]
    for client, options in [
        (walker, {"mode": "ranked", "repeat_of": first.id}),
        (walker, {}),
        (quitter, {"mode": "ranked"}),
    ]:
        runs.append(client.open_run("walk", season=season, **options))
        runs[-1].give_up("enough")
    eventually(lambda: all(run.view().publication == "published" for run in runs))

    anyone, base = quick_league.client(), f"/v1/seasons/{season}"
    figures = anyone.get(f"{base}/tasks/walk/figures", dict)
    assert [
        (
            row["entry"]["model"],
            row["attempts"],
            row["met"],
            row["percentile"],
            row["cost_per_attempt"],
        )
        for row in figures["rows"]
    ] == [(walker.name, 1, 1, 100, None), (quitter.name, 1, 0, 0, None)]
    assert [attempt["run"] for attempt in figures["attempts"]] == [first.id, runs[-1].id]
    sheet = csv.DictReader(map(bytes.decode, anyone.lines("GET", f"{base}/figures?format=csv")))
    assert [(row["model"], row["walk"]) for row in sheet] == [
        (walker.name, "100.0"),
        (quitter.name, "0.0"),
    ]
    curve = anyone.get(f"/v1/runs/{first.id}/xp", list)
    assert (curve[0], curve[-1][0]) == ([0, 0], first.view().result["met_seconds"])
    with pytest.raises(NotFoundError, match="did you mean 'walk'"):
        anyone.get(f"{base}/tasks/wlk/figures", dict)

    shown = bashpar("world", "figures", "walk", "--season", season, home=quick_league.home).stdout
    assert f"{walker.name} (remote)" in shown
    assert "1/1" in shown

    played = bashpar("play", "walk", "--season", season, home=quick_league.home, stdin=":give-up x")
    assert re.search(r"met at +played +level +XP", played.stdout)
