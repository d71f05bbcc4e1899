"""Forwarding the connections that code in a run's container makes to a real game server."""

import asyncio
import contextlib

from bashpar.sandbox.relay import Accept
from bashpar.sandbox.streams import LINE_BYTES, Acceptor

MAX_FORWARDED = 16
"""To one address from one container. Each costs the manager a descriptor."""
_CONNECT_SECONDS = 10


def forwarding(host: str, port: int) -> Accept:
    """Join each connection to this one address, until either side stops sending."""
    places = asyncio.Semaphore(MAX_FORWARDED)

    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if places.locked():
            return
        async with places:
            async with asyncio.timeout(_CONNECT_SECONDS):
                far_reader, far_writer = await asyncio.open_connection(host, port)
            await asyncio.gather(_pour(reader, far_writer), _pour(far_reader, writer))

    return Acceptor(forward)


async def _pour(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while (chunk := await reader.read(LINE_BYTES)) and not writer.is_closing():
            writer.write(chunk)
            await writer.drain()
