"""Works through a list of independent jobs from both ends at once."""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Callable, Coroutine, Iterable
from contextlib import AbstractAsyncContextManager
from typing import Any, TypeVar

T = TypeVar("T")

Job = Callable[[], Coroutine[Any, Any, T]]
SpareTurn = Callable[[], AbstractAsyncContextManager[object]]
"""Entered for each job that is done ahead of its place. It may keep that work waiting for good."""


async def from_both_ends(jobs: Iterable[Job[T]], spare_turn: SpareTurn) -> AsyncGenerator[T, None]:
    """Yield the results in order, or raise a job's error in its place.

    A job at the front starts when its result is asked for. Meanwhile those at the back are done
    one by one, so a slow job holds up neither end, and the two finish together.
    """
    waiting = deque(jobs)
    ahead: deque[asyncio.Task[T]] = deque()

    async def work_backwards() -> None:
        while True:
            async with spare_turn():
                if not waiting:
                    return
                ahead.appendleft(asyncio.create_task(waiting.pop()()))
                await ahead[0]

    backwards = asyncio.create_task(work_backwards())
    try:
        while waiting:
            yield await waiting.popleft()()
        for task in ahead:
            yield await task
    finally:
        backwards.cancel()
        await asyncio.gather(backwards, *ahead, return_exceptions=True)
