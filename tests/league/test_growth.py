"""What has a job of fixed size does no more work in a larger league. Work is counted, not timed."""

import secrets
from threading import get_ident

import pytest
from sqlalchemy import event, insert

from bashpar.league import review
from bashpar.league.run_queries import RunFilter
from bashpar.rules.access import Viewer
from bashpar.scheduling.queue import claim_due
from bashpar.store.tables.agents import ScheduleRow
from bashpar.store.tables.core import RunRow
from tests.support.backends import QUICKEST
from tests.support.league import League
from tests.support.records import new_season, record_run

ADA, BOB = Viewer("ada", "entrant", "free"), Viewer("bob", "entrant", "free")
ADMIN = Viewer("admin", "admin", "free")


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with League.embedded(tmp_path_factory.mktemp("growth"), sandbox=QUICKEST, spares=0) as league:
        league.wait_for(league.service.scheduler.__aexit__())
        league.freeze()
        for entrant, mode in ("ada", "practice"), ("bob", "practice"), ("bob", "ranked"):
            record_run(league, "tiny", entrant, mode=mode, agent={"name": "bot", "version": 1})
        yield league.service


def add_eval(service, runs):
    """Give ada this many newer practice runs, of a newer version of her agent."""
    [first] = service.run_queries.summaries(ADA, RunFilter(entrant="ada", agent="bot@1"))
    row = service.run_queries.get(first.id).model_dump()
    row |= {"agent_version": 2, "nonce": "other", "opened_at": row["opened_at"] + 1000}
    with service.database.write() as session:
        rows = [row | {"id": secrets.token_hex(8)} for _ in range(runs)]
        session.connection().execute(insert(RunRow), rows)


def steps_of(service, work):
    """Count SQLite's steps in this thread alone, since the manager's loops use the database too."""
    steps, engine = [], service.database.engine

    def count(connection, *_):
        connection.set_progress_handler(lambda: steps.append(get_ident()), 1)

    event.listen(engine, "checkout", count)
    work()
    event.remove(engine, "checkout", count)
    return steps.count(get_ident())


@pytest.mark.parametrize(
    ("viewer", "wanted"),
    [
        pytest.param(None, {}, id="the public's"),
        pytest.param(BOB, {"season": "tiny"}, id="another entrant's"),
        pytest.param(BOB, {"entrant": "ada"}, id="hers, to another"),
        pytest.param(ADA, {"entrant": "ada", "season": "tiny"}, id="her own"),
        pytest.param(ADA, {"agent": "bot@1", "season": "tiny"}, id="an old version's"),
        pytest.param(ADA, {"agent": "bot"}, id="every version's"),
        pytest.param(ADMIN, {"agent": "nobody"}, id="an unknown agent's"),
        pytest.param(ADMIN, {"mode": "ranked"}, id="ranked"),
        pytest.param(ADMIN, {"seed": "7"}, id="a seed's"),
        pytest.param(ADMIN, {"season": "tiny", "status": "live"}, id="live"),
        pytest.param(ADMIN, {"season": "tiny", "status": "void"}, id="void"),
        pytest.param(ADMIN, {"publication": "held"}, id="held"),
    ],
)
def test_a_page_of_runs_passes_over_no_eval(service, viewer, wanted):
    def page():
        service.run_queries.summaries(viewer, RunFilter(**wanted), 0, 5)

    add_eval(service, 10)
    before = steps_of(service, page)
    add_eval(service, 300)
    assert 0 < steps_of(service, page) < before + 100


def test_the_disk_quota_reads_no_run_that_is_over(service):
    before = steps_of(service, lambda: service.practice.usage("ada"))
    add_eval(service, 300)
    assert 0 < steps_of(service, lambda: service.practice.usage("ada")) < before + 100


def test_a_review_of_more_runs_than_it_remembers_reads_only_the_rest_again(club, monkeypatch):
    season, read = new_season(club), []
    runs = [record_run(club, season, "ada") for _ in range(5)]
    parts = club.service
    reviewer = review.Reviewer(parts.database, parts.ledgers, parts.seasons, parts.boards)
    monkeypatch.setattr(review, "_REMEMBERED_RUNS", 3)
    reviewer.review(season)
    monkeypatch.setattr(club.service.ledgers, "entries", lambda run: read.append(run) or [])
    assert reviewer.review(season).runs == 5
    assert read == runs[3:]


def test_a_step_of_the_queue_reads_a_schedules_entries_once(service):
    entries = [{"entrant": f"entrant-{number}", "agent": None} for number in range(50)]
    when = {"starts_at": 0, "zone": "UTC", "concurrency": 2, "repeats": False}
    heat = ScheduleRow(id="heat", kind="heat", season="tiny", course="one", entries=entries, **when)
    with service.database.write() as session:
        session.add(heat)
    statements, listed, engine = [], {}, service.database.engine
    first = claim_due(service.database, listed).applications

    def note(connection, cursor, statement, *_):
        statements.append(statement)

    event.listen(engine, "before_cursor_execute", note)
    assert claim_due(service.database, listed).applications == first
    event.remove(engine, "before_cursor_execute", note)
    assert [each.entrant for each in first] == ["entrant-0", "entrant-1"]
    assert [each for each in statements if "schedule.entries" in each] == []
    with service.database.write() as session:
        session.get_one(ScheduleRow, "heat").state = "cancelled"
    assert (claim_due(service.database, listed).applications, listed) == ([], {})
