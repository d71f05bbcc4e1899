"""Reading a provider's reply as it passes: its events, its usage and how it ended."""

import re
from collections.abc import Callable, Iterator
from dataclasses import replace
from math import ceil

import msgspec

from bashpar.agents.gateway.prices import STANDARD_TIERS, Rates, Tariff
from bashpar.agents.gateway.wires.base import Json, Reading, Voice, Wire
from bashpar.rules.usage import Usage

BYTES_PER_TOKEN = 4
"""For estimates only."""
_BLANK_LINE = re.compile(rb"\n\r?\n")


class EventSplitter:
    """Cuts a stream of server-sent events, however it is chunked, into whole events."""

    def __init__(self) -> None:
        self.pending = bytearray()

    def feed(self, chunk: bytes) -> Iterator[bytes]:
        resume = max(len(self.pending) - 2, 0)
        self.pending += chunk
        while found := _BLANK_LINE.search(self.pending, resume):
            event = bytes(self.pending[: found.end()])
            del self.pending[: found.end()]
            resume = 0
            yield event


class Meter:
    """Follows one reply, in constant memory."""

    def __init__(self, wire: Wire, listener: Callable[[Voice, str], None] | None = None) -> None:
        self.end: str | None = None
        self._tier: object = None
        self._wire = wire
        self._listener = listener
        self._counts: Json = {}
        self._final = False
        self._said_bytes = 0

    def event(self, raw: bytes) -> Json:
        """Take one event of a stream. Return its data, which is empty unless it is an object."""
        data = b"\n".join(line[5:] for line in raw.splitlines() if line.startswith(b"data:"))
        event = _object(data)
        if event:
            self._take(self._wire.read_event(event))
        elif data.strip() == b"[DONE]":
            self.end = "done"
        return event

    def reply(self, raw: bytes) -> None:
        """Take a reply that wasn't streamed."""
        self._take(self._wire.read_reply(_object(raw)))
        self.end = self.end or "done"

    def usage(self, request_bytes: int) -> Usage:
        """Return the provider's counts, with estimates in place of those that never came."""
        counted = self._wire.count(self._counts)
        if self._final:
            return counted
        if counted.tokens == counted.output:
            counted = replace(counted, input=ceil(request_bytes / BYTES_PER_TOKEN))
        output = max(counted.output, ceil(self._said_bytes / BYTES_PER_TOKEN))
        return replace(counted, output=output, estimated=True)

    def bill(
        self, request_bytes: int, tariff: Tariff, tier: str | None
    ) -> tuple[Usage, Rates | None]:
        """Return the usage with its cost, and the rates that gave it. `tier` is that asked for."""
        usage = self.usage(request_bytes)
        # A provider may serve a faster tier's request at its standard speed and price.
        if self._tier and self._tier in STANDARD_TIERS:
            tier = None
        rates = tariff.rates(usage.tokens - usage.output, tier)
        cost = rates.cost_usd(usage, hour_writes=self.hour_writes) if rates else None
        return replace(usage, cost_usd=cost), rates

    @property
    def started(self) -> bool:
        """The model has reported or said something, so the provider will bill."""
        return bool(self._counts or self._said_bytes)

    @property
    def hour_writes(self) -> int:
        return self._wire.hour_writes(self._counts)

    def _take(self, reading: Reading) -> None:
        if isinstance(reading.usage, dict) and reading.usage:
            # Counts are cumulative, and a later report may leave out those that stand.
            self._counts |= {key: n for key, n in reading.usage.items() if n is not None}
            self._final = reading.final
        for voice, words in reading.said:
            if words:
                self._said_bytes += len(str(words).encode())
                if self._listener:
                    self._listener(voice, str(words))
        self.end = reading.end or self.end
        self._tier = reading.tier or self._tier


def _object(raw: bytes) -> Json:
    try:
        return msgspec.json.decode(raw, type=Json)
    except (ValueError, RecursionError):
        return {}
