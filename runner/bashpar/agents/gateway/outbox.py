"""A reply on its way to the agent, so that reading from the provider never waits for the agent."""

import asyncio
from collections.abc import Mapping

from starlette.types import Send

from bashpar.agents.gateway.share import TrafficShare

_SLICE_BYTES = 64 * 1024
"""The server buffers a message whole, where nothing counts it."""


class Outbox:
    def __init__(self, send: Send, share: TrafficShare) -> None:
        self.started = False
        self.overflowed = False
        """The entrant left too much unread, so the rest of this reply was dropped."""
        self._send, self._share = send, share
        self._head: tuple[int, Mapping[str, str]] | None = None
        self._unsent = bytearray()
        self._sending: asyncio.Task[None] | None = None

    def start(self, status: int, headers: Mapping[str, str]) -> None:
        """The head goes out with the next `put` or `end`."""
        self.started = True
        self._head = status, headers

    def put(self, part: bytes) -> None:
        self.overflowed = self.overflowed or not self._share.hold_reply(len(part))
        if not self.overflowed:
            self._unsent += part
            if self._sending is None or self._sending.done():
                self._sending = asyncio.create_task(self._flush())

    async def end(self, last: bytes = b"") -> None:
        """Return once the agent has taken it all, or has hung up. `last` must be short."""
        if self._sending:
            await self._sending
        await self._flush()
        await self._send({"type": "http.response.body", "body": last})

    def discard(self) -> None:
        if self._sending:
            self._sending.cancel()
        self._share.drop_reply(len(self._unsent))
        self._unsent.clear()

    async def _flush(self) -> None:
        if self._head:
            (status, headers), self._head = self._head, None
            raw = [(name.encode(), value.encode()) for name, value in headers.items()]
            await self._send({"type": "http.response.start", "status": status, "headers": raw})
        while part := bytes(self._unsent[:_SLICE_BYTES]):
            del self._unsent[: len(part)]
            self._share.drop_reply(len(part))
            await self._send({"type": "http.response.body", "body": part, "more_body": True})
