"""Asking a model for its next turn, in each of three wire formats."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from .turns import (
    ModelTurn,
    Tokens,
    ToolCall,
    count,
    dig,
    objects,
    read_calls,
    read_openai_tokens,
    read_text,
    string,
)
from .web import HttpError, Json, fetch

ANTHROPIC_MAX_TOKENS = 16_000
"""The default for the Messages API, which refuses a request without a limit."""
LEAST_REPLY_TOKENS = 16
"""The Responses API takes no lower limit."""
Request = tuple[str, Json]
"""A path and the fields of a body, of which the empty ones are left out."""
Results = Sequence[tuple[ToolCall, str]]


@dataclass
class Model(ABC):
    base_url: str
    """Up to and including /v1."""
    name: str
    key: str | None = field(default=None, repr=False)
    effort: str | None = None
    max_tokens: int | None = None
    temperature: float | None = None
    timeout_s: float | None = 1800

    def ask(self, system: str, messages: Sequence[Json], tools: Sequence[Json]) -> ModelTurn:
        """Ask once. Raise HttpError unless a model's reply comes, if only an empty one."""
        path, fields = self._request(system, list(messages), tools)
        body = {"model": self.name} | {name: value for name, value in fields.items() if value}
        if self.temperature is not None:
            body["temperature"] = self.temperature
        url = self.base_url.rstrip("/") + path
        reply = fetch(url, body, self._headers(), self.timeout_s)
        if not reply.get("error") and (turn := self._turn(reply)):
            return turn
        # OpenRouter has sent its 200 by the time that it fails, and puts the status in the body.
        status = count(reply, "error", "code")
        detail = json.dumps(reply.get("error") or reply, ensure_ascii=False)[:500]
        raise HttpError(url, status if 400 <= status < 600 else 200, f"no model's reply: {detail}")

    def terse(self) -> "Model":
        """Return the model for a request whose reply doesn't matter."""
        return replace(self, max_tokens=LEAST_REPLY_TOKENS)

    @abstractmethod
    def said(self, turn: ModelTurn) -> list[Json]:
        """Word a turn as messages, without its thinking."""

    @abstractmethod
    def results(self, results: Results) -> list[Json]:
        """Word the results of a turn's calls as messages."""

    @abstractmethod
    def _request(self, system: str, messages: list[Json], tools: Sequence[Json]) -> Request:
        """Word a prompt as a request."""

    @abstractmethod
    def _turn(self, reply: Json) -> ModelTurn | None:
        """None if the reply is a failure, or isn't of this format."""

    def _headers(self) -> dict[str, str]:
        return {"authorization": f"Bearer {self.key}"} if self.key else {}


@dataclass
class Chat(Model):
    limit_field: str = "max_tokens"
    """Ollama and Mistral know no other. OpenAI's refusal of it names the newer field."""

    def ask(self, system: str, messages: Sequence[Json], tools: Sequence[Json]) -> ModelTurn:
        newer = "max_completion_tokens"
        try:
            return super().ask(system, messages, tools)
        except HttpError as error:
            if not self.max_tokens or self.limit_field == newer or newer not in error.detail:
                raise
        self.limit_field = newer
        return super().ask(system, messages, tools)

    def said(self, turn: ModelTurn) -> list[Json]:
        calls = [
            {"id": c.id, "type": "function", "function": {"name": c.name, "arguments": c.arguments}}
            # Gemini refuses a call without the signature that it keeps there.
            | _picked(c.given, "extra_content")
            for c in turn.calls
        ]
        message = {"role": "assistant", "content": _text_of(turn)}
        more = {"tool_calls": calls, "reasoning_content": turn.reasoning}
        return [message | _picked(more, *more)]

    def results(self, results: Results) -> list[Json]:
        return [{"role": "tool", "tool_call_id": c.id, "content": text} for c, text in results]

    def _request(self, system: str, messages: list[Json], tools: Sequence[Json]) -> Request:
        return "/chat/completions", {
            "messages": [{"role": "system", "content": system}, *messages],
            "tools": [{"type": "function", "function": _tool(t, "parameters")} for t in tools],
            "reasoning_effort": self.effort,
            self.limit_field: self.max_tokens,
        }

    def _turn(self, reply: Json) -> ModelTurn | None:
        choice = next(iter(objects(reply.get("choices"))), {})
        message, stop = choice.get("message"), string(choice.get("finish_reason"))
        if not isinstance(message, dict) or choice.get("error") or stop == "error":
            return None
        cut = stop in ("length", "model_length")
        found = objects(message.get("tool_calls"))
        calls = read_calls(found, "id", "function.name", "function.arguments", cut=cut)
        text = read_text(message.get("content") or message.get("refusal")).strip()
        tokens = read_openai_tokens(reply.get("usage"), "prompt_tokens", "completion_tokens")
        reasoning = string(message.get("reasoning_content"))
        turn = ModelTurn(text, calls, tokens, stop, cut, reasoning=reasoning)
        thinking = _picked(message, "reasoning", "reasoning_details", "thinking_blocks")
        return replace(turn, with_thinking=[self.said(turn)[0] | thinking]) if thinking else turn


