"""A model's turn, and the readers that find its pieces in a reply of any shape."""

import json
import re
from collections.abc import Iterable
from dataclasses import astuple, dataclass, field
from typing import Any
from uuid import uuid4

from .web import Json, parse_json

_MAX_NAME_CHARS = 64


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    args: object
    """As the model gave them, which may be anything."""
    given: Json = field(default_factory=dict)
    """The call as it stood in the reply."""

    @property
    def valid_args(self) -> Json:
        """Servers refuse a conversation that holds the broken arguments they gave out."""
        return self.args if isinstance(self.args, dict) else {}

    @property
    def arguments(self) -> str:
        return json.dumps(self.valid_args, ensure_ascii=False)


@dataclass(frozen=True)
class ModelTurn:
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    tokens: Tokens = Tokens()
    stop: str = ""
    """Why the reply ended, in the provider's word."""
    cut: bool = False
    """It ran into a limit on tokens."""
    with_thinking: list[Json] | None = None
    """The turn as messages with the model's thinking, which is void once the past is edited."""
    reasoning: str = ""
    """Unsigned, so it outlasts an edit. DeepSeek refuses a call that comes back without it."""

    @property
    def usable(self) -> bool:
        return bool(self.calls or (self.text and not self.cut))


def read_calls(found: Iterable[Json], *paths: str, cut: bool) -> list[ToolCall]:
    """Make calls that any server takes back. Dotted paths lead to the id, name and arguments."""
    calls: dict[str, ToolCall] = {}
    for given in found:
        given_id, name, args = (dig(given, *path.split(".")) for path in paths)
        is_fit = isinstance(given_id, str) and given_id and given_id not in calls
        # Mistral takes only ids of nine letters and digits.
        call_id = given_id if is_fit else uuid4().hex[:9]
        valid_name = re.sub(r"[^A-Za-z0-9_-]", "_", string(name))[:_MAX_NAME_CHARS] or "unnamed"
        parsed = parse_json(args.strip() or "{}") if isinstance(args, str) else args
        calls[call_id] = ToolCall(call_id, valid_name, {} if args is None else parsed, given)
    # Servers close the JSON of a call that was cut off, and half an answer would be scored.
    return list(calls.values())[: -1 if cut else None]


def read_text(content: object) -> str:
    """Read a string, a part, or a list of either. Thinking is no text."""
    if isinstance(content, list):
        return "".join(map(read_text, content))
    if isinstance(content, dict):
        is_thinking = re.search("thinking|reasoning", string(content.get("type")))
        return "" if is_thinking else read_text(content.get("text") or content.get("refusal"))
    return string(content)


def read_openai_tokens(usage: object, input_name: str, output_name: str) -> Tokens:
    details = f"{input_name}_details"
    read = count(usage, details, "cached_tokens") or count(usage, "prompt_cache_hit_tokens")
    written, prompt = count(usage, details, "cache_write_tokens"), count(usage, input_name)
    # xAI and Gemini count reasoning in the total alone.
    beyond_prompt = count(usage, "total_tokens") - prompt if prompt else 0
    output = max(count(usage, output_name), beyond_prompt)
    return Tokens(max(prompt - read - written, 0), output, read, written)


def dig(value: object, *keys: str) -> Any:
    """Follow the keys. None where the value has another shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def count(value: object, *keys: str) -> int:
    found = dig(value, *keys)
    return int(found) if type(found) in (int, float) and 0 < found < 2**31 else 0


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def objects(value: object) -> list[Json]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, dict)]
