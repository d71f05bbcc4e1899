"""Every address of the site, on PostgreSQL, which is stricter than SQLite about text and types."""

from itertools import pairwise

import pytest
from sqlalchemy import insert

from bashpar.formats.worlds.island.scripted import play_with_bot
from bashpar.rules.evals import EvalProgress, EvalRequest
from bashpar.rules.ledger import Entry, Header, seal
from bashpar.rules.samples import Sample
from bashpar.rules.world_result import WorldResult
from bashpar.store.tables.core import LedgerRow
from bashpar.web.routes import router
from tests.support.backends import QUICKEST
from tests.support.bundles import outcome_of
from tests.support.hosted import book, submit
from tests.support.league import League, solve_room
from tests.support.records import new_season, record_official, record_run
from tests.support.site import hold, read, record_attempt


@pytest.fixture(scope="module")
def site(tmp_path_factory, postgres_server):
    home, url = tmp_path_factory.mktemp("site"), postgres_server.new_database()
    with League.embedded(home, sandbox=QUICKEST, spares=0, database_url=url) as league:
        league.freeze(tasks={"demo": "demo"})
        yield league


def long_ledger(run):
    """Yield the rows of 3,000 samples, with other entries before, between and after them."""
    for seq in range(9000):
        kind, count = "sample" if seq % 3 == 1 else "other", seq // 3
        payload, digest = seal(Sample(15 * count, total_xp=500 + count).to_payload())
        header = Entry.of(Header(run, seq, "", 0, 0, kind, {}, digest), payload).header_bytes
        yield {"run": run, "seq": seq, "kind": kind, "header": header, "payload": payload}


def test_every_page_shows_its_content(site):
    ada, bob = site.entrant("ada"), site.entrant("bob")
    run = ada.open_run("main", "ranked", season="tiny")
    run.bash(r"printf 'a\0b\xff'")
    run.submit(word="nul\0")
    solve_room(run)
    run.give_up("enough")
    outcome_of(site, run)
    world = ada.open_run("demo", "ranked", season="tiny")
    play_with_bot(world)
    outcome_of(site, world)
    held = bob.open_run("one", "ranked", season="tiny")
    held.give_up("enough")
    hold(site, held)
    live = bob.open_run("main", "ranked", season="tiny")
    record_official(site, "tiny", "cy", 7, course="sealed", mode="holdout")
    record_run(site, "tiny", "cy", None, status="void", reason="the engine was away")
    submit(bob, "solve")
    schedule = book(site, "holdouts", "sealed", [bob], at="in 2 hours", season="tiny")
    request = EvalRequest(["bot"], "one", seeds="1", season="tiny")
    report = bob.eval(bob.post("/v1/evals", request, EvalProgress).id).wait(lambda _: None)

    pages = {
        "/": "Growth board",
        "/seasons": "5 courses, 1 world task",
        "/seasons/tiny": "the engine was away",
        "/seasons/tiny/boards/growth?course=main": "ada provisional DNF",
        "/seasons/tiny/boards/absolute?course=main": "On the course now bob live",
        "/seasons/tiny/boards/tokens": "No one is on this board",
        "/seasons/tiny/boards/holdout": "1 cy",
        "/seasons/tiny/entrants/ada": "Run 2 demo met",
        "/seasons/tiny/tasks": "ada remote",
        "/seasons/tiny/tasks/demo": "1 of 1",
        f"/schedules/{schedule.id}": "bob bot@1 queued",
        f"/runs/{run.id}": "Rooms cleared 1 of 3",
        f"/runs/{run.id}/film": r"nul\x00",
        f"/runs/{run.id}/film/2": r"a\x00b",
        f"/runs/{run.id}/ledger": '"kind":"end"',
        f"/runs/{run.id}/trajectory": "ATIF",
        f"/runs/{run.id}/bundle": "PK",
        f"/runs/{world.id}": f"{world.view().result['xp_earned']:,} XP at",
        f"/runs/{world.id}/film": "The judge took",
        f"/runs/{live.id}/film": "waiting for the next call",
        f"/runs/{run.id}/film?q=NUL&only=attempts": "1 step found",
        f"/runs/{run.id}/compare?to={held.id}": "better",
        "/runs?q=AD": "Run 2 ada demo",
        "/rules": "A room is a puzzle",
        "/enter": "Get an invite",
        "/evals": "bot@1 done",
        f"/evals/{report.id}": "1 of 1 cleared",
        f"/evals/{report.id}/file": "1 of 1 cleared",
        "/admin": f"Held runs Run Entrant Course What failed {held.id}",
        "/admin/flags/tiny": "changes no score",
        "/static/site.css": "--paper",
    }
    for path, words in pages.items():
        assert words in read(site, path, site.admin), path
    paths = [path.partition("?")[0] for path in pages]
    assert [each.path for each in router.routes if not any(map(each.path_regex.match, paths))] == []
    live.give_up("enough")


@pytest.mark.parametrize("server", ["site", "quick_league"])
def test_a_long_world_run_is_drawn_from_200_of_its_samples(request, server):
    league = request.getfixturevalue(server)
    season = new_season(league, tasks={"demo": "demo"})
    result = WorldResult(play_seconds=15 * 2999, xp_earned=2999)
    run = record_attempt(league, season, "marathon", result)
    with league.service.database.write() as session:
        session.connection().execute(insert(LedgerRow), list(long_ledger(run)))
    curve = league.client().get(f"/v1/runs/{run}/xp", list)
    assert 150 < len(curve) <= 200
    assert (curve[0], curve[-1]) == ([0, 0], [15 * 2999, 2999])
    assert all(seconds == 15 * xp for seconds, xp in curve)
    assert max(later[1] - earlier[1] for earlier, later in pairwise(curve)) < 20
    assert "2,999 XP at 12:29:45" in read(league, f"/runs/{run}")


def test_an_address_that_the_database_cannot_hold_is_refused(site):
    for path in "/runs/a%00", "/seasons/tiny/boards/growth?course=a%00":
        assert "can't hold a NUL" in read(site, path, status=422)
