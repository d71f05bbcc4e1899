"""Serving the connections that code in a run's container makes."""

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable

from bashpar.sandbox.relay import Accept

Serve = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

LINE_BYTES = 64 << 10
_CONNECT_SECONDS = 10


def accepting(serve: Serve) -> Accept:
    """Serve each connection in a task of its own, which ends when the container's side does."""

    async def serve_and_close(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError):
            await serve(reader, writer)

    async def accept(connection: socket.socket) -> None:
        protocol = asyncio.StreamReaderProtocol(asyncio.StreamReader(LINE_BYTES), serve_and_close)
        await asyncio.get_running_loop().connect_accepted_socket(lambda: protocol, connection)

    return accept


def forwarding(host: str, port: int) -> Accept:
    """Join each connection to this one address, until either side stops sending."""

    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        async with asyncio.timeout(_CONNECT_SECONDS):
            far_reader, far_writer = await asyncio.open_connection(host, port)
        await asyncio.gather(_pour(reader, far_writer), _pour(far_reader, writer))

    return accepting(forward)


async def _pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while (chunk := await reader.read(LINE_BYTES)) and not writer.is_closing():
            writer.write(chunk)
            await writer.drain()
