"""Exchanges as ledger entries, and back.

An exchange is a `model_request`, any number of `model_response` parts, and a `usage` entry that
holds the last part. Their meta shares an exchange number.

Every request repeats the conversation so far, which would make a ledger grow with the square of
the run. So a request is stored as numbered pieces (one for each field, or for each item of a
list), and a piece is written out only by the first request that holds it. A manager that takes a
run over, or has too many to remember, numbers its pieces anew, and each then replaces the older
piece of its number.
"""

import asyncio
import codecs
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import msgspec

from bashpar.agents.gateway.budget import OutOfBudgetError
from bashpar.agents.gateway.meter import Bill, EventSplitter, Meter
from bashpar.agents.gateway.providers import Budgets
from bashpar.agents.gateway.request import ModelRequest, Piece, Pieces, piecewise
from bashpar.agents.gateway.run import MeteredRun
from bashpar.agents.gateway.wires import WIRES
from bashpar.agents.gateway.wires.base import Json, Voice
from bashpar.rules.usage import USAGE_KIND

REQUEST_KIND = "model_request"
RESPONSE_KIND = "model_response"
REPLY_KINDS = (RESPONSE_KIND, USAGE_KIND)
PART_BYTES = 256 * 1024
MAX_PIECES = 20_000
STORED = "stored_bytes"
"""In the meta of each of these entries, so that a ledger's headers tell how full it is."""


class Transcript:
    """Writes one run's exchanges, and holds them to its limits of number and size."""

    def __init__(self, run: MeteredRun, budgets: Budgets) -> None:
        self._run = run
        self._budgets = budgets
        self._pieces: dict[bytes, int] = {}
        self._numbering = asyncio.Lock()
        self.exchanges = 0
        self.stored_bytes = 0

    async def open(self, request: ModelRequest, body: Pieces) -> "ReplyWriter":
        """Record the body that is about to be sent for the request."""
        if self.exchanges >= self._budgets.run_requests:
            raise OutOfBudgetError(f"the run has made its {self.exchanges:,} model requests")
        if self.stored_bytes >= self._budgets.run_ledger_mb * 1e6:
            limit = self._budgets.run_ledger_mb
            raise OutOfBudgetError(f"the run's model traffic fills its {limit:g} MB of ledger")
        self.exchanges += 1
        upstream = request.upstream
        named = {"provider": upstream.name, "model": upstream.model, "api": upstream.wire.api}
        meta = {"exchange": self.exchanges, **named}
        new: Json = {}
        # A piece must be in the ledger before any request that only names it.
        async with self._numbering:
            if len(self._pieces) > MAX_PIECES:
                self._pieces.clear()
            numbers = piecewise(partial(self._number, new), body)
            billing = {"size": request.size, "tier": request.tier}
            await self.record(REQUEST_KIND, meta, {"request": numbers, "pieces": new, **billing})
        return ReplyWriter(self, meta)

    async def record(self, kind: str, meta: Json, payload: Json) -> None:
        size = len(msgspec.json.encode(payload))
        self.stored_bytes += size
        await self._run.record(kind, meta | {STORED: size}, payload)

    def _number(self, new: Json, piece: Piece) -> int:
        if piece.digest not in self._pieces:
            new[str(len(self._pieces))] = piece.encoded
        return self._pieces.setdefault(piece.digest, len(self._pieces))


class ReplyWriter:
    """Writes a reply in parts, so that a stream is never held whole."""

    def __init__(self, transcript: Transcript, meta: Mapping[str, Any]) -> None:
        self._transcript = transcript
        self._meta = meta
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._unwritten = bytearray()
        self._writing: asyncio.Task[None] | None = None

    async def add(self, chunk: bytes) -> None:
        self._unwritten += chunk
        if len(self._unwritten) >= PART_BYTES:
            meta = {"exchange": self._meta["exchange"]}
            part = self._transcript.record(RESPONSE_KIND, meta, self._take(final=False))
            self._writing = asyncio.create_task(part)
            # Cutting the stream must not cut a write to the ledger.
            await asyncio.shield(self._writing)

    async def close(self, outcome: Json, bill: Bill) -> None:
        if self._writing:
            await self._writing
        meta = {**self._meta, **outcome, **bill.usage.to_meta(), **bill.basis}
        await self._transcript.record(USAGE_KIND, meta, self._take(final=True))

    def _take(self, *, final: bool) -> Json:
        text = self._decoder.decode(self._unwritten, final)
        self._unwritten.clear()
        return {"text": text}


@dataclass(frozen=True)
class Reply:
    text: str
    """As it came back: JSON, or server-sent events."""
    meta: Mapping[str, Any]
    """The closing entry's."""

    def said(self) -> dict[Voice, str]:
        """Return its text, its reasoning and its tool arguments, each put together."""
        heard: dict[Voice, list[str]] = {"text": [], "reasoning": [], "tool": []}
        self.metered(lambda voice, words: heard[voice].append(words))
        return {voice: "".join(words) for voice, words in heard.items()}

    def metered(self, listener: Callable[[Voice, str], None] | None = None) -> Meter:
        meter = Meter(WIRES[self.meta["api"]], listener)
        if self.meta["streamed"]:
            for event in EventSplitter().feed(self.text.encode()):
                meter.event(event)
        else:
            meter.reply(self.text.encode())
        return meter


class ReplyReader:
    def __init__(self) -> None:
        self._parts: defaultdict[int, list[str]] = defaultdict(list)

    def feed(self, kind: str, meta: Mapping[str, Any], payload: Json) -> Reply | None:
        """Take an entry of one of REPLY_KINDS. Return the reply that it completes, if any."""
        self._parts[meta["exchange"]].append(payload["text"])
        if kind != USAGE_KIND:
            return None
        return Reply("".join(self._parts.pop(meta["exchange"])), meta)


def read_exchanges(
    entries: Iterable[tuple[str, Mapping[str, Any], Any]],
) -> Iterator[tuple[Json, Reply]]:
    """Yield each request, as it was sent, and its reply. Give a ledger as (kind, meta, payload)."""
    pieces: Json = {}
    requests: dict[int, Json] = {}
    replies = ReplyReader()
    for kind, meta, payload in entries:
        if kind == REQUEST_KIND:
            pieces.update(payload["pieces"])
            requests[meta["exchange"]] = piecewise(lambda n: pieces[str(n)], payload["request"])
        elif kind in REPLY_KINDS and (reply := replies.feed(kind, meta, payload)):
            yield requests.pop(meta["exchange"]), reply
