"""What one entrant's model traffic may take of a manager, over all of their runs."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

MAX_REPLY_BYTES = 32 << 20
MAX_CONNECTIONS = 32
LOOP_SHARE = 0.1
"""Of the event loop's time, for parsing requests."""
_BURST_S = 0.05


class TrafficShare:
    """The memory for requests is bounded where they are read, as for every other route."""

    def __init__(self) -> None:
        self.connections = asyncio.Semaphore(MAX_CONNECTIONS)
        self._reply_bytes = 0
        self._parsing = asyncio.Lock()
        self._paid_at = 0.0

    def hold_reply(self, size: int) -> bool:
        """Take room for bytes of a reply, or tell that there is none."""
        fits = self._reply_bytes + size <= MAX_REPLY_BYTES
        self._reply_bytes += size * fits
        return fits

    def drop_reply(self, size: int) -> None:
        self._reply_bytes -= size

    @asynccontextmanager
    async def parsing(self) -> AsyncIterator[None]:
        """Time a block that holds the event loop, and make the next one wait in proportion."""
        async with self._parsing:
            if (wait_s := self._paid_at - time.monotonic() - _BURST_S / LOOP_SHARE) > 0:
                await asyncio.sleep(wait_s)
            began = time.thread_time()
            try:
                yield
            finally:
                owed_s = (time.thread_time() - began) / LOOP_SHARE
                self._paid_at = max(self._paid_at, time.monotonic()) + owed_s
