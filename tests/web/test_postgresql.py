"""Every address of the site, on PostgreSQL, which is stricter than SQLite about text and types."""

import pytest

from bashpar.web.routes import router
from bashpar.worlds.scripted import play_with_bot
from tests.support.backends import QUICKEST
from tests.support.bundles import outcome_of
from tests.support.hosted import book, submit
from tests.support.league import League, solve_room
from tests.support.records import record_official, record_run
from tests.support.site import hold, read


@pytest.fixture(scope="module")
def site(tmp_path_factory, postgres_server):
    home, url = tmp_path_factory.mktemp("site"), postgres_server.new_database()
    with League.embedded(home, sandbox=QUICKEST, spares=0, database_url=url) as league:
        league.freeze(tasks={"demo": "demo"})
        yield league


def test_every_page_shows_its_content(site):
    ada, bob = site.entrant("ada"), site.entrant("bob")
    run = ada.open_run("main", "ranked")
    run.bash(r"printf 'a\0b\xff'")
    run.submit(word="nul\0")
    solve_room(run)
    run.give_up("enough")
    outcome_of(site, run)
    world = ada.open_run("demo", "ranked")
    play_with_bot(world)
    outcome_of(site, world)
    held = bob.open_run("one", "ranked")
    held.give_up("enough")
    hold(site, held)
    live = bob.open_run("main", "ranked")
    record_official(site, "tiny", "cy", 7, course="sealed", mode="holdout")
    record_run(site, "tiny", "cy", None, status="void", reason="the engine was away")
    submit(bob, "solve")
    schedule = book(site, "holdouts", "sealed", [bob], at="in 2 hours", season="tiny")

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
        "/admin": f"settle {held.id}",
        "/static/site.css": "--paper",
    }
    for path, words in pages.items():
        assert words in read(site, path, site.admin), path
    paths = [path.partition("?")[0] for path in pages]
    assert [each.path for each in router.routes if not any(map(each.path_regex.match, paths))] == []
    live.give_up("enough")


def test_an_address_that_the_database_cannot_hold_is_refused(site):
    for path in "/runs/a%00", "/seasons/tiny/boards/growth?course=a%00":
        assert "can't hold a NUL" in read(site, path, status=422)
