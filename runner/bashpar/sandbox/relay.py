"""The manager's end of the connections that code in a sandbox makes to declared addresses."""

from __future__ import annotations

import asyncio
import contextlib
import socket
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

from bashpar.sandbox.frames import MAX_STREAMS, STREAM_CHUNK_BYTES
from bashpar.sandbox.link import Link

if TYPE_CHECKING:
    from bashpar.sandbox.frames import Head

Accept = Callable[[socket.socket], Awaitable[object]]
"""Takes over a connected socket, whose other end is the code in the sandbox."""


class _Stream:
    def __init__(self, link: Link, number: int) -> None:
        self._link, self._number = link, number
        # The wrapper sends one chunk for each credit, so only a broken one could fill this.
        self.inbox: asyncio.Queue[bytes] = asyncio.Queue(maxsize=2)
        self.credit = asyncio.Event()

    async def carry(self, accept: Accept) -> None:
        ours, theirs = socket.socketpair()
        theirs.setblocking(False)
        reader, writer = await asyncio.open_connection(sock=ours)
        inward = asyncio.create_task(self._inward(writer))
        try:
            with contextlib.suppress(OSError):
                await accept(theirs)
                while chunk := await reader.read(STREAM_CHUNK_BYTES):
                    self.credit.clear()
                    self._send("data", chunk)
                    await self.credit.wait()
        finally:
            inward.cancel()
            writer.close()
            self._send("close")

    async def _inward(self, writer: asyncio.StreamWriter) -> None:
        with contextlib.suppress(OSError, RuntimeError):
            while chunk := await self.inbox.get():
                writer.write(chunk)
                await writer.drain()
                self._send("credit")
            writer.write_eof()

    def _send(self, op: str, body: bytes = b"") -> None:
        self._link.send({"op": op, "stream": self._number}, body)


class Relay:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._acceptors: dict[int | str, Accept] = {}
        self._streams: dict[int, tuple[_Stream, asyncio.Task[None]]] = {}
        link.on_stream_message = self._handle

    async def listen(self, address: int | str, accept: Accept) -> None:
        self._acceptors[address] = accept
        await self._link.request({"op": "listen", "address": address})

    def close(self) -> None:
        for _, task in self._streams.values():
            task.cancel()

    def _handle(self, message: Head, body: bytes) -> None:
        number = message["stream"]
        if message["op"] == "open":
            self._open(number, self._acceptors.get(message["address"]))
        elif number in self._streams:
            stream, task = self._streams[number]
            if message["op"] == "credit":
                stream.credit.set()
            elif stream.inbox.full():
                task.cancel()
            else:
                stream.inbox.put_nowait(body)

    def _open(self, number: int, accept: Accept | None) -> None:
        if accept is None or number in self._streams or len(self._streams) >= MAX_STREAMS:
            self._link.send({"op": "close", "stream": number})
            return
        stream = _Stream(self._link, number)
        task = asyncio.create_task(stream.carry(accept))
        task.add_done_callback(lambda _: self._streams.pop(number))
        self._streams[number] = stream, task
