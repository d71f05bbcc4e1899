"""What one entrant's model traffic may take of a manager, over all of their runs."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.requests import Request

from bashpar.agents.gateway.budget import Budget
from bashpar.bodies import read_body

MAX_REQUEST_BYTES = 32 << 20
OPEN_REQUEST_BYTES = 40 << 20
MAX_REPLY_BYTES = 32 << 20
MAX_CONNECTIONS = 32
LOOP_SHARE = 0.1
"""Of the event loop's time, for parsing requests."""
_BURST_S = 0.05


class Share:
    def __init__(self) -> None:
        self.connections = asyncio.Semaphore(MAX_CONNECTIONS)
        self._reply_bytes = 0
        self._requests = Budget("the memory for requests", OPEN_REQUEST_BYTES)
        self._parsing = asyncio.Lock()
        self._paid_at = 0.0

    async def read(self, http: Request) -> bytes:
        """Read a request once there is room for it. Give the room back with `drop_request`."""
        declared = http.headers.get("content-length")
        # A chunked body could be of any size, whatever else it declares.
        known = declared and "transfer-encoding" not in http.headers
        most = int(declared or 0) if known else MAX_REQUEST_BYTES
        most = most if most <= MAX_REQUEST_BYTES else 0
        await self._requests.reserve(most, most)
        try:
            raw = await read_body(http.receive, declared, MAX_REQUEST_BYTES)
        finally:
            self._requests.settle(most, 0)
        await self._requests.reserve(len(raw), len(raw))
        return raw

    def drop_request(self, size: int) -> None:
        self._requests.settle(size, 0)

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
