"""Reading a provider's reply as it passes: its events, its usage and how it ended."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from math import ceil
from typing import Self

import msgspec

from bashpar.agents.gateway.prices import STANDARD_TIERS, Rates, Tariff
from bashpar.agents.gateway.wires.base import Json, Reading, Voice, Wire, dig
from bashpar.rules.usage import Usage

BYTES_PER_TOKEN = 4
_BLANK_LINE = re.compile(rb"\n\r?\n")
_REFUSALS = {
    "invalid": 400,
    "context_length": 400,
    "authentication": 401,
    "billing": 402,
    "permission": 403,
    "quota": 429,
    "rate_limit": 429,
}


@dataclass(frozen=True)
class Estimate:
    """What stands in for the counts that a provider didn't give."""

    input: int
    least_output: int
    output_per_byte: float
    """For each byte that the model was seen to write."""

    @classmethod
    def likely(cls, request_bytes: int) -> Self:
        return cls(ceil(request_bytes / BYTES_PER_TOKEN), 0, 1 / BYTES_PER_TOKEN)


@dataclass(frozen=True)
class Bill:
    usage: Usage = field(default_factory=Usage)
    basis: Json = field(default_factory=dict)
    """The rates, and the counts beyond the four buckets that they apply to."""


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
        self._error: object = None
        self._tier: object = None
        self._wire = wire
        self._listener = listener
        self._counts: Json = {}
        self._final = False
        self._counted_all = False
        """Nothing was said after the latest counts."""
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

    def usage(self, estimate: Estimate) -> Usage:
        """Return the provider's counts, with estimates in place of those that never came."""
        usage = self._wire.count(self._counts)
        # Every request and reply has some tokens, so a zero here means that a count is missing.
        if usage.tokens == usage.output:
            usage = replace(usage, input=estimate.input, estimated=True)
        final = self._counted_all and (self._final or self.end == "done")
        if not final or (self._said_bytes and not usage.output):
            seen = ceil(self._said_bytes * estimate.output_per_byte)
            output = max(usage.output, seen, estimate.least_output)
            usage = replace(usage, output=output, estimated=True)
        return usage

    def bill(self, estimate: Estimate, tariff: Tariff | None, asked_tier: str | None) -> Bill:
        usage = self.usage(estimate)
        input_tokens = usage.tokens - usage.output
        served = None if self._tier in STANDARD_TIERS else str(self._tier)
        rates: Rates | None = None
        if tariff:
            # The reply's own tier is the one that is billed, whichever was asked for.
            rates = tariff.rates(input_tokens, served) if self._tier else None
            if rates is None and served in ("priority", "fast") and tariff.rates(0):
                usage = replace(usage, estimated=True)
            rates = rates or tariff.dearest_rates(input_tokens, asked_tier)
        details = {
            "long_writes": self._wire.long_writes(self._counts),
            "reasoning": self._wire.reasoning(self._counts),
        }
        cost = rates.cost_usd(usage, **details) if rates else None
        return Bill(replace(usage, cost_usd=cost), details | (rates.stamp() if rates else {}))

    @property
    def started(self) -> bool:
        """The model has reported or said something, so the provider will bill."""
        return bool(self._counts or self._said_bytes)

    @property
    def status(self) -> int:
        """The status that a reply sent with a 200 should have had."""
        if self.end != "error":
            return 200
        code = dig(self._error, "code")
        if type(code) is int and 400 <= code < 600:
            return code
        return next((status for word, status in _REFUSALS.items() if word in self._kind), 502)

    @property
    def overloaded(self) -> bool:
        """The provider broke off for its own load."""
        return "overloaded" in self._kind

    @property
    def _kind(self) -> str:
        return f"{dig(self._error, 'type')} {dig(self._error, 'code')}"

    def _take(self, reading: Reading) -> None:
        for voice, words in reading.said:
            if words:
                self._counted_all = False
                self._said_bytes += len(str(words).encode())
                if self._listener:
                    self._listener(voice, str(words))
        # Counts are cumulative, and a later report may leave out or zero those that stand.
        if isinstance(reading.usage, dict) and self._wire.count(reading.usage).tokens:
            self._counts |= {key: n for key, n in reading.usage.items() if n}
            self._final, self._counted_all = reading.final, True
        self.end = "error" if reading.error else reading.end or self.end
        self._error = reading.error or self._error
        self._tier = reading.tier or self._tier


def _object(raw: bytes) -> Json:
    try:
        return msgspec.json.decode(raw, type=Json)
    except (ValueError, RecursionError):
        return {}