class Responses(Model):
    def said(self, turn: ModelTurn) -> list[Json]:
        # An item's own id is left out, since it is refused without the reasoning that led to it.
        message = [{"role": "assistant", "content": text}] if (text := _text_of(turn)) else []
        return [*message, *map(_function_call, turn.calls)]

    def results(self, results: Results) -> list[Json]:
        return [{"type": "function_call_output", "call_id": c.id, "output": t} for c, t in results]

    def _request(self, system: str, messages: list[Json], tools: Sequence[Json]) -> Request:
        functions = [{"type": "function", "strict": False} | _tool(t, "parameters") for t in tools]
        return "/responses", {
            "instructions": system,
            "input": messages,
            "tools": functions,
            "reasoning": self.effort and {"effort": self.effort},
            "max_output_tokens": self.max_tokens,
        }

    def _turn(self, reply: Json) -> ModelTurn | None:
        status = string(reply.get("status"))
        if "output" not in reply or status in ("failed", "cancelled", "queued", "in_progress"):
            return None
        items = objects(reply["output"])
        tokens = read_openai_tokens(reply.get("usage"), "input_tokens", "output_tokens")
        # llama.cpp and Ollama call every reply completed.
        cut = status == "incomplete" or tokens.output == self.max_tokens
        found = (item for item in items if item.get("type") == "function_call")
        calls = read_calls(found, "call_id", "name", "arguments", cut=cut)
        text = read_text([item.get("content") for item in items if item.get("type") == "message"])
        stop = string(dig(reply, "incomplete_details", "reason")) or status
        return ModelTurn(text.strip(), calls, tokens, stop, cut, _items_with_thinking(items, calls))


class Messages(Model):
    def said(self, turn: ModelTurn) -> list[Json]:
        blocks = [{"type": "text", "text": text}] if (text := _text_of(turn)) else []
        return [{"role": "assistant", "content": [*blocks, *map(_tool_use, turn.calls)]}]

    def results(self, results: Results) -> list[Json]:
        blocks = [{"type": "tool_result", "tool_use_id": c.id, "content": t} for c, t in results]
        return [{"role": "user", "content": blocks}]

    def _request(self, system: str, messages: list[Json], tools: Sequence[Json]) -> Request:
        return "/messages", {
            "system": system,
            "messages": messages,
            "tools": [_tool(tool, "input_schema") for tool in tools],
            "max_tokens": self.max_tokens or ANTHROPIC_MAX_TOKENS,
            "cache_control": {"type": "ephemeral"},
            "thinking": self.effort and {"type": "adaptive"},
            "output_config": self.effort and {"effort": self.effort},
        }

    def _turn(self, reply: Json) -> ModelTurn | None:
        if "content" not in reply:
            return None
        blocks, stop = objects(reply["content"]), string(reply.get("stop_reason"))
        cut = stop in ("max_tokens", "model_context_window_exceeded", "refusal")
        found = (block for block in blocks if block.get("type") == "tool_use")
        calls = read_calls(found, "id", "name", "input", cut=cut)
        text = read_text(reply["content"]).strip()
        names = ("input", "output", "cache_read_input", "cache_creation_input")
        tokens = Tokens(*(count(reply, "usage", f"{name}_tokens") for name in names))
        return ModelTurn(text, calls, tokens, stop, cut, _blocks_with_thinking(blocks, calls))

    def _headers(self) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": self.key} if self.key else {})


APIS: dict[str, type[Model]] = {"chat": Chat, "responses": Responses, "messages": Messages}


def _text_of(turn: ModelTurn) -> str:
    """Servers refuse an empty turn, even their own."""
    return turn.text or ("" if turn.calls else "(no reply)")


def _tool(tool: Json, schema_key: str) -> Json:
    return {
        "name": tool["name"],
        "description": tool["description"],
        schema_key: tool["input_schema"],
    }


def _picked(source: Json, *names: str) -> Json:
    return {name: source[name] for name in names if source.get(name)}


def _function_call(call: ToolCall) -> Json:
    return {
        "type": "function_call",
        "call_id": call.id,
        "name": call.name,
        "arguments": call.arguments,
    }


def _tool_use(call: ToolCall) -> Json:
    return {"type": "tool_use", "id": call.id, "name": call.name, "input": call.valid_args}


def _items_with_thinking(items: list[Json], calls: list[ToolCall]) -> list[Json] | None:
    kept = []
    for item in items:
        if call := next((call for call in calls if call.given is item), None):
            kept.append(_picked(item, "id") | _function_call(call))
        elif item.get("type") == "reasoning":
            kept.append(item)
        elif item.get("type") == "message" and (text := read_text(item.get("content"))).strip():
            content = [{"type": "output_text", "text": text, "annotations": []}]
            message = {"type": "message", "role": "assistant", "content": content}
            kept.append(_picked(item, "id", "status", "phase") | message)
    return _if_thinking(kept, "reasoning")


def _blocks_with_thinking(blocks: list[Json], calls: list[ToolCall]) -> list[Json] | None:
    kept, thinking = [], ("thinking", "redacted_thinking")
    for block in blocks:
        if call := next((call for call in calls if call.given is block), None):
            kept.append(_tool_use(call))
        elif block.get("type") in thinking:
            kept.append(block)
        elif (text := read_text(block)).strip():
            kept.append({"type": "text", "text": text})
    content = _if_thinking(kept, *thinking)
    return content and [{"role": "assistant", "content": content}]


def _if_thinking(parts: list[Json], *thinking: str) -> list[Json] | None:
    """Return the parts if some are thinking. Servers refuse thinking that led to nothing."""
    while parts and parts[-1]["type"] in thinking:
        parts = parts[:-1]
    return parts if any(part["type"] in thinking for part in parts) else None
