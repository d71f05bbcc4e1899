"""Asking a model for its next turn, in each of three wire formats."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from typing import Any

from .web import HttpError, Json, fetch

ANTHROPIC_MAX_TOKENS = 16_000
"""Its API wants a limit."""


@dataclass(frozen=True)
class Tokens:
    input: int = 0
    output: int = 0
    cache_read: int = 0
    cache_write: int = 0

    def __add__(self, other: "Tokens") -> "Tokens":
        return Tokens(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    args: object
    """As the model gave them, which may be anything."""


@dataclass(frozen=True)
class Turn:
    messages: list[Json]
    """The turn as it goes back into the conversation."""
    text: str
    calls: list[ToolCall]
    tokens: Tokens


@dataclass(frozen=True)
class Model(ABC):
    base_url: str
    """Up to and including /v1."""
    name: str
    key: str | None = field(default=None, repr=False)
    effort: str | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    timeout_s: float | None = 1800

    def ask(
        self, system: str, messages: Sequence[Json], tools: Sequence[Json], *, patient: bool = True
    ) -> Turn:
        """Raise HttpError if no usable reply comes."""
        path, fields = self._request(system, list(messages), tools)
        body = {"model": self.name} | {name: value for name, value in fields.items() if value}
        if self.temperature is not None:
            body["temperature"] = self.temperature
        url = self.base_url.rstrip("/") + path
        reply = fetch(url, body, self._headers(), timeout_s=self.timeout_s, patient=patient)
        try:
            return self._turn(reply)
        except (LookupError, TypeError, AttributeError):
            raise HttpError(url, 200, f"not a model's reply: {reply!r:.300}") from None

    def calls_tools(self) -> bool:
        """Ask for one tool call, and tell whether it came. Raise HttpError without retrying."""
        schema = {"type": "object", "properties": {}}
        tool = {"name": "ready", "description": "Say that you are ready.", "input_schema": schema}
        asked = [{"role": "user", "content": "Call the tool `ready`."}]
        return bool(self.ask("Be brief.", asked, [tool], patient=False).calls)

    @abstractmethod
    def results(self, results: Sequence[tuple[ToolCall, str]]) -> list[Json]:
        """Word the results of a turn's calls as messages."""

    @abstractmethod
    def _request(
        self, system: str, messages: list[Json], tools: Sequence[Json]
    ) -> tuple[str, Json]:
        """Return the path and the fields, of which the empty ones are left out."""

    @abstractmethod
    def _turn(self, reply: Json) -> Turn: ...

    def _headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.key}"} if self.key else {}


class Chat(Model):
    def results(self, results: Sequence[tuple[ToolCall, str]]) -> list[Json]:
        return [{"role": "tool", "tool_call_id": c.id, "content": text} for c, text in results]

    def _request(
        self, system: str, messages: list[Json], tools: Sequence[Json]
    ) -> tuple[str, Json]:
        return "/chat/completions", {
            "messages": [{"role": "system", "content": system}, *messages],
            "tools": [{"type": "function", "function": _tool(t, "parameters")} for t in tools],
            "reasoning_effort": self.effort,
            "max_completion_tokens": self.max_tokens,
        }

    def _turn(self, reply: Json) -> Turn:
        message = reply["choices"][0]["message"]
        text = message.get("content") or ""
        calls = []
        for number, call in enumerate(message.get("tool_calls") or []):
            function = call["function"]
            call["id"] = call.get("id") or f"call_{number}"
            calls.append(ToolCall(call["id"], function["name"], _parsed(function.get("arguments"))))
            # Some servers refuse a conversation that holds the broken JSON they gave out.
            function["arguments"] = json.dumps(
                args if isinstance(args := calls[-1].args, dict) else {}
            )
        kept = {name: value for name, value in message.items() if value}
        tokens = _openai_tokens(reply, "prompt_tokens", "completion_tokens")
        return Turn([kept | {"role": "assistant", "content": text}], text, calls, tokens)


class Responses(Model):
    def results(self, results: Sequence[tuple[ToolCall, str]]) -> list[Json]:
        return [{"type": "function_call_output", "call_id": c.id, "output": t} for c, t in results]

    def _request(
        self, system: str, messages: list[Json], tools: Sequence[Json]
    ) -> tuple[str, Json]:
        functions = [{"type": "function", "strict": False} | _tool(t, "parameters") for t in tools]
        return "/responses", {
            "instructions": system,
            "input": messages,
            "tools": functions,
            "reasoning": self.effort and {"effort": self.effort},
            "max_output_tokens": self.max_tokens,
        }

    def _turn(self, reply: Json) -> Turn:
        items = reply["output"]
        parts = [part for item in items if item["type"] == "message" for part in item["content"]]
        calls = [
            ToolCall(item["call_id"], item["name"], _parsed(item["arguments"]))
            for item in items
            if item["type"] == "function_call"
        ]
        text = "".join(part.get("text", "") for part in parts)
        return Turn(items, text, calls, _openai_tokens(reply, "input_tokens", "output_tokens"))


class Messages(Model):
    def results(self, results: Sequence[tuple[ToolCall, str]]) -> list[Json]:
        blocks = [{"type": "tool_result", "tool_use_id": c.id, "content": t} for c, t in results]
        return [{"role": "user", "content": blocks}]

    def _request(
        self, system: str, messages: list[Json], tools: Sequence[Json]
    ) -> tuple[str, Json]:
        return "/messages", {
            "system": system,
            "messages": messages,
            "tools": [_tool(tool, "input_schema") for tool in tools],
            "max_tokens": self.max_tokens or ANTHROPIC_MAX_TOKENS,
            "cache_control": {"type": "ephemeral"},
            "thinking": self.effort and {"type": "adaptive"},
            "output_config": self.effort and {"effort": self.effort},
        }

    def _turn(self, reply: Json) -> Turn:
        blocks, usage = reply["content"], reply.get("usage") or {}
        names = ("input", "output", "cache_read_input", "cache_creation_input")
        return Turn(
            # The API refuses an empty message, even its own.
            messages=[{"role": "assistant", "content": blocks}] if blocks else [],
            text="".join(block.get("text", "") for block in blocks),
            calls=[
                ToolCall(b["id"], b["name"], b["input"]) for b in blocks if b["type"] == "tool_use"
            ],
            tokens=Tokens(*(usage.get(f"{name}_tokens") or 0 for name in names)),
        )

    def _headers(self) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": self.key} if self.key else {})


APIS: dict[str, type[Model]] = {"chat": Chat, "responses": Responses, "messages": Messages}


def _tool(tool: Json, schema_key: str) -> Json:
    return {
        "name": tool["name"],
        "description": tool["description"],
        schema_key: tool["input_schema"],
    }


def _parsed(arguments: Any) -> object:
    try:
        return json.loads(arguments or "{}")
    except (ValueError, TypeError, RecursionError):
        return arguments


def _openai_tokens(reply: Json, input_name: str, output_name: str) -> Tokens:
    usage = reply.get("usage") or {}
    details = usage.get(f"{input_name}_details") or {}
    read, written = details.get("cached_tokens") or 0, details.get("cache_write_tokens") or 0
    uncached = max((usage.get(input_name) or 0) - read - written, 0)
    return Tokens(uncached, usage.get(output_name) or 0, read, written)
