"""What a ledger says of a run's model traffic, for the manager that takes the run over."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bashpar.agents.gateway.transcript import REQUEST_KIND, RESPONSE_KIND, STORED, Reply
from bashpar.agents.gateway.wires.base import Json
from bashpar.rules.usage import USAGE_KIND, Usage


@dataclass(frozen=True)
class Unfinished:
    """An exchange whose manager died before it could record the usage."""

    reply: Reply
    """As much of it as reached the ledger."""
    request_bytes: int
    tier: str | None


@dataclass
class History:
    exchanges: int = 0
    stored_bytes: int = 0
    tokens: int = 0
    priced_usd: float = 0
    """Unlike the run's cost, an exchange without a price doesn't blank it."""
    unfinished: list[Unfinished] = field(default_factory=list)


def read_history(
    headers: Iterable[tuple[str, Mapping[str, Any]]], payload_at: Callable[[int], Json]
) -> History:
    """Give a whole ledger as (kind, meta). Only unfinished exchanges' payloads are read."""
    history = History()
    opened: dict[int, tuple[Mapping[str, Any], list[int]]] = {}
    for position, (kind, meta) in enumerate(headers):
        history.stored_bytes += meta.get(STORED, 0)
        if kind == REQUEST_KIND:
            history.exchanges += 1
            opened[meta["exchange"]] = meta, [position]
        elif kind == RESPONSE_KIND:
            opened[meta["exchange"]][1].append(position)
        elif kind == USAGE_KIND:
            del opened[meta["exchange"]]
            usage = Usage.from_meta(meta)
            history.tokens += usage.tokens
            history.priced_usd += usage.cost_usd or 0
    for meta, positions in opened.values():
        request, *parts = map(payload_at, positions)
        text = "".join(part["text"] for part in parts)
        streamed = bool(text) and not text.lstrip().startswith("{")
        reply = Reply(text, {**meta, "streamed": streamed})
        history.unfinished.append(Unfinished(reply, request["size"], request["tier"]))
    return history
