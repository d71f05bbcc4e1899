"""Serving the connections that code in a container makes."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

LINE_BYTES = 64 << 10


class Acceptor:
    """Pass it to `Sandbox.listen`. Each connection is served in a task of its own."""

    def __init__(self, serve: Serve) -> None:
        self._serve = serve
        self._serving: set[asyncio.Task[None]] = set()

    def __call__(self) -> asyncio.Protocol:
        return asyncio.StreamReaderProtocol(asyncio.StreamReader(LINE_BYTES), self._connected)

    def hang_up(self) -> None:
        for task in self._serving:
            task.cancel()

    def _connected(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async def serve_and_close() -> None:
            with contextlib.closing(writer), contextlib.suppress(OSError):
                await self._serve(reader, writer)

        self._serving.add(task := asyncio.create_task(serve_and_close()))
        task.add_done_callback(self._serving.discard)
