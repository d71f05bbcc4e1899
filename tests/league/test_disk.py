"""Each entrant's quota of disk, and deleting what they no longer want, on each database."""

import asyncio
import json
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from bashpar.agents.hosted import versions
from bashpar.backup import back_up, restore
from bashpar.errors import (
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    TooLargeError,
    UnavailableError,
)
from bashpar.league import disk
from bashpar.runs.journal import Journal
from bashpar.settings import Settings
from bashpar.store.blobs import Blobs
from tests.support.backends import QUICKEST
from tests.support.bundles import bundle_of, outcome_of
from tests.support.hosted import book, play, start, submit
from tests.support.league import League, bashpar, eventually, solve_course
from tests.support.provider import MockProvider, Reply

MB = 10**6


@pytest.fixture
def ada(club):
    return club.entrant()


@pytest.fixture
def small_quota(club, monkeypatch):
    monkeypatch.setattr(club.service.settings, "entrant_disk_mb", 2)
    monkeypatch.setattr(club.service.practice, "_quota_mb", 2)


def store(run, size):
    """Make a failed attempt, whose snapshot has this many bytes."""
    run.bash(f"head -c {size} /dev/urandom > junk")
    run.submit(word="wrong")
    return run


def practise(entrant, season, size=1):
    run = store(entrant.open_run("one", season=season), size)
    run.give_up("enough")
    return run


def own_blobs(league, owner="*"):
    return list(league.home.glob(f"blobs/owned/{owner}/*"))


def test_a_full_quota_ends_and_refuses_practice_but_never_ranked_play(
    club, season, ada, small_quota
):
    ranked = store(ada.open_run("one", "ranked", season=season), 3 * MB)
    assert ada.disk_usage().used_bytes == 0
    run = store(ada.open_run("one", season=season), 3 * MB)
    assert outcome_of(club, run)["publication"] == "published"
    assert (run.view().status, ada.disk_usage().practice_runs) == ("out_of_budget", 1)
    assert 3 * MB < ada.disk_usage().used_bytes < 3.1 * MB
    with pytest.raises(ConflictError, match=r"at 3.0 MB of 2.0 MB; `bashpar runs delete`"):
        ada.open_run("one", season=season)
    with pytest.raises(TooLargeError, match="would pass your disk quota"):
        submit(ada, "true")
    assert solve_course(ranked).status == "cleared"
    assert solve_course(ada.open_run(repeat_of=ranked.id)).status == "cleared"
    practise(club.entrant(), season)

    ada.delete_run(run.id)
    assert (ada.disk_usage().used_bytes, own_blobs(club, run.id)) == (0, [])
    assert club.service.ledgers.last(run.id) is None
    with pytest.raises(NotFoundError):
        run.view()
    practise(ada, season)


def test_only_your_own_finished_practice_is_deleted(club, season, ada):
    ranked = ada.open_run("one", "ranked", season=season)
    ranked.give_up("on record")
    with pytest.raises(ConflictError, match="only practice can be deleted"):
        ada.delete_run(ranked.id)
    run = ada.open_run("one", season=season)
    with pytest.raises(ConflictError, match="is live"):
        ada.delete_run(run.id)
    run.give_up("over")
    for other in club.entrant(), club.admin:
        with pytest.raises(ForbiddenError):
            other.delete_run(run.id)
    assert run.view().status == "gave_up"


def test_deleting_leaves_the_same_bytes_to_runs_that_store_them_meanwhile(club, season, ada):
    same, service = os.urandom(1000), club.service
    runs = [ada.open_run("one", mode, season=season) for mode in ("practice",) * 4 + ("ranked",)]
    *deleted, practice, ranked = runs

    def keep(run):
        return club.wait_for(club.service.runs.live[run.id].run.journal.keep(same))

    for run in deleted:
        digest = keep(run)
        run.give_up("over")
    with ThreadPoolExecutor() as threads:
        deletions = threads.map(ada.delete_run, [run.id for run in deleted])
        keep(practice)
        list(deletions)
    assert service.blobs.get(digest, practice.id) == same
    keep(ranked)
    for run in practice, ranked:
        run.give_up("over")
    ada.delete_run(practice.id)
    assert service.blobs.get(digest, ranked.id) == same


def test_a_deletion_that_the_store_cuts_short_is_counted_until_it_is_finished(
    club, season, ada, monkeypatch
):
    def fail(*_):
        raise UnavailableError("the store is away")

    run = practise(ada, season, MB)
    with monkeypatch.context() as patch:
        patch.setattr(Blobs, "remove", fail)
        ada.delete_run(run.id)
        assert ada.disk_usage().used_bytes > MB
    club.wait_for(club.service.practice.purge())
    assert (ada.disk_usage().used_bytes, own_blobs(club, run.id)) == (0, [])


