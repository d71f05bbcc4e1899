"""What the gateway must know about a wire format, and the pieces that the formats share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from bashpar.errors import ForbiddenError, InvalidError
from bashpar.rules.usage import Usage

Api = Literal["messages", "chat", "responses"]
Json = dict[str, Any]
Voice = Literal["text", "reasoning", "tool"]
Rules = Mapping[str | None, Callable[[Json], None] | None]
"""The allowed values of a part's "type", each with its further check if it needs one."""

LEAST_OUTPUT_TOKENS = 1024
"""A reply is never squeezed below this to fit a budget."""
PROBE_PROMPT = "Say OK."


@dataclass
class Reading:
    """What one stream event, or one whole reply, tells the meter."""

    said: list[tuple[Voice, object]] = field(default_factory=list)
    usage: object = None
    final: bool = False
    """The usage, if there is one, is the provider's last word."""
    end: Literal["done", "error"] | None = None
    tier: object = None
    """The speed or service tier that the provider says it used."""


class Wire(ABC):
    api: Api
    path: str
    """Under the provider's base URL, and under /v1 on the gateway."""
    fields: frozenset[str]
    """The top-level fields of a request that neither reach outward nor escape the meter."""
    headers: frozenset[str] = frozenset()
    """The agent's headers that are passed on."""
    limit_fields: tuple[str, ...]
    """The fields that cap a reply's tokens, the preferred one first."""

    @abstractmethod
    def vet(self, body: Json) -> None:
        """Raise ForbiddenError if a tool or a piece of content would have the provider act."""

    @abstractmethod
    def probe(self, model: str) -> Json:
        """Return the smallest request that shows whether the model answers."""

    @abstractmethod
    def read_event(self, event: Json) -> Reading: ...

    @abstractmethod
    def read_reply(self, reply: Json) -> Reading: ...

    @abstractmethod
    def count(self, usage: Json) -> Usage:
        """Sort the provider's counts into the four buckets."""

    def hour_writes(self, usage: Json) -> int:
        """Return how many of the cache writes are the dearer kind that lasts an hour."""
        return 0

    def least_output(self, body: Json) -> int:
        return LEAST_OUTPUT_TOKENS

    def metered(self, body: Json) -> Json:
        """Return the request as it must be sent for the reply to report its usage."""
        return body

    def unasked(self, body: Json, event: Json) -> bool:
        """Tell whether only `metered` brought this event about, so the agent doesn't expect it."""
        return False

    def credentials(self, key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}


def vet_parts(parts: object, rules: Rules, what: str) -> None:
    """Check one typed object, or a list of them. Plain text and absence pass."""
    for part in parts if isinstance(parts, list) else [parts]:
        if part is None or isinstance(part, str):
            continue
        if not isinstance(part, dict) or not isinstance(part.get("type"), str | None):
            raise InvalidError(f"each {what} must be an object whose type is a string")
        kind = part.get("type")
        if kind not in rules:
            allowed = ", ".join(filter(None, rules))
            raise ForbiddenError(
                f"the gateway allows no {what} of type {kind!r:.80}; use {allowed}"
            )
        if check := rules[kind]:
            check(part)


def require_inline(url: object) -> None:
    if not (isinstance(url, str) and url.startswith("data:")):
        raise ForbiddenError("the provider may fetch nothing for you; send the data in a data: URL")


def dig(value: object, *keys: str) -> Any:
    """Follow the keys. None where the value has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def objects(value: object) -> Iterator[Json]:
    return (
        (item for item in value if isinstance(item, dict)) if isinstance(value, list) else iter(())
    )


def tokens(value: object, *keys: str) -> int:
    """Read a count that may be null or absent."""
    found = dig(value, *keys)
    return max(int(found), 0) if isinstance(found, int | float) else 0


def count_inclusive(usage: Json, input_name: str, output_name: str) -> Usage:
    """Sort OpenAI's counts, whose input includes what was read from or written to the cache."""
    read = tokens(usage, f"{input_name}_details", "cached_tokens")
    written = tokens(usage, f"{input_name}_details", "cache_write_tokens")
    return Usage(
        input=max(tokens(usage, input_name) - read - written, 0),
        output=tokens(usage, output_name),
        cache_read=read,
        cache_write=written,
    )
