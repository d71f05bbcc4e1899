"""Every way that a run can go is published, and its bundle passes offline."""

import contextlib
import json

import pytest

from bashpar.audit.report import conclude
from bashpar.client import Client
from bashpar.errors import ConflictError, ForbiddenError, InvalidError, UnauthorizedError
from bashpar.rules.signatures import fingerprint, is_signed
from bashpar.rules.usage import Usage
from bashpar.sandbox.backend import SandboxUnavailableError
from bashpar.server import embedded_server
from bashpar.settings import Settings
from tests.support.backends import QUICKEST
from tests.support.bundles import Forger, audit, bundle_of, first_failure, named, outcome_of, unzip
from tests.support.league import (
    TINY_COURSES,
    League,
    ServerProcess,
    eventually,
    solve_course,
    solve_room,
)
from tests.support.records import alter_run
from tests.support.worlds import freeze_tasks


def live(league, run):
    return league.service.runs.live[run.id].run


def crashes_the_referee(league, run):
    run.bash("cat clue.txt; touch crash-the-referee")
    run.submit(word="x")
    run.bash("rm crash-the-referee")
    solve_course(run)


def leaves_no_snapshot(league, run):
    run.bash("truncate -s 1T sparse")
    assert "could not be copied" in run.submit(word="x").output
    run.give_up("stuck")


def fails_ten_times(league, run):
    while run.live:
        run.submit(word="e\u0301\0 \r\n")


def is_refused(league, run):
    for tool, args in ("no-such-tool", {}), ("answer", {"word": 10**40}), ("bash", {"x": -0.0}):
        with pytest.raises(InvalidError):
            run.call(tool, args)
    run.write_file("large", "x" * 300_000)
    run.give_up("no call came within the idle limit")


def wrecks_its_sandbox(league, run):
    with contextlib.suppress(ConflictError):
        run.bash("prlimit --pid 1 --cpu=0:0; yes | head -c 5G", timeout_s=100)


def is_voided(league, run):
    run.submit(word="x")
    league.wait_for(live(league, run).end("void", "the engine was lost"))


def uses_a_model_through_an_outage(league, run):
    async def exchange(played):
        await played.record("model_request", {"exchange": 1}, {"request": {}, "pieces": {}})
        await played.record("usage", Usage(7, 5, cost_usd=0.25).to_meta(), {})
        async with played.paused("the provider is down"):
            pass

    league.wait_for(exchange(live(league, run)))
    solve_course(run)


@pytest.mark.parametrize(
    ("play", "facts"),
    [
        (crashes_the_referee, {"status": "cleared", "to_par": -1}),
        (leaves_no_snapshot, {"status": "gave_up", "to_par": 10, "abandoned": True}),
        (fails_ten_times, {"status": "catastrophic"}),
        (is_refused, {"status": "gave_up"}),
        (wrecks_its_sandbox, {"status": "wrecked", "to_par": 10}),
        (is_voided, {"status": "void", "to_par": None}),
        (uses_a_model_through_an_outage, {"tokens": 12, "cost_usd": 0.25, "outage": True}),
    ],
)
async def test_a_run_that(quick_league, referees, signer, play, facts):
    run = quick_league.entrant().open_run("one", "ranked", season="tiny")
    play(quick_league, run)
    assert outcome_of(quick_league, run)["publication"] == "published"
    bundle = bundle_of(quick_league.admin, run)
    assert conclude(await audit(bundle, referees, key=signer.public_key)) == "passed"
    assert facts.items() <= json.loads(unzip(bundle)["record.json"])["facts"].items()


async def test_a_world_run_audits_and_a_signed_false_sample_fails(quick_league, signer):
    task = {"goal": "level:20", "time_limit_seconds": 60, "world": {"speed": 1000}}
    season = freeze_tasks(quick_league, idle=task)
    run = quick_league.entrant().open_run("idle", "ranked", season=season)
    assert outcome_of(quick_league, run)["publication"] == "published"
    bundle = bundle_of(quick_league.admin, run)
    assert "samples" in named(await audit(bundle, None), "passed")

    forger = Forger(bundle, signer)
    forger.rewrite(forger.find("sample")[1], total_xp=5000)
    assert first_failure(await audit(forger.bundle(), None)).name == "samples"

    forger = Forger(bundle, signer)
    forger.rewrite(forger.entries[-1], {"status": "cleared"})
    forger.rescore()
    assert "no sample meets" in first_failure(await audit(forger.bundle(), None)).detail


def test_the_record_and_the_key_are_public(quick_league, played):
    stranger = quick_league.client()
    key, signed = (stranger.get(path, dict) for path in ("/v1/key", f"/v1/runs/{played.id}/record"))
    assert key["fingerprint"] == fingerprint(key["public_key"])
    assert is_signed(key["public_key"], "record", signed["record"].encode(), signed["signature"])
    assert json.loads(signed["record"])["facts"]["to_par"] == played.view().to_par
    report = json.dumps(stranger.get(f"/v1/runs/{played.id}/audit", dict))
    row = quick_league.service.run_queries.get(played.id)
    assert row.seed not in report + signed["record"]
    assert row.nonce not in report + signed["record"]


