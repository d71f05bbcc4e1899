"""Tokens and their cost, for one exchange with a model or for a whole run."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields
from typing import Any, Self

USAGE_KIND = "usage"
"""The ledger entry that closes an exchange with a model. Its meta holds a Usage's fields."""


@dataclass(frozen=True)
class Usage:
    """Four buckets that never overlap, so a cached token is counted once."""

    input: int = 0
    output: int = 0
    """Includes reasoning."""
    cache_read: int = 0
    cache_write: int = 0
    cost_usd: float | None = 0.0
    """At list prices. None when a price is unknown."""
    estimated: bool = False
    """Some count is the gateway's estimate, because the provider's never arrived."""

    @property
    def tokens(self) -> int:
        return self.input + self.output + self.cache_read + self.cache_write

    def __add__(self, other: "Usage") -> "Usage":
        # Skipping an unpriced exchange would make the run look cheaper than it was.
        cost = None
        if self.cost_usd is not None and other.cost_usd is not None:
            cost = round(self.cost_usd + other.cost_usd, 12)
        return Usage(
            input=self.input + other.input,
            output=self.output + other.output,
            cache_read=self.cache_read + other.cache_read,
            cache_write=self.cache_write + other.cache_write,
            cost_usd=cost,
            estimated=self.estimated or other.estimated,
        )

    def to_meta(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_meta(cls, meta: Mapping[str, Any]) -> Self:
        """Read the fields out of a usage entry's meta, which holds other keys as well."""
        return cls(**{field.name: meta[field.name] for field in fields(cls)})
