"""Long work whose caller follows its progress."""

import asyncio
from collections.abc import AsyncIterator, Callable, Coroutine
from typing import Any

import msgspec

Report = Callable[[str], None]


async def following(
    work: Callable[[Report], Coroutine[Any, Any, object]], progress: Callable[[str], object]
) -> AsyncIterator[bytes]:
    """Yield JSON Lines: what the work reports as it goes, and its result. Hanging up stops it."""
    reports: asyncio.Queue[str | None] = asyncio.Queue()
    task = asyncio.create_task(work(reports.put_nowait))
    task.add_done_callback(lambda _: reports.put_nowait(None))
    try:
        while (text := await reports.get()) is not None:
            yield msgspec.json.encode(progress(text)) + b"\n"
        yield msgspec.json.encode(await task) + b"\n"
    finally:
        task.cancel()
