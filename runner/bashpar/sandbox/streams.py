"""Serving the connections that code in a run's container makes."""

import asyncio
import contextlib
from collections.abc import Awaitable, Callable

from bashpar.sandbox.relay import Accept

Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

LINE_BYTES = 64 << 10


def accepting(serve: Serve) -> Accept:
    """Serve each connection in a task of its own, which ends when the container's side does."""

    async def serve_and_close(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError):
            await serve(reader, writer)

    return lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader(LINE_BYTES), serve_and_close)
