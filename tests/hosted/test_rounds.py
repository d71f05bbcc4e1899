"""Holdouts in rounds, from nominating an agent to auditing the board."""

import csv
import json
import time

import pytest

from bashpar.audit.report import conclude
from bashpar.errors import ConflictError, InvalidError, NotFoundError
from bashpar.league.round_view import RoundBoard
from bashpar.offline_audit import own_referees
from bashpar.rules.seeds import holdout_seed
from bashpar.scheduling import plan
from bashpar.scheduling.shapes import ScheduleView
from bashpar.settings import Settings
from bashpar.store.tables.agents import ScheduleRow
from tests.support.backends import QUICKEST
from tests.support.bundles import audit, fetch, first_failure, named, resign, rezip, unzip
from tests.support.hosted import book, finished, runs_of, show, submit
from tests.support.league import TINY_COURSES, League, bashpar, eventually
from tests.support.provider import MockProvider
from tests.support.records import new_season

GIVE_UP = """post give-up '{"reason": "too hard"}'"""


@pytest.fixture(scope="module")
def league(tmp_path_factory):
    """A server of its own, since a round that names no one enters everyone."""
    with League.embedded(tmp_path_factory.mktemp("rounds"), sandbox=QUICKEST) as league:
        yield league


@pytest.fixture
def season(league):
    for account in league.admin.get("/v1/entrants", list):
        league.admin.request("DELETE", f"/v1/entrants/{account['name']}/token", None, type(None))
    courses = {name: TINY_COURSES[name] for name in ("one", "sealed")}
    return new_season(league, courses=courses, rules={"round_seeds": 2})


@pytest.fixture(scope="module")
async def referees():
    async with own_referees(Settings(sandbox=QUICKEST)) as referees:
        yield referees()


def with_agent(league, script="solve", **manifest):
    submit(entrant := league.entrant(), script, **manifest)
    return entrant


def book_round(league, season, *entrants, at="now", **more):
    return book(league, "holdouts", "sealed", entrants, at, season, **more)


def started(league, schedule):
    with league.service.database.write() as session:
        session.get_one(ScheduleRow, schedule.id).starts_at = time.time() - 120
    league.server.loop.call_soon_threadsafe(league.service.scheduler.wake)
    eventually(lambda: show(league.admin, schedule).state != "waiting")
    return show(league.admin, schedule)


def waiting(league, season):
    schedules = league.admin.get(f"/v1/schedules?season={season}", list[ScheduleView])
    return [each for each in schedules if each.state == "waiting"]


def board(client, season):
    return client.get(f"/v1/seasons/{season}/boards/holdout", RoundBoard)


async def test_a_round_and_its_latecomer_from_the_start_to_the_audit(league, season, referees):
    ada, bob = with_agent(league), with_agent(league, GIVE_UP)
    first = finished(league, book_round(league, season))
    cat = with_agent(league)
    with pytest.raises(ConflictError, match=f"{ada.name} can't play round 1 again"):
        book_round(league, season, ada, cat)
    late = finished(league, book_round(league, season, cat))
    assert [(it.round.number, it.round.joins) for it in (first, late)] == [(1, False), (1, True)]
    with pytest.raises(ConflictError, match="can't play round 1 again"):
        book_round(league, season, cat)

    public = board(league.client(), season)
    assert (public.sealed, public.round.number, public.round.seeds) == (True, 1, [1, 2])
    assert {row.entrant: (row.rank, row.value) for row in public.rows} == {
        ada.name: (1, -3),
        cat.name: (1, -3),
        bob.name: (3, 10),
    }
    assert "-3" in fetch(league.client(), f"/seasons/{season}/boards/holdout").decode().replace(
        "−", "-"
    )
    printed = bashpar("board", "holdout", home=league.home).stdout
    assert "round 1, 2 seeds" in printed
    assert "+10.00" in printed
    sheet = fetch(ada, f"/v1/seasons/{season}/boards/holdout?format=csv").decode()
    last = [*csv.DictReader(sheet.splitlines())][-1]
    assert (last["seed_2"], last["unconfirmed"], last["round"]) == ("10", "2", "1")

    retire = f"/v1/seasons/{season}/holdouts/sealed/retire"
    secret = league.admin.post(retire, None, dict)["secret"]
    for entry in first.entries + late.entries:
        seed = holdout_seed(secret, "sealed", f"1/{entry.seed}")
        assert entry.run.seed == entry.repeat.seed == seed
    assert board(ada, season).rows == public.rows
    bashpar("admin", "strike", ada.name, "--reason=copied", home=league.home)
    struck = board(ada, season).rows
    assert [(row.entrant, row.rank) for row in struck] == [
        (cat.name, 1),
        (bob.name, 2),
        (ada.name, None),
    ]
    export = fetch(league.admin, f"/v1/seasons/{season}/export?images=false")
    checks = await audit(export, referees)
    assert conclude(checks) == "passed"
    assert {"rounds", "board"} <= named(checks, "passed")
    members = unzip(export)
    index = json.loads(members["index.json"])
    index["boards"]["sealed/holdout"][2]["low"] -= 1
    resign(members, league.service.records.signer, "index", index)
    assert first_failure(await audit(rezip(members), referees)).name == "board"


