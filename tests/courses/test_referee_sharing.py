"""One entrant's calls of a referee take nothing from another's, and leave nothing behind."""

import asyncio

import pytest

from bashpar.fair_share import FairShare, on_behalf_of
from bashpar.judging import referees as module
from bashpar.judging import warm
from bashpar.judging.code import Code
from bashpar.judging.referees import Referees, RoomError
from bashpar.judging.shares import Shares
from bashpar.sandbox.choose import choose_backend
from bashpar.sandbox.pool import Sandboxes
from bashpar.settings import Settings
from tests.support.backends import QUICKEST

WORKER = """
import json, os, sqlite3, tempfile, time

def answering(function):
    return lambda packed: json.dumps(function(json.loads(packed))).encode() + b"\\n"

@answering
def litter_and_spin(_):
    with open(tempfile.mkdtemp() + "/litter", "wb") as file:
        file.write(bytes(1 << 20))
    while True:
        pass

@answering
def leftovers(_):
    return [name for _, _, names in os.walk("/tmp") for name in names]

@answering
def wait(seconds):
    return time.sleep(seconds)

@answering
def select(expression):
    return sqlite3.connect(":memory:").execute(f"SELECT {expression}").fetchone()

@answering
def walk_a_set(_):
    return list({f"word {number}" for number in range(50)})
"""
CODE = Code({"bashpar/kit/worker.py": WORKER}, None)


@pytest.fixture(scope="module")
async def sandboxes():
    pool = Sandboxes(choose_backend(Settings(sandbox=QUICKEST), "referee-sharing"))
    yield pool
    await pool.close()


async def call(referees, function, argument=None, **options):
    return (await referees.call(CODE, function, argument, **options))[0]


async def test_a_call_that_is_killed_leaves_nothing(sandboxes, monkeypatch):
    referees = Referees(sandboxes)
    with monkeypatch.context() as patch:
        patch.setattr(module, "CPU_SECONDS", 0.1)
        with pytest.raises(RoomError, match="ran for more than"):
            await call(referees, "litter_and_spin")
    assert await call(referees, "leftovers") == []
    assert len(referees.warm_sandboxes.idle) == 1


async def test_time_spent_waiting_for_a_core_is_not_counted(sandboxes, monkeypatch):
    monkeypatch.setattr(module, "CPU_SECONDS", 0.2)
    assert await call(Referees(sandboxes), "wait", 0.4) is None


async def test_endless_calls_keep_no_other_entrant_waiting(sandboxes, monkeypatch):
    monkeypatch.setattr(module, "_SLICE_S", 0.02)
    referees = Referees(sandboxes, Shares(calls=FairShare(3, each=2), slices=FairShare(2)))
    with on_behalf_of("hostile"):
        endless = [asyncio.create_task(call(referees, "litter_and_spin")) for _ in range(9)]
    with on_behalf_of("honest"):
        assert await call(referees, "wait", 0.2) is None
        assert await call(referees, "leftovers") == []
    assert not any(each.done() for each in endless)

    for each in endless:
        each.cancel()
    await asyncio.wait(endless)
    with on_behalf_of("hostile"):
        after = await asyncio.gather(*(call(referees, "leftovers") for _ in range(9)))
    assert after == [[]] * 9


async def test_a_burst_leaves_one_sandbox_warm(sandboxes, monkeypatch):
    monkeypatch.setattr(warm, "_SURPLUS_S", 0)
    pool = Referees(sandboxes).warm_sandboxes
    async with pool.lend(CODE) as first, pool.lend(CODE) as second:
        destroyed = asyncio.Event()
        monkeypatch.setattr(second, "detach", destroyed.set)
    await destroyed.wait()
    second.link.close()
    assert list(pool.idle) == [first]


async def test_sqlite_and_sets_give_the_same_in_any_sandbox(sandboxes):
    unsteady = "random(), hex(randomblob(9)), CURRENT_TIMESTAMP, julianday('now', 'localtime')"
    found = [
        (await call(referees, "select", unsteady), await call(referees, "walk_a_set"))
        for referees in (Referees(sandboxes), Referees(sandboxes))
    ]
    assert found[0] == found[1]
    assert found[0][0][2:] == ["2000-01-01 00:00:00", 2451544.5]
    referees = Referees(sandboxes)
    assert await call(referees, "select", "date('2024-02-28', '+1 day')") == ["2024-02-29"]
    assert await call(referees, "select", "date() > '2020'", steady=False) == [1]


async def test_a_large_attempt_never_waits_for_a_container_that_waits_for_it():
    shares = Shares(containers=FairShare(2))

    async def prints_too_much():
        async with shares.headroom() as headroom, headroom.container():
            await headroom.enlarge()

    async with shares.headroom() as headroom:
        await headroom.enlarge()
        other = asyncio.create_task(prints_too_much())
        await asyncio.sleep(0)
        async with headroom.container():
            assert not other.done()
    await other
