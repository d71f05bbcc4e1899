"""Passing one request to the provider and its reply back, all but the reply's end."""

import asyncio
import logging
from contextlib import suppress
from operator import attrgetter

import httpx2
import msgspec

from bashpar.agents.gateway.health import Health
from bashpar.agents.gateway.meter import Bill, Estimate, EventSplitter, Meter
from bashpar.agents.gateway.outbox import Outbox
from bashpar.agents.gateway.request import ModelRequest, Pieces, piecewise
from bashpar.agents.gateway.share import MAX_REPLY_BYTES, TrafficShare
from bashpar.agents.gateway.transcript import ReplyWriter
from bashpar.agents.gateway.wires.base import Json

LINGER_S = 0.25
JSON_HEAD = {"content-type": "application/json"}
_REPLY_HEADERS = ("content-type", "retry-after", "retry-after-ms", "x-should-retry")
_UNREAD = f"your open and unread replies passed {MAX_REPLY_BYTES >> 20} MB"
_log = logging.getLogger(__name__)


def error_body(code: str, message: str) -> bytes:
    """Word an error so that clients of all three formats can read it."""
    error = {"type": code, "code": code, "message": f"bashpar gateway: {message}"}
    return msgspec.json.encode(error | {"type": "error", "error": error})


class Relay:
    """The reply's end is kept back until `finish`, so that the ledger can have it first."""

    def __init__(self, request: ModelRequest, outbox: Outbox, share: TrafficShare) -> None:
        self.streamed = False
        """The agent has part of the reply, so the request can't be tried again."""
        self._request, self._outbox, self._share = request, outbox, share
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

    @property
    def answered(self) -> bool:
        return self._meter.end == "done"

    @property
    def outcome(self) -> Json:
        return {"status": self._status, "streamed": self.streamed, "failed": self.failed}

    async def pump(self, body: Pieces, writer: ReplyWriter) -> None:
        """Read the reply to its end, whatever the agent does: only the end has the counts."""
        upstream = self._request.upstream
        sent, timeout_s = piecewise(attrgetter("encoded"), body), upstream.provider.timeout_s
        try:
            async with upstream.post(sent, self._request.headers, timeout_s=timeout_s) as response:
                self._status = response.status_code
                self._maybe_billed = response.is_success
                self._headers = {k: v for k, v in response.headers.items() if k in _REPLY_HEADERS}
                is_stream = self._headers.get("content-type", "").startswith("text/event-stream")
                if response.is_success and is_stream:
                    await self._pump_stream(response, writer)
                else:
                    await self._read_whole(response, writer)
        except httpx2.RequestError as error:
            self._broken = f"the provider failed ({type(error).__name__})"
            if self._status is None:
                self._maybe_billed = isinstance(error, httpx2.ReadTimeout)

    def bill(self, output_tokens: int, health: Health, interrupted: bool) -> Bill:
        """A gap in the counts that the agent may have caused is filled at the most it can hold."""
        meter, request = self._meter, self._request
        if not self._maybe_billed or (meter.end == "error" and not meter.started):
            return Bill()
        starved = health == "recovered" and not meter.started
        if self.answered:
            estimate = Estimate(request.most_input, 0, 1)
        elif interrupted or starved or health == "down" or meter.overloaded:
            estimate = Estimate.likely(request.size)
        else:
            estimate = Estimate(request.most_input, output_tokens, 0)
        return meter.bill(estimate, request.upstream.tariff, request.tier)

    async def finish(self) -> None:
        outbox = self._outbox
        if not self.streamed and self._end and self._status:
            outbox.start(self._status, self._headers)
        outbox.put(self._end)
        whole, self._end = bool(self._end) and not outbox.overflowed, b""
        if whole:
            return await outbox.end()
        error = error_body(
            "api_error", f"{_UNREAD if outbox.overflowed else self._broken}; try again"
        )
        if self.streamed:
            return await outbox.end(b"event: error\ndata: " + error + b"\n\n")
        outbox.start(502, JSON_HEAD)
        return await outbox.end(error)

    async def _pump_stream(self, response: httpx2.Response, writer: ReplyWriter) -> None:
        self._outbox.start(response.status_code, self._headers)
        self._outbox.put(b"")
        self.streamed = True
        self._broken = "the stream was cut short"
        wire, splitter = self._request.upstream.wire, EventSplitter()
        chunks = response.aiter_bytes()
        async for chunk in chunks:
            for raw in splitter.feed(chunk):
                event = self._meter.event(raw)
                if self._meter.end:
                    self._end = raw
                    break
                if self._request.wants_usage or not wire.only_usage(event):
                    self._outbox.put(raw)
            await writer.add(chunk)
            # The agent gets these events now, even if more of the reply is already waiting.
            await asyncio.sleep(0)
            if self._end or len(splitter.pending) > MAX_REPLY_BYTES:
                break
        # Reading past the last event leaves the connection fit to be used again.
        with suppress(TimeoutError):
            async with asyncio.timeout(LINGER_S):
                async for _ in chunks:
                    pass

    async def _read_whole(self, response: httpx2.Response, writer: ReplyWriter) -> None:
        held = bytearray()
        try:
            async for chunk in response.aiter_bytes():
                if not self._share.hold_reply(len(chunk)):
                    self._broken = _UNREAD
                    return
                held += chunk
        finally:
            self._share.drop_reply(len(held))
        reply = bytes(held)
        if response.is_success:
            self._meter.reply(reply)
            self._status = self._meter.status
        if self._status != 200:
            reply = self._without_key(reply)
        self._end = reply or error_body("api_error", f"the provider answered {self._status}")
        await writer.add(reply)

    def _without_key(self, error: bytes) -> bytes:
        upstream = self._request.upstream
        _log.warning("the provider %s answered %s", upstream.name, self._status)
        if self._status == 401:
            # These errors quote part of the key.
            return error_body("authentication_error", "the provider refused our key; tell an admin")
        return error.replace(upstream.key.encode(), b"[key]") if upstream.key else error
