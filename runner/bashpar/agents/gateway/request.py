"""An agent's request: what is allowed, and the most that it can cost."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import msgspec

from bashpar.agents.gateway.budget import Budget, Charge
from bashpar.agents.gateway.prices import STANDARD_TIERS
from bashpar.agents.gateway.upstream import Upstream
from bashpar.agents.gateway.wires.base import Json, Wire
from bashpar.bodies import parse_json
from bashpar.errors import ForbiddenError, InvalidError

HIDDEN_INPUT_TOKENS = 1000
"""Providers add instructions of their own, as for tool use."""


@dataclass(frozen=True)
class ModelRequest:
    upstream: Upstream
    body: Json
    headers: dict[str, str]
    size: int
    tier: str | None
    """The speed or service tier asked for, unless it is the standard one."""
    output_limit: int
    caches_for_an_hour: bool

    @property
    def least_output(self) -> int:
        return min(self.upstream.wire.least_output(self.body), self.output_limit)

    def charges(self, tokens: Budget, dollars: Iterable[Budget]) -> list[Charge]:
        # No token of text is shorter than a byte.
        most_input = self.size + HIDDEN_INPUT_TOKENS
        charges = [Charge(tokens, most_input, 1, lambda usage: usage.tokens)]
        if rates := self.upstream.tariff.rates(most_input, self.tier):
            write = rates.cache_write_1h if self.caches_for_an_hour else rates.cache_write
            for_input = most_input * max(rates.input, write) / 1e6
            charges += [
                Charge(budget, for_input, rates.output / 1e6, lambda usage: usage.cost_usd or 0)
                for budget in dollars
            ]
        return charges

    def outgoing(self, output_tokens: int) -> Json:
        """Return the body to send, with the reply capped at what was reserved for it."""
        wire = self.upstream.wire
        body = wire.metered(self.body)
        if output_tokens == self.output_limit:
            return body
        named = [name for name in wire.limit_fields if body.get(name)] or wire.limit_fields[:1]
        return body | dict.fromkeys(named, output_tokens)


def vet_request(
    raw: bytes, headers: Mapping[str, str], wire: Wire, upstreams: Iterable[Upstream]
) -> ModelRequest:
    """Refuse all that could reach beyond the model or escape the meter."""
    body = parse_json(raw, allow_nul=True)
    if not isinstance(body, dict):
        raise InvalidError("the request must be a JSON object")
    upstream = _route(body.get("model"), wire, list(upstreams))
    for name in body.keys() - wire.fields - set(upstream.provider.extra_fields):
        if body[name] is not None and body[name] is not False:
            raise ForbiddenError(f"the gateway doesn't allow the field {name!r:.80}; leave it out")
    wire.vet(body)
    passed_on = {name: value for name, value in headers.items() if name in wire.headers}
    if not all(value.isascii() and value.isprintable() for value in passed_on.values()):
        raise InvalidError(f"only printable ASCII may stand in {', '.join(passed_on)}")
    return ModelRequest(
        upstream=upstream,
        body=body,
        headers=passed_on,
        size=len(raw),
        tier=_tier(body, upstream),
        output_limit=_output_limit(body, upstream),
        caches_for_an_hour=b'"ttl":"1h"' in msgspec.json.encode(body),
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


def _output_limit(body: Json, upstream: Upstream) -> int:
    names = [name for name in upstream.wire.limit_fields if body.get(name) is not None]
    for name in names:
        if type(body[name]) is not int or not 0 < body[name] < 2**31:
            raise InvalidError(f"{name} must be a whole number of tokens above 0")
    return max((int(body[name]) for name in names), default=upstream.provider.max_output_tokens)