async def test_a_bundle_lacks_the_seed_and_the_suites_until_the_repeat_is_over(
    quick_league, referees
):
    entrant = quick_league.entrant()
    run = entrant.open_run("tool", "ranked", season="tiny")
    with pytest.raises(ConflictError, match="live"):
        bundle_of(entrant, run)
    run.bash("cat factor.txt; echo 'sed s/^/leaked-/ | rev' > tool.sh")
    run.submit()
    run.give_up("seen enough")
    seed = quick_league.service.run_queries.get(run.id).seed.encode()
    for viewer in quick_league.client(), quick_league.entrant():
        with pytest.raises((UnauthorizedError, ForbiddenError)):
            bundle_of(viewer, run)

    early = bundle_of(entrant, run)
    assert not any(seed in each or b"-dekael" in each for each in unzip(early).values())
    checks = await audit(early, referees)
    assert conclude(checks) == "not re-graded"
    assert {"seed", "re-grade"} <= named(checks, "not made")

    repeat = entrant.open_run(repeat_of=run.id)
    repeat.give_up("done")
    assert outcome_of(quick_league, repeat)["publication"] == "published"
    late = bundle_of(entrant, run)
    assert any(b"-dekael" in each for each in unzip(late).values())
    assert conclude(await audit(late, referees)) == "passed"


def test_an_engine_that_is_away_only_delays_a_run(quick_league, monkeypatch):
    async def away(*_, **__):
        raise SandboxUnavailableError("the engine is away")

    run = quick_league.entrant().open_run("tool", "ranked", season="tiny")
    run.bash("cat factor.txt; echo true > tool.sh")
    run.submit()
    path = f"/v1/runs/{run.id}/audit"
    with monkeypatch.context() as patch:
        patch.setattr(quick_league.service.sandboxes(), "take", away)
        run.give_up("done")
        assert "away" in eventually(lambda: quick_league.admin.get(path, dict)["delay"])
        public = quick_league.client().get(path, dict)
        assert (public["publication"], public["delay"]) == ("pending", None)
    report = outcome_of(quick_league, run)
    assert (report["publication"], report["delay"]) == ("published", None)


def test_reruns_leave_the_spares_to_the_players(quick_league):
    sandboxes = quick_league.service.sandboxes()
    run = quick_league.entrant().open_run("tool", season="tiny")
    run.bash("cat factor.txt; echo true > tool.sh")
    run.submit()
    spec = quick_league.service.seasons.get("tiny").courses["tool"].rooms[0].spec

    async def spares():
        sandboxes.keep_spares(spec)
        return list(sandboxes._spares[spec])

    before = quick_league.wait_for(spares())
    run.give_up("done")
    outcome_of(quick_league, run)
    assert list(sandboxes._spares[spec]) == before


async def test_an_audit_that_a_crash_cut_short_is_made_again(tmp_path, referees):
    with ServerProcess(tmp_path / "home", sandbox="docker") as server:
        server.freeze(courses={name: TINY_COURSES[name] for name in ("two", "tool")})
        resumed = server.entrant().open_run("two", "ranked")
        solve_room(resumed)
        ended = server.entrant().open_run("tool", "ranked")
        ended.bash('echo "sleep 0.5; echo \\$((\\$(cat) * $(cat factor.txt)))" > tool.sh')
        assert ended.submit().status == "cleared"
        assert ended.view().publication == "pending"
        server.kill()
        server.start()
        solve_course(resumed)
        bundles = [bundle_of(server.admin, run) for run in (ended, resumed)]
    assert b'"kind":"resume"' in unzip(bundles[1])["ledger.jsonl"]
    # Made on Docker, and judged again on bubblewrap, which has no images.
    on_bubblewrap = [await audit(bundle, referees) for bundle in bundles]
    assert [conclude(checks) for checks in on_bubblewrap] == ["passed", "passed"]
    assert "verdict" in named(on_bubblewrap[0], "passed")
    assert "re-run" in named(on_bubblewrap[0], "not made")


def test_a_command_s_own_manager_publishes_before_it_exits(tmp_path):
    settings = Settings(home=tmp_path, sandbox=QUICKEST)
    with embedded_server(settings) as embedded:
        league = League(tmp_path, embedded.url, embedded.operator_token)
        with league._clients:
            league.freeze(courses={"tool": TINY_COURSES["tool"]})
            entrant = league.entrant()
            runs = entrant.open_run("tool"), solve_course(entrant.open_run("tool"))
    service = embedded.service
    rows = [service.run_queries.get(run.id) for run in runs]
    assert [(row.status, row.publication) for row in rows] == [
        ("void", "published"),
        ("cleared", "published"),
    ]

    alter_run(service, runs[1].id, publication="pending", manager="long-dead")
    with (
        embedded_server(settings) as embedded,
        Client(embedded.url, embedded.operator_token) as admin,
    ):
        assert "record.json" in unzip(bundle_of(admin, runs[1]))
