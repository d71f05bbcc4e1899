"""The manager's end of the connections that code in a sandbox makes to declared addresses.

Each is a transport straight onto the link, so it costs the manager no descriptor.
"""

from __future__ import annotations

import asyncio
import contextvars
from collections import deque
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from bashpar.sandbox.frames import MAX_STREAMS, STREAM_CHUNK_BYTES
from bashpar.sandbox.link import Link

if TYPE_CHECKING:
    from bashpar.sandbox.frames import Head

Accept = Callable[[], asyncio.Protocol]
"""Makes the protocol for one connection, whose other end is the code in the sandbox."""

UNREAD_S = 600.0
"""It is long because the reader may be frozen while its run is paused."""


class _Stream(asyncio.Transport):
    """Each side sends one chunk and then waits for credit. An empty chunk ends that direction."""

    def __init__(
        self,
        protocol: asyncio.Protocol,
        context: contextvars.Context,
        send: Callable[[str, bytes], None],
        forget: Callable[[], object],
    ) -> None:
        super().__init__()
        self._protocol, self._context, self._send, self._forget = protocol, context, send, forget
        self._loop = asyncio.get_running_loop()
        self._unsent: deque[memoryview] = deque()
        self._unsent_bytes = 0
        self._has_credit = self._reading = True
        self._owes_credit = self._eof_due = self._closing = self._closed = False
        self._unread: asyncio.TimerHandle | None = None
        """Set while the protocol has been told to pause its writing."""
        self._soon(protocol.connection_made, self)

    def chunk_received(self, chunk: bytes) -> None:
        if self._owes_credit:
            # Only a broken wrapper sends without credit.
            self.abort()
        else:
            self._owes_credit = True
            self._soon(self._deliver, chunk)

    def credit_received(self) -> None:
        self._has_credit = True
        self._flush()

    def write(self, data: bytes | bytearray | memoryview) -> None:
        if self._closing or not data:
            return
        if not self._unsent:
            # Sending is put off, so that a reply's head and body travel in one chunk.
            self._soon(self._flush)
        self._unsent.append(memoryview(bytes(data)))
        self._unsent_bytes += len(data)
        if self._unsent_bytes > STREAM_CHUNK_BYTES and not self._unread:
            self._unread = self._loop.call_later(UNREAD_S, self.abort)
            self._protocol.pause_writing()

    def write_eof(self) -> None:
        self._eof_due = True
        self._soon(self._flush)

    def pause_reading(self) -> None:
        self._reading = False

    def resume_reading(self) -> None:
        if not self._reading:
            self._reading = True
            self._soon(self._give_credit)

    def is_closing(self) -> bool:
        return self._closing

    def close(self) -> None:
        self._closing = True
        self._soon(self._flush)

    def abort(self) -> None:
        if self._closed:
            return
        self._closing = self._closed = True
        self._unsent.clear()
        if self._unread:
            self._unread.cancel()
        self._send("close", b"")
        self._forget()
        self._soon(self._protocol.connection_lost, None)

    def _deliver(self, chunk: bytes) -> None:
        if self._closing:
            return
        if chunk:
            self._protocol.data_received(chunk)
            self._give_credit()
        elif not self._protocol.eof_received():
            self.close()

    def _give_credit(self) -> None:
        if self._owes_credit and self._reading and not self._closing:
            self._owes_credit = False
            self._send("credit", b"")

    def _flush(self) -> None:
        if self._closed or not self._has_credit:
            return
        if self._unsent:
            self._has_credit = False
            self._send("data", self._next_chunk())
            self._note_progress()
        elif self._closing:
            self.abort()
        elif self._eof_due:
            self._eof_due = False
            self._send("data", b"")

    def _next_chunk(self) -> bytes:
        chunk = bytearray()
        while self._unsent and (room := STREAM_CHUNK_BYTES - len(chunk)):
            piece = self._unsent.popleft()
            chunk += piece[:room]
            if len(piece) > room:
                self._unsent.appendleft(piece[room:])
        self._unsent_bytes -= len(chunk)
        return bytes(chunk)

    def _note_progress(self) -> None:
        if not self._unread:
            return
        self._unread.cancel()
        if self._unsent:
            self._unread = self._loop.call_later(UNREAD_S, self.abort)
        else:
            self._unread = None
            self._protocol.resume_writing()

    def _soon(self, callback: Callable[..., object], *args: Any) -> None:
        """A protocol's error must not reach the link, which would blame the sandbox."""
        self._loop.call_soon(callback, *args, context=self._context)


class Relay:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._acceptors: dict[int | str, tuple[Accept, contextvars.Context]] = {}
        self._streams: dict[int, _Stream] = {}
        link.on_stream_message = self._handle

    async def listen(self, address: int | str, accept: Accept) -> None:
        """Connections are served in the caller's context, and so on behalf of its entrant."""
        self._acceptors[address] = accept, contextvars.copy_context()
        await self._link.request({"op": "listen", "address": address})

    def close(self) -> None:
        for stream in list(self._streams.values()):
            stream.abort()

    def _handle(self, message: Head, body: bytes) -> None:
        number = message["stream"]
        if message["op"] == "open":
            self._open(number, message["address"])
        elif stream := self._streams.get(number):
            if message["op"] == "credit":
                stream.credit_received()
            else:
                stream.chunk_received(body)

    def _open(self, number: int, address: int | str) -> None:
        def send(op: str, body: bytes) -> None:
            self._link.send({"op": op, "stream": number}, body)

        streams = self._streams
        if address not in self._acceptors or number in streams or len(streams) >= MAX_STREAMS:
            send("close", b"")
            return
        accept, context = self._acceptors[address]
        streams[number] = _Stream(accept(), context.copy(), send, lambda: streams.pop(number))
