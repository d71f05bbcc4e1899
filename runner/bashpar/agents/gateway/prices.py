"""List prices: from the admin's copy of models.dev's api.json, else from genai-prices."""

import hashlib
from contextlib import suppress
from dataclasses import asdict, dataclass
from datetime import UTC, datetime
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

import genai_prices
import msgspec
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, TieredPrices
from pydantic import BaseModel, NonNegativeFloat, RootModel

from bashpar.agents.gateway.wires.base import dig
from bashpar.errors import InvalidError
from bashpar.files import read_text, validate
from bashpar.home import write_private
from bashpar.rules.usage import Usage

PRICES_FILE = "api.json"
STANDARD_TIERS = (None, "auto", "default", "standard", "standard_only")
_BUNDLED_RATES = (
    "input",
    "output",
    "cache_read",
    "cache_write",
    "cache_write_1h",
    "output_reasoning",
)


@dataclass(frozen=True)
class Rates:
    """US dollars for a million tokens."""

    source: str
    input: float
    output: float
    cache_read: float
    cache_write: float
    cache_write_1h: float
    """Also for OpenAI's writes that last 12 hours."""
    reasoning: float

    @classmethod
    def of(
        cls,
        source: str,
        input: float,
        output: float,
        cache_read: float | None = None,
        cache_write: float | None = None,
        cache_write_1h: float | None = None,
        reasoning: float | None = None,
    ) -> Self:
        """Fill the gaps: with no cache price, cached tokens are plain input."""
        if cache_write_1h is None:
            # models.dev lists no such rate, so follow the rule of Anthropic and OpenAI.
            cache_write_1h = input if cache_write is None else 2 * input
        read, write = (input if rate is None else rate for rate in (cache_read, cache_write))
        return cls(source, input, output, read, write, cache_write_1h, reasoning or output)

    def cost_usd(self, usage: Usage, *, long_writes: int = 0, reasoning: int = 0) -> float:
        long_writes, reasoning = min(long_writes, usage.cache_write), min(reasoning, usage.output)
        millionths = (
            usage.input * self.input
            + (usage.output - reasoning) * self.output
            + reasoning * self.reasoning
            + usage.cache_read * self.cache_read
            + (usage.cache_write - long_writes) * self.cache_write
            + long_writes * self.cache_write_1h
        )
        return round(millionths / 1e6, 12)

    def stamp(self) -> dict[str, Any]:
        return {f"price_{name}": value for name, value in asdict(self).items()}


class _Prices(BaseModel):
    input: NonNegativeFloat
    output: NonNegativeFloat
    cache_read: NonNegativeFloat | None = None
    cache_write: NonNegativeFloat | None = None
    reasoning: NonNegativeFloat | None = None


class _Threshold(BaseModel):
    size: int


class _Tier(_Prices):
    tier: _Threshold


class _Cost(_Prices):
    tiers: list[_Tier] = []
    context_over_200k: _Prices | None = None

    def at(self, input_tokens: int) -> _Prices:
        tiers: dict[int, _Prices] = {tier.tier.size: tier for tier in self.tiers}
        if not tiers and self.context_over_200k:
            tiers = {200_000: self.context_over_200k}
        passed = [size for size in tiers if input_tokens > size]
        return tiers[max(passed)] if passed else self


class _Mode(BaseModel):
    cost: _Cost | None = None


class _Experimental(BaseModel):
    modes: dict[str, _Mode] = {}


class _Limit(BaseModel):
    context: int = 0
    output: int = 0


class _Model(_Mode):
    limit: _Limit = _Limit()
    experimental: _Experimental | bool = False


class _Listing(BaseModel):
    models: dict[str, _Model]


class _Catalogue(RootModel[dict[str, _Listing]]):
    pass


class Tariff:
    """One model's prices at one provider. Building it loads the price lists, which is slow."""

    def __init__(self, home: Path, provider_id: str, model: str) -> None:
        self._listed: dict[str | None, _Cost | None] = {}
        self.context_tokens = self.output_tokens = 0
        """The model's limits, or 0 where no list has them."""
        path = home / PRICES_FILE
        if path.exists():
            text = read_text(path)
            self._source = f"{PRICES_FILE} sha256:{hashlib.sha256(text.encode()).hexdigest()[:16]}"
            entry = dig(_parse(text, str(path)), provider_id, "models", model) or {}
            listed = validate(entry, _Model, origin=f"{path}: {provider_id}/{model}")
            self._listed[None] = listed.cost
            self.context_tokens, self.output_tokens = listed.limit.context, listed.limit.output
            if isinstance(listed.experimental, _Experimental):
                self._listed |= {name: m.cost for name, m in listed.experimental.modes.items()}
        self._bundled: ModelInfo | None = None
        with suppress(LookupError):
            self._bundled = get_snapshot().find_provider_model(model, None, provider_id, None)[1]
            self.context_tokens = self.context_tokens or self._bundled.context_window or 0

    def rates(self, input_tokens: int, tier: str | None = None) -> Rates | None:
        """Return the rates for a request of that size, at that speed or service tier, if known."""
        if cost := self._listed.get(tier) or self._listed.get("fast" if tier == "priority" else ""):
            prices = cost.at(input_tokens)
            cache = prices.cache_read, prices.cache_write, None
            return Rates.of(self._source, prices.input, prices.output, *cache, prices.reasoning)
        return self._bundled_rates(input_tokens, tier)

    def dearest_rates(self, input_tokens: int, asked_tier: str | None) -> Rates | None:
        """A provider may ignore the tier that was asked for, so asking alone earns no discount."""
        known = filter(None, (self.rates(input_tokens, tier) for tier in {None, asked_tier}))
        return max(known, key=lambda rates: rates.output, default=None)

    def _bundled_rates(self, input_tokens: int, tier: str | None) -> Rates | None:
        if self._bundled is None:
            return None
        now = datetime.now(UTC)
        prices = self._bundled.get_prices(now)
        if tier:
            standard = prices
            prices = self._bundled.get_prices(now, {"speed": tier, "service_tier": tier})
            if prices == standard:
                return None
        input, output, *others = (
            _rate_at(getattr(prices, f"{name}_mtok"), input_tokens) for name in _BUNDLED_RATES
        )
        if input is None or output is None:
            return None
        return Rates.of(f"genai-prices {genai_prices.__version__}", input, output, *others)


def install_prices(home: Path, text: str, *, origin: str) -> int:
    """Make the text the data folder's price list. Return how many models it prices."""
    catalogue = validate(_parse(text, origin), _Catalogue, origin=origin).root
    priced = sum(bool(m.cost) for listing in catalogue.values() for m in listing.models.values())
    if not priced:
        raise InvalidError(f"{origin}: it prices no model; give a file like models.dev's api.json")
    write_private(home / PRICES_FILE, text.encode())
    return priced


def _parse(text: str, origin: str) -> dict[str, Any]:
    try:
        return msgspec.json.decode(text, type=dict[str, Any])
    except (msgspec.DecodeError, RecursionError) as error:
        raise InvalidError(f"{origin}: not a price list in models.dev's format: {error}") from None


def _rate_at(price: Decimal | TieredPrices | None, input_tokens: int) -> float | None:
    if isinstance(price, TieredPrices):
        price = [price.base, *(t.price for t in price.tiers if input_tokens > t.start)][-1]
    return None if price is None else float(price)
