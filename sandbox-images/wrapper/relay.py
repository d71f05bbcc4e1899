"""Carries connections to declared local addresses over the link, to the manager.

Each side sends one chunk of a stream and then waits for credit, so neither buffers without bound.
An empty chunk ends that direction.
"""

from __future__ import annotations

import itertools
import os
import socket

from bashpar.sandbox.frames import MAX_STREAMS, STREAM_CHUNK_BYTES
from wrapper.loop import READ, Link, Loop, Outbox

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bashpar.sandbox.frames import Head


class Stream:
    def __init__(self, number: int, connection: socket.socket, loop: Loop, link: Link) -> None:
        self._number, self._connection, self._loop, self._link = number, connection, loop, link
        # The loop keeps one handler for each descriptor, so writing gets its own.
        self._write_fd = os.dup(connection.fileno())
        self._outbox = Outbox(loop, self._write_fd, lambda: self._send("credit"))
        self.resume()

    def resume(self) -> None:
        self._loop.watch(self._connection.fileno(), READ, self._read)

    def write(self, chunk: bytes) -> None:
        if chunk:
            self._outbox.write([chunk])
            return
        try:  # noqa: SIM105  (contextlib is slow to import)
            self._connection.shutdown(socket.SHUT_WR)
        except OSError:
            pass

    def close(self) -> None:
        self._loop.close(self._write_fd)
        self._loop.close(self._connection.detach())

    def _read(self) -> None:
        try:
            chunk = self._connection.recv(STREAM_CHUNK_BYTES)
        except ConnectionError:
            chunk = b""
        self._loop.forget(self._connection.fileno())
        self._send("data", chunk)

    def _send(self, op: str, body: bytes = b"") -> None:
        self._link.send({"op": op, "stream": self._number}, body)


class Relay:
    def __init__(self, loop: Loop, link: Link) -> None:
        self._loop, self._link = loop, link
        self._listeners: dict[int | str, socket.socket] = {}
        self._streams: dict[int, Stream] = {}
        self._numbers = itertools.count()

    def listen(self, address: int | str) -> None:
        """Listen on a loopback port or at a unix socket's path."""
        if address in self._listeners:
            return
        if isinstance(address, int):
            listener = socket.create_server(("127.0.0.1", address))
            listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        else:
            listener = socket.create_server(address, family=socket.AF_UNIX)
        listener.setblocking(False)
        self._listeners[address] = listener
        self._loop.watch(listener.fileno(), READ, lambda: self._accept(address))

    def handle(self, message: Head, body: bytes) -> None:
        if stream := self._streams.get(message["stream"]):
            if message["op"] == "data":
                stream.write(body)
            elif message["op"] == "credit":
                stream.resume()
            else:
                self._streams.pop(message["stream"]).close()

    def drop_streams(self) -> None:
        while self._streams:
            self._streams.popitem()[1].close()

    def _accept(self, address: int | str) -> None:
        try:
            connection, _ = self._listeners[address].accept()
        except OSError:
            return
        if len(self._streams) >= MAX_STREAMS:
            connection.close()
            return
        number = next(self._numbers)
        self._link.send({"op": "open", "stream": number, "address": address})
        self._streams[number] = Stream(number, connection, self._loop, self._link)
