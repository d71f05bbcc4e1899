"""An agent's request: what is allowed, and the most that it can cost."""

import hashlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import msgspec

from bashpar.agents.gateway.budget import Budget, Charge
from bashpar.agents.gateway.prices import STANDARD_TIERS
from bashpar.agents.gateway.upstream import Upstream
from bashpar.agents.gateway.wires.base import Json, Wire, dig
from bashpar.errors import ForbiddenError, InvalidError, TooLargeError
from bashpar.serving.bodies import MAX_VALUES, parse_json

HIDDEN_INPUT_TOKENS = 1000
"""Providers add instructions of their own, as for tool use."""
_LONG_CACHE = b'"ttl":"1'
"""Anthropic's 1h or OpenAI's 12h."""
MAX_WIDE_BYTES = 12 << 20
"""It is three million tokens. Images and files are ASCII, and may fill the rest of a request."""
_ONE_WIDE_LEAD = bytes.maketrans(b"\xf1\xf2\xf3\xf4D9abAB", b"\xf0\xf0\xf0\xf0d88888")
"""Makes each character past U+FFFF start with the byte F0, or with the escape of D8."""
_encode = msgspec.json.Encoder().encode


class Piece(msgspec.Struct, frozen=True, gc=False):
    """A field of a request, or an item of a list, encoded once for the ledger and the provider."""

    encoded: msgspec.Raw
    digest: bytes
    caches_for_long: bool

    @classmethod
    def of(cls, value: object) -> "Piece":
        encoded = _encode(value)
        # `in` takes three times as long, since it first tries its operand as a number.
        caches_for_long = encoded.find(_LONG_CACHE) >= 0
        return cls(msgspec.Raw(encoded), hashlib.sha256(encoded).digest(), caches_for_long)


Pieces = dict[str, Piece | list[Piece]]


def piecewise(change: Callable[[Any], object], fields: Json) -> Json:
    """Change each piece of a request, in whichever form the pieces are."""
    return {
        name: list(map(change, value)) if isinstance(value, list) else change(value)
        for name, value in fields.items()
    }


@dataclass(frozen=True)
class ModelRequest:
    upstream: Upstream
    pieces: Pieces
    """All but the limit on the reply."""
    headers: dict[str, str]
    size: int
    tier: str | None
    """The speed or service tier asked for, unless it is the standard one."""
    named_limit: int | None
    thinking_floor: int
    caches_for_long: bool
    wants_usage: bool

    @property
    def output_limit(self) -> int:
        return self.named_limit or self.upstream.provider.max_output_tokens

    @property
    def least_output(self) -> int:
        return min(self.thinking_floor, self.output_limit)

    @property
    def most_input(self) -> int:
        # The size in bytes bounds the tokens, since each text token has at least one byte.
        return self.size + HIDDEN_INPUT_TOKENS

    def charges(self, tokens: Budget, dollars: Iterable[Budget]) -> list[Charge]:
        charges = [Charge(tokens, self.most_input, 1, lambda usage: usage.tokens)]
        if rates := self.upstream.tariff.dearest_rates(self.most_input, self.tier):
            write = rates.cache_write_1h if self.caches_for_long else rates.cache_write
            for_input = self.most_input * max(rates.input, write) / 1e6
            per_output = max(rates.output, rates.reasoning) / 1e6
            charges += [
                Charge(budget, for_input, per_output, lambda usage: usage.cost_usd or 0)
                for budget in dollars
            ]
        return charges

    def outgoing(self, output_tokens: int) -> Pieces:
        """Return the body to send, with the reply capped at what was reserved for it."""
        if self.named_limit is None and output_tokens == self.output_limit:
            return self.pieces
        return self.pieces | {self.upstream.limit_field: Piece.of(output_tokens)}


def parse_request(raw: bytes) -> Json:
    if len(raw) > MAX_WIDE_BYTES and _wide_bytes(raw) > MAX_WIDE_BYTES:
        raise TooLargeError(
            f"the limit for a request's strings that hold emoji is {MAX_WIDE_BYTES >> 20} MB"
        )
    body = parse_json(raw, allow_nul=True)
    if not isinstance(body, dict):
        raise InvalidError("the request must be a JSON object")
    return body


def _wide_bytes(raw: bytes) -> int:
    """Add up the strings in which Python would take four bytes for every character."""
    marked = raw.replace(b"\\\\", b"..").replace(b'\\"', b"..").translate(_ONE_WIDE_LEAD)
    # Each piece is a string, or what lies between two. Splitting no further bounds the list.
    pieces = marked.split(b'"', 2 * MAX_VALUES)
    return sum(len(piece) for piece in pieces if b"\xf0" in piece or b"\\ud8" in piece)


def vet_request(
    body: Json, size: int, headers: Mapping[str, str], wire: Wire, upstreams: Iterable[Upstream]
) -> ModelRequest:
    """Refuse all that could reach beyond the model or escape the meter."""
    upstream = _route(body.get("model"), wire, list(upstreams))
    for name in body.keys() - wire.fields - set(upstream.provider.extra_fields):
        # Even a null isn't passed on: servers written in Go read "MAX_TOKENS" as "max_tokens".
        if (value := body.pop(name)) is not None and value is not False:
            raise ForbiddenError(f"the gateway doesn't allow the field {name!r:.80}; leave it out")
    wire.vet(body)
    passed_on = {name: value for name, value in headers.items() if name in wire.headers}
    if not all(value.isascii() and value.isprintable() for value in passed_on.values()):
        raise InvalidError(f"only printable ASCII may stand in {', '.join(passed_on)}")
    sent = {key: value for key, value in wire.metered(body).items() if key not in wire.limit_fields}
    pieces: Pieces = piecewise(Piece.of, sent)
    return ModelRequest(
        upstream=upstream,
        pieces=pieces,
        headers=passed_on,
        size=size,
        tier=_tier(body, upstream),
        named_limit=_named_limit(body, wire),
        thinking_floor=wire.least_output(body),
        caches_for_long=any(
            piece.caches_for_long
            for value in pieces.values()
            for piece in (value if isinstance(value, list) else [value])
        ),
        wants_usage=bool(dig(body, "stream_options", "include_usage")),
    )


def _route(model: object, wire: Wire, upstreams: list[Upstream]) -> Upstream:
    serving = [upstream for upstream in upstreams if upstream.model == model]
    if not serving:
        allowed = ", ".join(dict.fromkeys(upstream.model for upstream in upstreams))
        raise ForbiddenError(f"this run may not use the model {model!r:.80}; use {allowed}")
    for upstream in serving:
        if upstream.wire is wire:
            return upstream
    paths = ", ".join(f"/v1{upstream.wire.path}" for upstream in serving)
    raise ForbiddenError(f"no provider serves {model} at /v1{wire.path}; use {paths}")


def _tier(body: Json, upstream: Upstream) -> str | None:
    asked = [body.get("speed"), body.get("service_tier")]
    tier = next((str(name) for name in asked if name not in STANDARD_TIERS), None)
    # Otherwise asking for such a tier would be a way around the budgets in dollars.
    if tier and upstream.tariff.rates(0) and not upstream.tariff.rates(0, tier):
        raise ForbiddenError(f"{upstream.model} has no known price at {tier!r:.80}; leave that out")
    return tier


def _named_limit(body: Json, wire: Wire) -> int | None:
    names = [name for name in wire.limit_fields if body.get(name) is not None]
    for name in names:
        if type(body[name]) is not int or not 0 < body[name] < 2**31:
            raise InvalidError(f"{name} must be a whole number of tokens above 0")
    return max((int(body[name]) for name in names), default=None)
