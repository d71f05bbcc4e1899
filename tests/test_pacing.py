"""Heavy work is spaced out while another entrant plays, and never for an entrant who is alone."""

from types import SimpleNamespace

import pytest

from bashpar import pacing
from bashpar.serving import shares
from bashpar.serving.shares import Loans, Shares

MB = 1 << 20


@pytest.fixture
def clock(monkeypatch):
    """Ada is seen whenever someone sleeps, for as long as `ada` is set."""
    clock = SimpleNamespace(now=100.0, cpu=0.0, ada=None)

    async def sleep(seconds):
        clock.now += seconds
        if clock.ada:
            with Loans(clock.ada):
                pass

    times = SimpleNamespace(monotonic=lambda: clock.now, process_time=lambda: clock.cpu)
    monkeypatch.setattr(pacing, "time", times)
    monkeypatch.setattr(shares, "time", times)
    monkeypatch.setattr(pacing, "asyncio", SimpleNamespace(sleep=sleep))
    return clock


async def waited_for_uploads(clock, share, *, count, size=10 * MB, cpu_s=0.25):
    began = clock.now
    for _ in range(count):
        with Loans(share) as loans:
            await loans.take(share.bodies, size)
            clock.cpu += cpu_s
    return clock.now - began


def beside_ada(clock):
    everyone = Shares(10)
    clock.ada = everyone.of("ada")
    with Loans(clock.ada):
        return everyone


async def test_an_entrant_who_is_alone_never_waits(clock):
    assert await waited_for_uploads(clock, Shares(10).of("eve"), count=100) == 0


async def test_beside_another_a_burst_is_free_and_the_rest_is_paced(clock):
    eve = beside_ada(clock).of("eve")
    assert await waited_for_uploads(clock, eve, count=4) == 0
    assert 0.14 < 25 / await waited_for_uploads(clock, eve, count=100) < 0.16
    assert await waited_for_uploads(clock, clock.ada, count=4) == 0


async def test_the_wait_ends_when_the_others_have_left(clock):
    eve = beside_ada(clock).of("eve")
    await waited_for_uploads(clock, eve, count=20)
    clock.ada = None
    assert await waited_for_uploads(clock, eve, count=100) <= pacing.PLAYING_S


async def test_a_small_body_held_while_others_work_costs_only_what_its_size_can(clock):
    eve = beside_ada(clock).of("eve")
    assert await waited_for_uploads(clock, eve, count=100, size=200_000, cpu_s=30) == 0


async def test_a_holdout_can_not_signal_to_its_owner_by_their_pace(clock):
    everyone = beside_ada(clock)
    await waited_for_uploads(clock, everyone.of("eve", holdout=True), count=20)
    assert await waited_for_uploads(clock, everyone.of("eve"), count=4) == 0


def test_whoever_was_seen_last_still_knows_of_the_one_before(clock):
    presence = pacing.Presence()
    presence.saw("ada")
    clock.now += 1
    for _ in range(3):
        presence.saw("eve")
    assert [presence.alone_in_s(name) for name in ("eve", "ada", "bob")] == [2, 3, 3]
