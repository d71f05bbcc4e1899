"""The store, on both databases."""

import asyncio
import stat
import threading

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event
from sqlmodel import SQLModel

from bashpar.errors import InvalidError, UnavailableError
from bashpar.rules.ledger import GENESIS, Entry, Header, seal, verify_chain
from bashpar.store.blobs import open_blobs
from bashpar.store.database import SQLITE_FILE, Database
from bashpar.store.ledger_reader import LedgerReader
from bashpar.store.ledger_writer import FencedError, LedgerWriter
from bashpar.store.tables import agents, audit, core, league, search, site, worlds  # noqa: F401


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgres" else None
    opened = Database(tmp_path, url)
    yield opened
    opened.close()


@pytest.fixture
async def writer(database):
    opened = LedgerWriter(database)
    yield opened
    opened.close()


@pytest.fixture
def reader(database, tmp_path):
    return LedgerReader(database, open_blobs(tmp_path, None))


def chain(run, length):
    entries, head = [], GENESIS
    for seq in range(length):
        payload, digest = seal({"text": "\0é"})
        kind = "verdict" if seq % 100 == 0 else "note"
        entries.append(Entry.of(Header(run, seq, head, 0, 0, kind, {}, digest), payload))
        head = entries[-1].hash
    return entries


def test_the_migrations_make_the_tables_that_the_code_expects(database):
    with database.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), SQLModel.metadata) == []


async def test_concurrent_runs_read_back_whole_and_in_order(writer, reader):
    chains = {run: chain(run, 450) for run in "abc"}
    interleaved = [entry for entries in zip(*chains.values(), strict=True) for entry in entries]
    await asyncio.gather(*(writer.append(entry, None) for entry in interleaved))
    for run, entries in chains.items():
        assert list(verify_chain(entry.line() for entry in reader.entries(run))) == entries
    assert [entry.header.seq for entry in reader.milestones("b", 1)] == [100, 200, 300, 400]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
async def test_finding_the_milestones_passes_over_no_other_entry(database, writer, reader):
    entries, steps = chain("a", 2000), []
    await asyncio.gather(*(writer.append(entry, None) for entry in entries))

    @event.listens_for(database.engine, "checkout")
    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 1)

    assert list(reader.milestones("a")) == entries[::100]
    assert 0 < len(steps) < len(entries)


async def test_a_second_writer_of_a_run_is_fenced_and_changes_nothing(writer, reader):
    first, rival, other = chain("a", 2), chain("a", 3), chain("b", 1)
    await asyncio.gather(*(writer.append(entry, None) for entry in first))
    appended = [writer.append(entry, None) for entry in [*rival[1:], *other]]
    outcomes = await asyncio.gather(*appended, return_exceptions=True)
    assert [type(outcome) for outcome in outcomes] == [FencedError, FencedError, type(None)]
    assert (list(reader.entries("a")), list(reader.entries("b"))) == (first, other)


async def test_a_commit_whose_answer_was_lost_may_be_repeated(writer, reader):
    (entry,) = chain("a", 1)
    await writer.append(entry, "key")
    await writer.append(entry, "key")
    assert reader.keyed("a", "key") == [entry]


@pytest.mark.parametrize("database", ["sqlite"], indirect=True)
async def test_an_entry_waits_for_another_transaction(database, writer, reader):
    held, let_go, entries = threading.Event(), threading.Event(), chain("a", 1)

    def hold_the_lock():
        with database.write():
            held.set()
            let_go.wait()

    holding = asyncio.create_task(asyncio.to_thread(hold_the_lock))
    await asyncio.to_thread(held.wait)
    appended = writer.append(entries[0], None)
    _, waiting = await asyncio.wait([appended], timeout=0.1)
    early = list(reader.entries("a"))
    let_go.set()
    await asyncio.gather(holding, appended)
    assert (waiting, early) == ({appended}, [])
    assert list(reader.entries("a")) == entries


def test_an_installation_keeps_its_key_where_only_its_owner_reads(tmp_path):
    first = Database(tmp_path / "home")
    modes = {stat.S_IMODE(path.stat().st_mode) for path in tmp_path.glob(f"home/{SQLITE_FILE}*")}
    assert modes == {0o600}
    assert Database(tmp_path / "home").installation == first.installation


def test_a_wrong_database_url_is_named(tmp_path):
    with pytest.raises(InvalidError, match="postgresql://"):
        Database(tmp_path, "mysql://host/name")


def test_a_damaged_blob_is_never_returned(tmp_path):
    blobs = open_blobs(tmp_path, None)
    digest = blobs.put(b"content")
    assert blobs.get(digest) == b"content"
    next(tmp_path.rglob(digest)).write_bytes(b"changed")
    with pytest.raises(UnavailableError, match="damaged"):
        blobs.get(digest)
