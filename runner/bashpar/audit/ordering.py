"""Makes several of an audit's checks at once, and reports them in their order."""

import asyncio
import itertools
import math
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from typing import TypeVar

from bashpar.audit.limits import Allowance

T = TypeVar("T")


async def in_order(
    jobs: Iterator[Callable[[], Awaitable[T]]], allowance: Allowance, *, at_once: int, ahead: int
) -> AsyncGenerator[T, None]:
    """While the first job is still running, at most `ahead` are begun or finished."""
    turns = asyncio.Semaphore(at_once)
    begun: deque[asyncio.Task[T]] = deque()

    async def work(job: Callable[[], Awaitable[T]]) -> T:
        async with turns:
            return await job()

    try:
        while True:
            more = itertools.islice(jobs, ahead - len(begun))
            begun.extend(asyncio.create_task(work(job)) for job in more)
            if not begun:
                return
            while not begun[0].done():
                left = allowance.seconds_left()
                await asyncio.wait([begun[0]], timeout=None if left == math.inf else left)
            yield begun.popleft().result()
    finally:
        for task in begun:
            task.cancel()
        await asyncio.gather(*begun, return_exceptions=True)
