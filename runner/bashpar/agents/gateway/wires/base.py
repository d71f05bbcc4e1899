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


class Shape:
    """The keys that one type of part may have, and its further check if it needs one."""

    def __init__(self, keys: str, check: Callable[[Json], None] | None = None) -> None:
        self._keys = frozenset(["type", "cache_control", "prompt_cache_breakpoint", *keys.split()])
        self._check = check

    def __call__(self, part: Json) -> None:
        # Servers differ in which key decides what a part is: vLLM lets `uuid` overrule `type`.
        if not self._keys.issuperset(part):
            for key in part.keys() - self._keys:
                if part[key] is not None:
                    raise ForbiddenError(
                        f"the gateway doesn't allow the key {key!r:.80} beside "
                        f"{', '.join(sorted(self._keys & part.keys()))}; leave it out"
                    )
        if self._check:
            self._check(part)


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
    end: Literal["done"] | None = None
    error: object = None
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
    """The fields that cap a reply's tokens."""

    @abstractmethod
    def vet(self, body: Json) -> None:
        """Raise ForbiddenError if a tool or a piece of content would have the provider act."""

    def probe(self, model: str) -> Json:
        """Return the smallest request that shows whether the model answers, without its limit."""
        return {"model": model, "messages": [{"role": "user", "content": PROBE_PROMPT}]}

    @abstractmethod
    def read_event(self, event: Json) -> Reading: ...

    @abstractmethod
    def read_reply(self, reply: Json) -> Reading: ...

    @abstractmethod
    def count(self, usage: Json) -> Usage:
        """Sort the provider's counts into the four buckets."""

    @abstractmethod
    def long_writes(self, usage: Json) -> int:
        """Return how many of the cache writes are the dearer kind that lasts hours."""

    @abstractmethod
    def reasoning(self, usage: Json) -> int:
        """Return how much of the output is reasoning."""

    def least_output(self, body: Json) -> int:
        return LEAST_OUTPUT_TOKENS

    def metered(self, body: Json) -> Json:
        """Return the request as it must be sent for the reply to report its usage."""
        return body

    def only_usage(self, event: Json) -> bool:
        """Tell whether only `metered` brings this event about, so an agent may not expect it."""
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


class OpenAiWire(Wire):
    """OpenAI's counts, whose input includes what was read from or written to the cache."""

    input_name: str
    output_name: str

    def count(self, usage: Json) -> Usage:
        details = usage.get(f"{self.input_name}_details")
        # DeepSeek and Moonshot have names of their own.
        read = max(
            tokens(details, "cached_tokens"),
            tokens(usage, "prompt_cache_hit_tokens"),
            tokens(usage, "cached_tokens"),
        )
        written = tokens(details, "cache_write_tokens")
        uncached = max(tokens(usage, self.input_name) - read - written, 0)
        output, reasoning = tokens(usage, self.output_name), self._named_reasoning(usage)
        # xAI and Gemini leave reasoning out of the output, though not out of the total.
        output = max(
            output + reasoning * (reasoning > output),
            tokens(usage, "total_tokens") - uncached - read - written,
        )
        return Usage(input=uncached, output=output, cache_read=read, cache_write=written)

    def long_writes(self, usage: Json) -> int:
        details = usage.get(f"{self.input_name}_details")
        return tokens(details, "cache_write_tokens_details", "ttl_12h_tokens")

    def reasoning(self, usage: Json) -> int:
        unnamed = self.count(usage).output - tokens(usage, self.output_name)
        return max(self._named_reasoning(usage), unnamed)

    def _named_reasoning(self, usage: Json) -> int:
        named = tokens(usage, f"{self.output_name}_details", "reasoning_tokens")
        return named or tokens(usage, "reasoning_tokens")
