"""A run that doesn't reproduce is settled by a signed ruling."""

import json

import pytest

from bashpar.audit.record import AUTOMATIC
from bashpar.audit.report import conclude
from bashpar.errors import ConflictError, ForbiddenError, InvalidError
from bashpar.formats.courses import regrade
from bashpar.formats.courses.programs import run_program
from bashpar.publishing import publisher
from tests.support.backends import QUICKEST
from tests.support.bundles import audit, bundle_of, fetch, named, outcome_of, unzip
from tests.support.league import League, eventually, solve_room
from tests.support.records import alter_run

pytestmark = pytest.mark.usefixtures("marked_reruns")


def write_tool(run, works_if):
    run.bash(f'echo "{works_if} && echo \\$((\\$(cat) * $(cat factor.txt)))" > tool.sh')


def rule(client, run, decision, reason="as the rules say"):
    return client.post(f"/v1/runs/{run.id}/ruling", {"decision": decision, "reason": reason}, dict)


def flaky_pass(league, entrant, course="tool"):
    run = entrant.open_run(course, "ranked", season="tiny")
    while run.room.name != "doubler":
        solve_room(run)
    write_tool(run, "[ ! -e /tmp/again ]")
    assert run.submit().status == "cleared"
    assert outcome_of(league, run)["publication"] == "published"
    return run


def decisions(league, run):
    rulings = league.client().get(f"/v1/runs/{run.id}/audit", dict)["rulings"]
    return [(each["decision"], each["admin"] == AUTOMATIC) for each in rulings]


def best(league, entrant, course):
    rows = league.service.boards.rows("tiny", course, "absolute")
    return next(row.result for row in rows if row.entrant == entrant.name)


async def test_a_pass_that_does_not_reproduce_scores_the_cap(quick_league, referees, signer):
    entrant, admin = quick_league.entrant(), quick_league.admin
    run = flaky_pass(quick_league, entrant, "main")
    assert decisions(quick_league, run) == [("cap", True)]
    later = entrant.open_run("main", "ranked", season="tiny")
    later.give_up("hoping for a new baseline")
    outcome_of(quick_league, later)
    with pytest.raises(ForbiddenError):
        rule(entrant, run, "void")
    with pytest.raises(ConflictError, match="choose from recheck, void"):
        rule(admin, run, "uphold")
    with pytest.raises(InvalidError):
        rule(admin, run, "recheck", " ")

    assert [room.to_par for room in run.view().card.rooms] == [-3, -3, 10]
    first = best(quick_league, entrant, "main")
    assert (first.run, first.to_par, first.finished) == (run.id, 4, False)
    checks = await audit(bundle_of(admin, run), referees, key=signer.public_key)
    assert (conclude(checks), named(checks, "ruled")) == ("passed", {"re-run"})


async def test_a_pass_that_reproduces_only_at_the_third_try_stands(quick_league, monkeypatch):
    tries = [regrade.run_program, regrade.run_program, run_program]
    monkeypatch.setattr(regrade, "run_program", lambda *job, **how: tries.pop(0)(*job, **how))
    run = flaky_pass(quick_league, quick_league.entrant())
    assert (tries, run.view().to_par, decisions(quick_league, run)) == ([], -3, [])


async def test_an_admin_may_reopen_the_cap(quick_league, referees, monkeypatch):
    run = flaky_pass(quick_league, quick_league.entrant())
    rule(quick_league.admin, run, "recheck", "the entrant appeals")
    outcome_of(quick_league, run)
    assert run.view().to_par == 10

    monkeypatch.undo()
    rule(quick_league.admin, run, "recheck", "our engine was misconfigured")
    assert outcome_of(quick_league, run)["publication"] == "published"
    assert decisions(quick_league, run) == [("cap", True), ("recheck", False)] * 2
    bundle = bundle_of(quick_league.admin, run)
    assert json.loads(unzip(bundle)["record.json"])["facts"]["to_par"] == -3
    checks = await audit(bundle, referees)
    assert (conclude(checks), named(checks, "ruled")) == ("passed", set())
    with pytest.raises(ConflictError, match=r"choose from recheck$"):
        rule(quick_league.admin, run, "void")


async def test_an_admin_settles_a_run_that_the_first_release_held(
    quick_league, referees, monkeypatch
):
    run = quick_league.entrant().open_run("tool", "ranked", season="tiny")
    write_tool(run, "[ ! -e /tmp/again ]")
    with monkeypatch.context() as patch:
        patch.setattr(publisher, "entrants_own", lambda _: False)
        run.submit()
        assert outcome_of(quick_league, run)["publication"] == "held"
    checks = await audit(bundle_of(quick_league.admin, run), referees)
    assert named(checks, "failed") == {"re-run", "publication"}
    rule(quick_league.admin, run, "cap")

    monkeypatch.undo()
    rule(quick_league.admin, run, "recheck")
    outcome_of(quick_league, run)
    assert run.view().to_par == 10
    assert conclude(await audit(bundle_of(quick_league.admin, run), referees)) == "passed"