def test_a_round_recurs_pins_nominees_as_it_starts_and_ends_with_its_season(league, season):
    first = book_round(league, season, at="every monday 2am Europe/Berlin", concurrency=1)
    with pytest.raises(ConflictError, match=f"already, as {first.id}"):
        book_round(league, season, at="every mon 02:00 Europe/Berlin")
    ada, revoked = with_agent(league, "exit 1"), with_agent(league)
    ada.nominate("bot")
    submit(ada, "solve")
    submit(ada, "exit 1", name="draft")
    league.admin.request("DELETE", f"/v1/entrants/{revoked.name}/token", None, type(None))
    with pytest.raises(InvalidError, match="revoked"):
        book_round(league, season, revoked)

    entries = started(league, first).entries
    assert [(it.entrant, it.agent["name"], it.agent["version"], it.seed) for it in entries] == [
        (ada.name, "bot", 2, seed) for seed in (1, 2)
    ]
    (second,) = waiting(league, season)
    assert (second.starts_at, second.entries) == (first.starts_at, [])
    assert started(league, second).round.number == 2
    (third,) = waiting(league, season)
    assert "then every monday" in bashpar("holdout", "show", third.id, home=league.home).stdout
    league.admin.post(f"/v1/seasons/{season}/close", None, dict)
    assert (show(ada, third).state, waiting(league, season)) == ("cancelled", [])

    played = [entry for each in (first, second) for entry in finished(league, each).entries]
    assert len({entry.run.seed for entry in played}) == 4
    shown = board(ada, season)
    assert (shown.round.number, shown.round.seeds, shown.rows[0].value) == (2, [1, 2], -3)


def test_a_seed_that_stays_void_is_dropped(league, season, monkeypatch):
    monkeypatch.setattr(plan, "REQUEUE_AFTER_S", ())
    ada = with_agent(league, "sleep 600")
    schedule = book_round(league, season, ada, concurrency=1)
    for count, end in enumerate(["void", "gave_up", "gave_up"]):
        (run,) = eventually(lambda count=count: runs_of(league, schedule)[count:])
        live = eventually(lambda run=run: league.service.runs.live.get(run.id)).run
        league.wait_for(live.phase.settled())
        league.wait_for(live.end(end, "by the test"))
    finished(league, schedule)
    shown = board(ada, season)
    assert (shown.round.seeds, shown.round.dropped, shown.rows[0].runs) == ([2], [1], 1)


def test_an_entry_that_can_no_longer_play_is_left_out(league, season):
    ada = with_agent(league)
    schedule = book_round(league, season, f"{ada.name}/bot@1", at="in 1h")
    with pytest.raises(ConflictError, match="isn't over"):
        league.admin.post(f"/v1/seasons/{season}/holdouts/sealed/retire", None, dict)
    submit(ada, "true")
    ada.delete_agent("bot@1")
    report = started(league, schedule)
    assert (report.state, report.round.number) == ("cancelled", None)
    assert "no agent 'bot@1'" in report.round.left_out[f"{ada.name}/bot@1"]
    assert "no agent" not in str(show(ada, schedule))


def test_one_unfit_agent_blocks_no_round_that_is_open_to_everyone(league, season):
    with MockProvider() as provider:
        provider.configure(league.home)
        ada, eve = with_agent(league), with_agent(league, model="mock")
    (league.home / "providers.toml").unlink()
    assert (ada.nomination().unfit, "approved" in eve.nomination().unfit) == (None, True)
    with pytest.raises(InvalidError, match=eve.name):
        book_round(league, season, ada.name, eve.name)
    report = finished(league, book_round(league, season))
    assert {entry.entrant for entry in report.entries} == {ada.name}
    assert list(report.round.left_out) == [eve.name]


def test_a_season_with_one_seed_has_no_rounds(league):
    ada, season = with_agent(league), new_season(league)
    with pytest.raises(InvalidError, match="frozen with one seed"):
        book_round(league, season, ada, at="every day 2am UTC")
    later = book_round(league, season, ada, at="in 1h")
    assert (later.round, [entry.seed for entry in later.entries]) == (None, [None])
    league.admin.post(f"/v1/seasons/{season}/close", None, dict)
    assert show(ada, later).state == "cancelled"


def test_nominating(league, tmp_path):
    ada = with_agent(league)
    submit(ada, "true")
    submit(ada, "true", name="draft")
    assert (ada.nomination().nominated, ada.nomination().agent) == (None, "draft@1")
    with pytest.raises(NotFoundError, match="no agent 'bot@3'"):
        ada.nominate("bot@3")
    login = {"home": tmp_path, "url": league.url, "token": ada.token}
    assert "enters bot@1" in bashpar("agent", "nominate", "bot@1", **login).stdout
    with pytest.raises(ConflictError, match="your nominee"):
        ada.delete_agent("bot@1")
    assert ada.nominate("bot").agent == "bot@2"
    ada.delete_agent("bot@2")
    with pytest.raises(ConflictError, match="your nominee"):
        ada.delete_agent("bot@1")
    ada.withdraw_nomination()
    assert ada.nomination().agent == "draft@1"
