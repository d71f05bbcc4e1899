"""Passing one request to the provider and its reply back, all but the reply's end."""

import asyncio
import logging
from contextlib import suppress

import httpx2
import msgspec
from starlette.types import Send

from bashpar.agents.gateway.meter import EventSplitter, Meter
from bashpar.agents.gateway.prices import Rates
from bashpar.agents.gateway.request import ModelRequest
from bashpar.agents.gateway.transcript import ReplyWriter
from bashpar.agents.gateway.wires.base import Json
from bashpar.rules.usage import Usage

MAX_HELD_BYTES = 32 * 1024 * 1024
"""Of one event, or of a reply that isn't streamed."""
LINGER_S = 0.25
_REPLY_HEADERS = ("content-type", "retry-after", "retry-after-ms", "x-should-retry")
_log = logging.getLogger(__name__)


def error_body(code: str, message: str) -> bytes:
    """Word an error so that clients of all three formats can read it."""
    error = {"type": code, "code": code, "message": f"bashpar gateway: {message}"}
    return msgspec.json.encode(error | {"type": "error", "error": error})


async def send_head(send: Send, status: int, headers: dict[str, str]) -> None:
    raw = [(name.encode(), value.encode()) for name, value in headers.items()]
    await send({"type": "http.response.start", "status": status, "headers": raw})


class Relay:
    """The reply's end is kept back until `finish`, so that the ledger can have it first."""

    def __init__(self, request: ModelRequest, send: Send, writer: ReplyWriter) -> None:
        self.streamed = False
        """The agent has part of the reply, so the request can't be tried again."""
        self.cut = True
        """The gateway broke the exchange off."""
        self._request = request
        self._send = send
        self._writer = writer
        self._meter = Meter(request.upstream.wire)
        self._status: int | None = None
        self._headers: dict[str, str] = {}
        self._end = b""
        self._broken = "the exchange was broken off"
        self._maybe_billed = True

    @property
    def failed(self) -> bool:
        """The reply is missing, incomplete or an error on the provider's side."""
        return not self._end or self._meter.end == "error" or (self._status or 0) >= 500

    async def pump(self, body: Json) -> None:
        """Read the reply to its end, even if the agent hangs up: only the end has the counts."""
        upstream = self._request.upstream
        timeout_s = upstream.provider.timeout_s
        try:
            async with upstream.post(body, self._request.headers, timeout_s=timeout_s) as response:
                self._status = response.status_code
                self._maybe_billed = response.is_success
                self._headers = {k: v for k, v in response.headers.items() if k in _REPLY_HEADERS}
                is_stream = self._headers.get("content-type", "").startswith("text/event-stream")
                if response.is_success and is_stream:
                    await self._pump_stream(response)
                else:
                    await self._read_whole(response)
        except httpx2.RequestError as error:
            self._broken = f"the provider failed ({type(error).__name__})"
            if self._status is None:
                self._maybe_billed = isinstance(error, httpx2.ReadTimeout)
        self.cut = False

    def bill(self) -> tuple[Usage, Rates | None]:
        """Return the usage with its cost, and the rates that gave the cost."""
        meter, request = self._meter, self._request
        if not self._maybe_billed or (meter.end == "error" and not meter.started):
            return Usage(), None
        return meter.bill(request.size, request.upstream.tariff, request.tier)

    async def record(self, usage: Usage, rates: Rates | None) -> None:
        outcome = {"status": self._status, "streamed": self.streamed, "failed": self.failed}
        await self._writer.close(outcome, usage, rates)

    async def finish(self) -> None:
        error = error_body("api_error", f"{self._broken}; try again")
        if self.streamed:
            end = self._end or b"event: error\ndata: " + error + b"\n\n"
        elif self._end and self._status:
            end = self._end
            await send_head(self._send, self._status, self._headers)
        else:
            end = error
            await send_head(self._send, 502, {"content-type": "application/json"})
        await self._send({"type": "http.response.body", "body": end})

    async def _pump_stream(self, response: httpx2.Response) -> None:
        await send_head(self._send, response.status_code, self._headers)
        self.streamed = True
        self._broken = "the stream was cut short"
        wire, splitter = self._request.upstream.wire, EventSplitter()
        chunks = response.aiter_bytes()
        async for chunk in chunks:
            passing = []
            for raw in splitter.feed(chunk):
                event = self._meter.event(raw)
                if self._meter.end:
                    self._end = raw
                    break
                if not wire.unasked(self._request.body, event):
                    passing.append(raw)
            await self._writer.add(chunk)
            if passing:
                part = b"".join(passing)
                await self._send({"type": "http.response.body", "body": part, "more_body": True})
            if self._end or len(splitter.pending) > MAX_HELD_BYTES:
                break
        # Reading past the last event leaves the connection fit to be used again.
        with suppress(TimeoutError):
            async with asyncio.timeout(LINGER_S):
                async for _ in chunks:
                    pass

    async def _read_whole(self, response: httpx2.Response) -> None:
        held = bytearray()
        async for chunk in response.aiter_bytes():
            held += chunk
            if len(held) > MAX_HELD_BYTES:
                self._broken = "the provider's reply is too large"
                return
        reply = bytes(held)
        if response.is_success:
            self._meter.reply(reply)
        else:
            reply = self._without_key(reply)
        await self._writer.add(reply)
        self._end = reply or error_body("api_error", f"the provider answered {self._status}")

    def _without_key(self, error: bytes) -> bytes:
        upstream = self._request.upstream
        _log.warning("the provider %s answered %s", upstream.name, self._status)
        if self._status == 401:
            # These errors quote part of the key.
            return error_body("authentication_error", "the provider refused our key; tell an admin")
        return error.replace(upstream.key.encode(), b"[key]") if upstream.key else error