async def test_a_published_pass_that_stops_reproducing_can_still_be_capped(
    quick_league, referees, monkeypatch
):
    run = quick_league.entrant().open_run("tool", "ranked", season="tiny")
    write_tool(run, "[ ! -e /tmp/again ]")
    with monkeypatch.context() as patch:
        patch.setattr(regrade, "run_program", run_program)
        run.submit()
        assert outcome_of(quick_league, run)["publication"] == "published"
    assert conclude(await audit(bundle_of(quick_league.admin, run), referees)) == "failed"

    rule(quick_league.admin, run, "recheck", "an auditor can't reproduce it")
    assert outcome_of(quick_league, run)["publication"] == "published"
    assert run.view().to_par == 10
    assert conclude(await audit(bundle_of(quick_league.admin, run), referees)) == "passed"


async def test_a_failure_that_would_now_pass_stands(quick_league, referees):
    run = quick_league.entrant().open_run("tool", "ranked", season="tiny")
    write_tool(run, "[ -e /tmp/again ]")
    assert run.submit().verdict == "failed"
    solve_room(run)
    assert outcome_of(quick_league, run)["publication"] == "published"
    assert decisions(quick_league, run) == [("uphold", True)]
    assert run.view().card.rooms[0].outcomes == ["failed", "cleared"]
    assert run.view().to_par in (-1, -2)
    assert conclude(await audit(bundle_of(quick_league.admin, run), referees)) == "passed"


async def test_a_void_ruling_takes_the_score_and_returns_the_quota(quick_league, referees):
    entrant = quick_league.entrant()
    run = flaky_pass(quick_league, entrant)
    rule(quick_league.admin, run, "void", "our image was wrong")
    view = run.view()
    assert (view.status, view.to_par, view.reason) == ("void", None, "our image was wrong")
    assert entrant.get("/v1/me?season=tiny", dict)["ranked_runs_left"] == 10
    assert conclude(await audit(bundle_of(quick_league.admin, run), referees)) == "passed"


async def test_a_run_whose_snapshot_the_server_lost_can_be_voided(quick_league, referees):
    run = quick_league.entrant().open_run("one", "ranked", season="tiny")
    run.bash(f"echo {run.id} > unique")
    seq = run.submit(word="x").seq
    (quick_league.home / "blobs" / quick_league.ledger(run)[seq].data(dict)["snapshot"]).unlink()
    with pytest.raises(ConflictError, match="takes no ruling"):
        rule(quick_league.admin, run, "void")
    run.give_up("done")
    eventually(lambda: quick_league.admin.get(f"/v1/runs/{run.id}/audit", dict)["delay"])
    with pytest.raises(ConflictError, match="choose from void"):
        rule(quick_league.admin, run, "cap")
    rule(quick_league.admin, run, "void", "our disk lost a snapshot")
    checks = await audit(bundle_of(quick_league.admin, run), referees)
    assert (conclude(checks), named(checks, "ruled")) == ("passed", {"snapshots"})


def test_a_score_changed_in_the_database_is_never_published(quick_league):
    service, run = quick_league.service, quick_league.entrant().open_run("one", season="tiny")
    run.give_up("done")
    outcome_of(quick_league, run)

    async def audit_again():
        quick_league.service.publisher.take_up(row)

    row = alter_run(service, run.id, publication="pending", to_par=-3)
    quick_league.wait_for(audit_again())
    (failure,) = (
        each for each in outcome_of(quick_league, run)["checks"] if each["status"] == "failed"
    )
    assert failure["detail"] == "facts.to_par: expected 10, found -3"
    public = quick_league.client().get(f"/v1/runs/{run.id}/audit", dict)
    assert (public["publication"], "found -3" in str(public)) == ("held", False)
    with pytest.raises(ConflictError, match="choose from void, recheck"):
        rule(quick_league.admin, run, "uphold")
    rule(quick_league.admin, run, "void")


@pytest.mark.slow
async def test_a_ruling_and_an_export_on_postgresql(tmp_path, postgres_url, referees):
    with League.embedded(tmp_path, sandbox=QUICKEST, database_url=postgres_url) as league:
        league.freeze()
        flaky_pass(league, league.entrant())
        ruled = await audit(fetch(league.admin, "/v1/seasons/tiny/export"), referees)
    assert (conclude(ruled), "run" in named(ruled, "passed")) == ("passed", True)