def test_the_next_manager_carries_on_a_runs_count(club, season, ada):
    run = store(ada.open_run("one", "ranked", season=season), MB)
    run.write_file("long", "x" * 200_000)
    live = club.service.runs.live[run.id].run
    journal = Journal(
        club.service.writer, live.journal.ledgers, live.journal.blobs, live.season, live.row
    )
    journal.load()
    assert journal.stored_bytes == live.journal.stored_bytes > MB + 200_000
    run.give_up("over")


def test_a_deleted_run_frees_its_log_and_its_agent_but_not_its_money(club, season, ada):
    with MockProvider() as provider:
        provider.reset(lambda _: Reply("OK."))
        provider.configure(club.home)
        submit(ada, "ask; head -c 100000 /dev/zero | tr '\\0' x; solve", model="mock")
        run = play(ada, season=season)
        assert run.cost_usd > 0
        assert ada.disk_usage().practice_bytes > 100_000 + disk.RUN_BYTES
        with pytest.raises(ConflictError, match=f"practice run {run.id}; delete that first"):
            ada.delete_agent("bot@1")
        ada.delete_run(run.id)
        provider.configure(club.home, budgets={"entrant_usd": run.cost_usd})
        with pytest.raises(ConflictError, match="is spent"):
            start(ada, season=season)
    owner = versions.find_agent(club.service.database, ada.name, "bot").blob_owner
    assert len(own_blobs(club, owner)) == 2
    with pytest.raises(InvalidError, match="as in bot@1"):
        ada.delete_agent("bot")
    ada.delete_agent("bot@1")
    assert (ada.disk_usage().used_bytes, own_blobs(club, owner)) == (0, [])


def test_an_agent_stays_for_its_schedule_and_its_ranked_run(club, season, ada):
    for script in "solve", "solve; true":
        submit(ada, script)
    schedule = book(club, "holdouts", "sealed", [ada], at="in 2 days", season=season)
    with pytest.raises(ConflictError, match=f"entered in the schedule {schedule.id}"):
        ada.delete_agent("bot@2")
    ada.delete_agent("bot@1")
    assert play(ada, season=season, mode="ranked").status == "cleared"
    with pytest.raises(ConflictError, match="stays on record"):
        ada.delete_agent("bot@2")


def test_uploads_that_race_through_two_managers_keep_to_the_quota(
    club, ada, small_quota, monkeypatch
):
    service, put = club.service, Blobs.put
    submit(ada, "true")
    first = versions.find_agent(service.database, ada.name, "bot")

    def upload():
        row = type(first)(**first.model_dump() | {"stored_bytes": 3 * MB // 2})
        quota = versions.Quota(1000, service.settings.entrant_disk_mb)
        archives = b"source", b"built"
        versions.add_version(service.database, service.blobs, quota, row, archives, None)

    def let_another_in(*args, **more):
        monkeypatch.setattr(Blobs, "put", put)
        upload()
        return put(*args, **more)

    before = len(own_blobs(club, "agent-*"))
    monkeypatch.setattr(Blobs, "put", let_another_in)
    with pytest.raises(TooLargeError):
        upload()
    assert len(own_blobs(club, "agent-*")) == before + 2


def test_a_backup_holds_each_practice_run_whole_or_not_at_all(
    club, season, ada, tmp_path, monkeypatch
):
    gone, kept, dump = practise(ada, season), practise(ada, season), Blobs.dump
    outcome_of(club, kept)
    monkeypatch.setattr(Blobs, "dump", lambda blobs: ada.delete_run(gone.id) or dump(blobs))
    file, settings = tmp_path / "backup.zip", Settings(home=tmp_path / "new")
    asyncio.run(back_up(club.service.settings, file, images=False, report=print))
    asyncio.run(restore(settings, file, images=False))
    with League.embedded(settings.home, sandbox=QUICKEST, spares=0) as restored:
        again = restored.client(ada.token)
        assert [run["id"] for run in again.get(f"/v1/runs?entrant={ada.name}", list)] == [kept.id]
        assert bundle_of(restored.admin, kept)
        eventually(lambda: again.disk_usage() == ada.disk_usage())
        again.delete_run(kept.id)
        assert not own_blobs(restored, kept.id)


def test_the_commands(quick_league, tmp_path):
    entrant = quick_league.entrant()
    login = {"home": tmp_path, "url": quick_league.url, "token": entrant.token}
    first, _ = practise(entrant, "tiny", MB), practise(entrant, "tiny")
    live = entrant.open_run("one", season="tiny")
    submit(entrant, "true")
    assert "of 5,000.0 MB: 1.0 MB in 3 practice runs" in bashpar("disk", **login).stdout
    bashpar("runs", "delete", first.id, **login)
    bashpar("runs", "delete", "--all", stdin="n\n", check=False, **login)
    assert entrant.disk_usage().practice_runs == 2
    bashpar("runs", "delete", "--all", "--yes", **login)
    bashpar("agent", "delete", "bot@1", **login)
    usage = json.loads(bashpar("disk", "--json", **login).stdout)
    assert (usage["practice_runs"], usage["agent_bytes"]) == (1, 0)
    live.give_up("over")
