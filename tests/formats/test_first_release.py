"""What the first release stored opens whole, and its results never change.

If one of these fails, mend the code: the files in `first/` stand for those that users hold.
"""

import asyncio
import json
import shutil
import sqlite3
import zipfile
from contextlib import closing, contextmanager
from pathlib import Path

import pytest

from bashpar.backup import restore
from bashpar.errors import ConflictError
from bashpar.league.disk import RUN_BYTES
from bashpar.league.run_queries import search_backlog
from bashpar.offline_audit import own_referees
from bashpar.settings import Settings
from bashpar.store.database import SQLITE_FILE, Database
from bashpar.store.ledger_reader import stored_bytes
from bashpar.store.tables.league import EntrantRow
from tests.formats.results import as_before, export_of, findings
from tests.support.backends import QUICKEST
from tests.support.bundles import bundle_of, outcome_of, play_untidily
from tests.support.league import League, eventually, solve_course

FIRST = Path(__file__).with_name("first")
EXPECTED = json.loads((FIRST / "expected.json").read_bytes())
KEY, RUNS = EXPECTED["key"], EXPECTED["runs"]


def assert_published_as_before(league):
    for path, before in EXPECTED["published"].items():
        assert as_before(league.admin.get(path, dict), before) == before, path


async def assert_audited_as_before(name, content, referees):
    before = EXPECTED["audits"][name]
    assert before["conclusion"] == "passed"
    assert as_before(await findings(content, referees, KEY), before) == before


@contextmanager
def upgraded(home):
    shutil.unpack_archive(FIRST / "home.zip", home)
    with League.embedded(home, sandbox=QUICKEST, spares=0) as league:
        yield league


@pytest.fixture(scope="module")
def untouched(tmp_path_factory):
    with upgraded(tmp_path_factory.mktemp("untouched")) as league:
        yield league


@pytest.fixture(scope="module")
def played_on(tmp_path_factory):
    with upgraded(tmp_path_factory.mktemp("played-on")) as league:
        yield league


@pytest.fixture(scope="module")
async def referees():
    async with own_referees(Settings(sandbox=QUICKEST)) as referees:
        yield referees()


def test_the_data_folder_keeps_its_boards_scorecards_and_records(untouched):
    assert_published_as_before(untouched)


def test_its_runs_are_searched_and_then_indexed(untouched):
    def search():
        return list(untouched.admin.search("clue.txt"))

    def backlog():
        with untouched.service.database.read() as session:
            return list(search_backlog(session))

    before = search()
    assert RUNS["official"] in {each.run for each in before}
    eventually(lambda: not backlog())
    assert search() == before


def test_the_data_folder_keeps_its_ledgers_byte_for_byte(untouched):
    with zipfile.ZipFile(FIRST / "bundle.zip") as bundle:
        ledger = b"".join(untouched.admin.run(RUNS["official"]).ledger())
        assert ledger == bundle.read("ledger.jsonl")


@pytest.mark.parametrize("name", ["bundle.zip", "export.zip"])
async def test_a_file_from_then_is_judged_again_alike(name, referees):
    await assert_audited_as_before(name, (FIRST / name).read_bytes(), referees)


async def test_an_export_from_then_gets_no_check_that_it_lacked(referees):
    found = await findings((FIRST / "export.zip").read_bytes(), referees, KEY)
    assert found == EXPECTED["audits"]["export.zip"]


@pytest.mark.parametrize("name", ["practice", "closed"])
async def test_a_new_bundle_of_an_old_run_is_judged_again_alike(name, untouched, referees):
    bundle = bundle_of(untouched.admin, untouched.admin.run(RUNS[name]))
    await assert_audited_as_before(name, bundle, referees)


@pytest.mark.parametrize("database", ["sqlite", "postgresql"])
def test_the_backup_restores(database, request, tmp_path):
    url = request.getfixturevalue("postgres_url") if database == "postgresql" else None
    settings = Settings(home=tmp_path, database_url=url)
    asyncio.run(restore(settings, FIRST / "backup.zip", images=False))
    with League.embedded(tmp_path, sandbox=QUICKEST, spares=0, database_url=url) as league:
        assert_published_as_before(league)
        assert league.client(EXPECTED["tokens"]["Zoë"]).disk_usage().practice_bytes > RUN_BYTES


