"""Long work whose caller follows its progress."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any, TypeVar

R = TypeVar("R")
Report = Callable[[str], None]


async def following(work: Callable[[Report], Coroutine[Any, Any, R]]) -> AsyncIterator[str | R]:
    """Yield what the work reports as it goes, and then its result. Hanging up stops the work."""
    reports: asyncio.Queue[str | None] = asyncio.Queue()
    task = asyncio.create_task(work(reports.put_nowait))
    task.add_done_callback(lambda _: reports.put_nowait(None))
    try:
        while (text := await reports.get()) is not None:
            yield text
        yield await task
    finally:
        task.cancel()
