"""A pod's stdin, stdout and stderr, over the websocket of the Kubernetes API."""

import asyncio
import contextlib

import aiohttp

from bashpar.sandbox.backend import Receiver

_STDIN, _STDOUT = b"\0", b"\1"


class AttachStream:
    """Each message of the websocket starts with the number of its channel."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse, receiver: Receiver) -> None:
        self._socket, self._receiver = socket, receiver
        self._outbox: asyncio.Queue[bytes | None] = asyncio.Queue()
        self._tasks = asyncio.create_task(self._read()), asyncio.create_task(self._write())

    def write(self, data: bytes | memoryview) -> None:
        self._outbox.put_nowait(_STDIN + data)

    def close(self) -> None:
        self._outbox.put_nowait(None)

    async def _write(self) -> None:
        with contextlib.suppress(aiohttp.ClientError, OSError):
            while message := await self._outbox.get():
                await self._socket.send_bytes(message)
        await self._socket.close()

    async def _read(self) -> None:
        async for message in self._socket:
            if message.type is aiohttp.WSMsgType.BINARY:
                data = memoryview(message.data)
                if data[:1] == _STDOUT:
                    self._receiver.data_received(data[1:])
                else:
                    self._receiver.stderr_received(data[1:])
        self.close()
        self._receiver.connection_lost()