def test_a_run_that_is_live_at_the_upgrade_keeps_the_count_of_its_ledger(tmp_path):
    shutil.unpack_archive(FIRST / "home.zip", tmp_path)
    run = RUNS["official"]
    with closing(sqlite3.connect(tmp_path / SQLITE_FILE)) as before, before:
        before.execute("UPDATE run SET status = 'live' WHERE id = ?", [run])
        rows = before.execute("SELECT header, payload FROM ledger WHERE run = ?", [run]).fetchall()
    with closing(Database(tmp_path)) as database, database.read() as session:
        assert stored_bytes(session, run) == sum(len(header + payload) for header, payload in rows)


def test_what_hosted_runs_had_spent_still_counts_against_the_budget(tmp_path):
    shutil.unpack_archive(FIRST / "home.zip", tmp_path)
    with closing(sqlite3.connect(tmp_path / SQLITE_FILE)) as before, before:
        before.execute("UPDATE run SET usage = ? WHERE entrant != 'dee'", ['{"cost_usd": 0.25}'])
        before.execute("UPDATE run SET schedule = 'heat' WHERE entrant = 'bo'")
        before.execute(
            "INSERT INTO hosted_run (run, entrant, allowance_usd, exits, stops, crashes) "
            "SELECT id, entrant, 5, 0, 0, 0 FROM run WHERE status != 'gave_up'"
        )
    with closing(Database(tmp_path)) as database, database.read() as session:
        spent = {name: session.get_one(EntrantRow, name).spent_usd for name in ("ada", "bo", "Zoë")}
    # Neither a remote run, nor a scheduled one, nor a void one is charged.
    assert spent == {"ada": 1, "bo": 0, "Zoë": 0.5}


def test_an_old_hosted_run_is_listed_by_its_agent(tmp_path):
    shutil.unpack_archive(FIRST / "home.zip", tmp_path)
    with closing(sqlite3.connect(tmp_path / SQLITE_FILE)) as before, before:
        pin = '{"name": "bot", "version": 2}'
        before.execute("UPDATE run SET agent = ? WHERE id = ?", [pin, RUNS["dnf"]])
    with League.embedded(tmp_path, sandbox=QUICKEST, spares=0) as league:
        assert [run["id"] for run in league.admin.get("/v1/runs?agent=bot@2", list)] == [
            RUNS["dnf"]
        ]


def test_an_old_season_is_played_on_with_its_pinned_kit(played_on):
    entrant = played_on.entrant()
    first = play_untidily(entrant.open_run("main", "ranked", season="old"))
    repeat = solve_course(entrant.open_run(repeat_of=first.id))
    assert [outcome_of(played_on, run)["publication"] for run in (first, repeat)] == [
        "published"
    ] * 2
    rows = played_on.admin.get("/v1/seasons/old/boards/absolute", dict)["rows"]
    row = next(row for row in rows if row["entrant"] == entrant.name)
    then = EXPECTED["published"][f"/v1/runs/{RUNS['official']}"]["to_par"]
    assert (row["mark"], row["value"]) == ("official", then)


def test_an_old_world_task_is_played_on(played_on):
    run = played_on.entrant().open_run("walk", "ranked", season="old")
    run.call("travel", {"to": 2})
    assert outcome_of(played_on, run)["publication"] == "published"
    assert run.view().result["met"]


def test_an_old_season_keeps_the_rules_that_it_was_frozen_with(played_on):
    bo = played_on.client(EXPECTED["tokens"]["bo"])
    with pytest.raises(ConflictError, match="limit of 3 ranked runs"):
        bo.open_run("tool", "ranked", season="old")
    run = bo.open_run("numbers", season="old")
    for number in 100, 100.0:
        run.submit(number=number)
    assert run.give_up("that will do").card.rooms[0].classes == ["unique", "unique"]
    assert outcome_of(played_on, run)["publication"] == "published"
    assert "scorer" not in played_on.ledger(run)[0].data(dict)["rules"]


def test_old_practice_is_counted_and_deleted_without_the_blobs_that_it_shares(played_on):
    zoe, blobs = played_on.client(EXPECTED["tokens"]["Zoë"]), set(played_on.home.glob("blobs/*"))
    assert zoe.disk_usage().practice_bytes > RUN_BYTES
    zoe.delete_run(RUNS["practice"])
    assert zoe.disk_usage().used_bytes == 0
    assert set(played_on.home.glob("blobs/*")) == blobs


async def test_a_run_held_then_takes_a_ruling_and_the_whole_season_passes(played_on, referees):
    ruling = {"decision": "cap", "reason": "the tool works only for a while"}
    report = played_on.admin.post(f"/v1/runs/{RUNS['held']}/ruling", ruling, dict)
    assert report["publication"] == "published"
    found = await findings(export_of(played_on.admin, "old"), referees, KEY)
    assert found["conclusion"] == "passed"
