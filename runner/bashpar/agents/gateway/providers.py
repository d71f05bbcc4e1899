"""providers.toml: the only places that the gateway will call, and what a run may spend there."""

import os
import re
from pathlib import Path
from typing import Literal, Self

from pydantic import Field, HttpUrl, model_validator

from bashpar.agents.gateway.prices import Tariff
from bashpar.agents.gateway.wires.base import Api
from bashpar.errors import (
    BashparError,
    ConflictError,
    ForbiddenError,
    InvalidError,
    UnavailableError,
)
from bashpar.files import Strict, read_text, read_toml, suggest

PROVIDERS_FILE = "providers.toml"
_OPENAI_HOSTS = (".openai.com", ".azure.com")
_OPENAI_MODEL = re.compile(r"gpt-\d|o\d")


class Provider(Strict):
    base_url: HttpUrl
    """Up to and including /v1."""
    apis: list[Api] = Field(min_length=1)
    models: list[str] = Field(min_length=1)
    key_env: str | None = None
    key_file: Path | None = None
    """A relative path starts at the data folder."""
    holdouts: bool = False
    """May see a holdout's rooms."""
    prices_as: str | None = None
    """This provider's id in the price lists, where that differs from its name here."""
    allow_unpriced: bool = False
    """Play its models even if they have no price, and so count against no budget in dollars."""
    max_output_tokens: int = Field(default=128_000, ge=1)
    """The longest reply that any of its models can give."""
    context_tokens: int | None = Field(default=None, ge=1)
    """Its models' context, where the price lists don't know it or it is served smaller."""
    limit_field: Literal["max_tokens", "max_completion_tokens"] | None = None
    """How it takes a reply's limit in the chat format."""
    extra_fields: tuple[str, ...] = ()
    """Request fields to allow beyond the gateway's own list."""
    timeout_s: float = Field(default=600, gt=0)
    """The longest silence that isn't a failure."""

    @model_validator(mode="after")
    def _one_key(self) -> Self:
        if self.key_env and self.key_file:
            raise ValueError("give key_env or key_file, not both")
        return self

    def chat_limit_field(self, model: str) -> str:
        """OpenAI's newer models refuse `max_tokens`, and Ollama silently ignores the other."""
        openai = str(self.base_url.host).endswith(_OPENAI_HOSTS) or _OPENAI_MODEL.match(model)
        return self.limit_field or ("max_completion_tokens" if openai else "max_tokens")

    def key(self, home: Path) -> str | None:
        """Return the key, or None for a provider that needs none."""
        if self.key_file:
            origin, key = f"the file {self.key_file}", read_text(home / self.key_file).strip()
        elif self.key_env:
            origin, key = f"${self.key_env}", os.environ.get(self.key_env, "").strip()
        else:
            return None
        if not (key and key.isascii() and key.isprintable()):
            raise UnavailableError(f"{origin} holds no usable key; an admin must put one there")
        return key


class Budgets(Strict):
    run_usd: float = Field(default=25, ge=0)
    entrant_usd: float = Field(default=250, ge=0)
    run_tokens: int = Field(default=200_000_000, ge=0)
    """All four buckets. It also bounds the use of models that have no price."""
    run_requests: int = Field(default=10_000, ge=0)
    run_ledger_mb: float = Field(default=1000, ge=0)


class Providers(Strict):
    providers: dict[str, Provider] = Field(default_factory=dict)
    budgets: Budgets = Budgets()

    def offering(self, model: str, *, holdout: bool) -> dict[str, Provider]:
        """Return the providers that may serve the model, in the file's order; never none."""
        found = {name: p for name, p in self.providers.items() if model in p.models}
        if not found:
            known = [name for provider in self.providers.values() for name in provider.models]
            fix = suggest(model, known, f"an admin must list it in {PROVIDERS_FILE}")
            raise InvalidError(f"no provider here offers the model {model!r}; {fix}")
        approved = {name: p for name, p in found.items() if p.holdouts or not holdout}
        if not approved:
            raise ForbiddenError(
                f"no provider of {model!r} is approved for holdouts; "
                f"an admin can set holdouts = true in {PROVIDERS_FILE}"
            )
        return approved

    def tariff(self, home: Path, name: str, model: str) -> Tariff:
        """Return the model's prices at a provider, which the file may no longer list."""
        provider = self.providers.get(name)
        return Tariff(home, (provider and provider.prices_as) or name, model)

    def require_keys(self, model: str, home: Path, *, holdout: bool) -> None:
        """For entrants' eyes: it names none of the server's files."""
        for name, provider in self.offering(model, holdout=holdout).items():
            try:
                provider.key(home)
            except BashparError:
                raise ConflictError(
                    f"the provider {name} has no usable key; tell an admin"
                ) from None

    def require_prices(self, model: str, home: Path, *, holdout: bool) -> None:
        """Refuse a model that could run up a bill which no budget in dollars would see."""
        for name, provider in self.offering(model, holdout=holdout).items():
            if (
                (provider.key_env or provider.key_file)
                and provider.base_url.scheme == "https"
                and not provider.allow_unpriced
                and self.tariff(home, name, model).rates(0) is None
            ):
                raise ConflictError(
                    f"{name} has no known price for {model}, so no budget in dollars could hold; "
                    "an admin can load one with `bashpar prices`, or set allow_unpriced = true"
                )


def read_providers(home: Path) -> Providers:
    """Read the data folder's providers.toml. Without one, no model is on offer."""
    path = home / PROVIDERS_FILE
    return read_toml(path, Providers) if path.exists() else Providers()
