import asyncio
from contextlib import aclosing, nullcontext
from functools import partial

import pytest

from bashpar.audit.both_ends import from_both_ends


async def results(jobs, spare_turn=nullcontext):
    return [each async for each in from_both_ends(jobs, spare_turn)]


async def test_the_back_is_done_while_the_front_is_slow_and_results_keep_their_order():
    done, second_is_done = [], asyncio.Event()

    async def job(number):
        if number == 0:
            await second_is_done.wait()
        elif number == 1:
            second_is_done.set()
        done.append(number)
        return number

    assert await results(partial(job, number) for number in range(5)) == [0, 1, 2, 3, 4]
    assert done == [4, 3, 2, 1, 0]


async def test_without_a_spare_turn_the_front_does_it_all():
    never = asyncio.Semaphore(0)
    jobs = [partial(asyncio.sleep, 0, number) for number in range(3)]
    assert await results(jobs, lambda: never) == [0, 1, 2]


async def test_an_error_at_the_back_is_raised_in_its_place():
    async def fail():
        raise OSError("the engine is away")

    jobs = [*(partial(asyncio.sleep, 0, number) for number in range(4)), fail]
    async with aclosing(from_both_ends(jobs, nullcontext)) as ordered:
        assert [await anext(ordered) for _ in range(4)] == [0, 1, 2, 3]
        with pytest.raises(OSError, match="away"):
            await anext(ordered)


async def test_closing_stops_the_job_at_the_back_and_returns_its_turn():
    started, stopped, turn = asyncio.Event(), asyncio.Event(), asyncio.Lock()

    async def endless():
        started.set()
        try:
            await asyncio.Future()
        finally:
            stopped.set()

    async with aclosing(from_both_ends([started.wait, endless], lambda: turn)) as ordered:
        await anext(ordered)
        assert turn.locked()
    assert stopped.is_set()
    assert not turn.locked()
