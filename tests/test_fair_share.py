import asyncio
import random
from collections import Counter

import pytest

from bashpar.fair_share import FairShare, on_behalf_of


class Holders:
    """Each takes a turn, and keeps it until it is cancelled."""

    def __init__(self, share):
        self.share, self.tasks, self.began = share, {}, []

    async def add(self, name, **terms):
        async def hold():
            async with self.share.turn(**terms):
                self.began.append(name)
                await asyncio.Event().wait()

        with on_behalf_of(name[0]):
            self.tasks[name] = asyncio.create_task(hold())
        await asyncio.sleep(0)

    async def end(self, *names):
        for name in names:
            self.tasks[name].cancel()
            await asyncio.wait([self.tasks.pop(name)])


async def test_one_entrant_never_holds_every_slot():
    holders = Holders(FairShare(3, each=2))
    for name in ("a1", "a2", "a3", "a4", "b1"):
        await holders.add(name)
    assert holders.began == ["a1", "a2", "b1"]
    with on_behalf_of("a"):
        assert holders.share.waiting() == 2
    await holders.end(*holders.tasks)
    with pytest.raises(ValueError, match="never all"):
        FairShare(2, each=2)


async def test_entrants_take_turns_however_many_bids_each_has_made():
    holders = Holders(FairShare(2))
    for name in ("z1", "a1", "a2", "a3", "b1", "b2", "c1"):
        await holders.add(name)
    for _ in range(5):
        await holders.end(holders.began[-1])
    assert holders.began == ["z1", "a1", "b1", "c1", "a2", "b2", "a3"]
    await holders.end(*holders.tasks)


async def test_priority_comes_first_and_small_bids_cannot_starve_a_large_one():
    holders = Holders(FairShare(4))
    await holders.add("a1", size=99)
    await holders.add("b1")
    await holders.add("c1", size=2, priority=1)
    await holders.add("d1", priority=1)
    await holders.add("e1")
    await holders.end("b1", "e1", "a1")
    assert holders.began == ["a1", "b1", "e1", "c1", "d1"]
    await holders.end(*holders.tasks)


@pytest.mark.parametrize("seed", range(5))
async def test_limits_hold_and_nothing_leaks_whatever_is_cancelled(seed):
    dice, share, held = random.Random(seed), FairShare(5, each=3), Counter()

    async def work(entrant, size):
        with on_behalf_of(entrant):
            async with share.turn(size=size, priority=dice.randrange(2)):
                held[entrant] += size
                try:
                    assert held[entrant] <= 3
                    assert held.total() <= 5
                    for _ in range(dice.randrange(4)):
                        await asyncio.sleep(0)
                finally:
                    held[entrant] -= size

    tasks = [asyncio.create_task(work(dice.choice("abcd"), dice.randint(1, 3))) for _ in range(200)]
    for task in dice.sample(tasks, 100):
        await asyncio.sleep(0)
        task.cancel()
    await asyncio.wait(tasks)
    assert all(task.cancelled() or not task.exception() for task in tasks)
    holders = Holders(share)
    await holders.add("a1", size=3)
    await holders.add("b1", size=2)
    assert holders.began == ["a1", "b1"]
    await holders.end(*holders.tasks)
