"""What a ledger says of a run's model traffic, for the manager that takes the run over."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

from bashpar.agents.gateway.outage import OUTAGE_PREFIX
from bashpar.agents.gateway.transcript import REQUEST_KIND, RESPONSE_KIND, STORED, Reply
from bashpar.agents.gateway.wires.base import Json
from bashpar.rules.usage import USAGE_KIND, Usage


@dataclass(frozen=True)
class Unfinished(Reply):
    """As much as reached the ledger of a reply whose manager died before recording the usage."""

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
    relied_on: set[tuple[str, str, str]] = field(default_factory=set)
    """The models that have answered, or for which the run has sat out an outage."""
    down_for_s: float = 0
    """The pauses for an outage whose end no manager has seen."""


def read_history(
    headers: Iterable[tuple[str, Mapping[str, Any], int]], payload_at: Callable[[int], Json]
) -> History:
    """Give a whole ledger as (kind, meta, milliseconds since the epoch). Few payloads are read."""
    history = History()
    opened: dict[int, tuple[Mapping[str, Any], list[int]]] = {}
    pause: tuple[str, int] | None = None
    for position, (kind, meta, at_ms) in enumerate(headers):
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
            answered = meta["status"] == 200 and not meta["failed"]
            if answered or meta.get("outage"):
                history.relied_on.add((meta["provider"], meta["model"], meta["api"]))
            if answered:
                history.down_for_s = 0
        elif kind == "pause":
            reason = payload_at(position)["reason"]
            pause = (reason, at_ms) if reason.startswith(OUTAGE_PREFIX) else None
        elif kind == "resume" and pause:
            (reason, since_ms), pause = pause, None
            # A takeover ends a pause with a reason of its own, whatever the provider is doing.
            over = payload_at(position)["reason"] == reason
            history.down_for_s = 0 if over else history.down_for_s + (at_ms - since_ms) / 1000
    for meta, positions in opened.values():
        request, *parts = map(payload_at, positions)
        text = "".join(part["text"] for part in parts)
        streamed = bool(text) and not text.lstrip().startswith("{")
        known = {**meta, "streamed": streamed}
        history.unfinished.append(Unfinished(text, known, request["size"], request["tier"]))
    return history
