"""OpenAI's Chat Completions format, which local model servers speak as well."""

from bashpar.agents.gateway.wires.base import (
    PROBE_PROMPT,
    Json,
    Reading,
    Rules,
    Wire,
    count_inclusive,
    dig,
    objects,
    require_inline,
    vet_parts,
)
from bashpar.errors import ForbiddenError
from bashpar.rules.usage import Usage

_PARTS: Rules = {
    "text": None,
    "refusal": None,
    "image_url": lambda part: require_inline(dig(part, "image_url", "url")),
    "file": lambda part: require_inline(dig(part, "file", "file_data")),
}


def _vet_message(message: Json) -> None:
    vet_parts(message.get("content"), _PARTS, "content part")


class Chat(Wire):
    api = "chat"
    path = "/chat/completions"
    fields = frozenset(
        """frequency_penalty function_call functions logit_bias logprobs max_completion_tokens
        max_tokens messages metadata min_p model n parallel_tool_calls presence_penalty
        prompt_cache_key prompt_cache_options prompt_cache_retention reasoning reasoning_effort
        response_format safety_identifier seed service_tier stop store stream stream_options
        temperature thinking tool_choice tools top_k top_logprobs top_p user
        verbosity""".split()  # noqa: SIM905
    )
    limit_fields = ("max_completion_tokens", "max_tokens")

    def vet(self, body: Json) -> None:
        if body.get("n") not in (None, 1):
            raise ForbiddenError("the gateway allows one choice for each request; leave out n")
        vet_parts(body.get("tools"), {"function": None, "custom": None}, "tool")
        vet_parts(body.get("messages"), {None: _vet_message, "message": _vet_message}, "message")

    def probe(self, model: str) -> Json:
        messages = [{"role": "user", "content": PROBE_PROMPT}]
        return {"model": model, "max_completion_tokens": 16, "messages": messages}

    def read_event(self, event: Json) -> Reading:
        return _read(event, "delta")

    def read_reply(self, reply: Json) -> Reading:
        return _read(reply, "message")

    def count(self, usage: Json) -> Usage:
        return count_inclusive(usage, "prompt_tokens", "completion_tokens")

    def metered(self, body: Json) -> Json:
        return body | {"stream_options": {"include_usage": True}} if body.get("stream") else body

    def unasked(self, body: Json, event: Json) -> bool:
        only_usage = bool(event.get("usage")) and not event.get("choices")
        return only_usage and not dig(body, "stream_options", "include_usage")


def _read(chunk: Json, key: str) -> Reading:
    choice = next(objects(chunk.get("choices")), {})
    message = choice.get(key)
    calls = objects(dig(message, "tool_calls"))
    return Reading(
        said=[
            ("text", dig(message, "content")),
            ("reasoning", dig(message, "reasoning_content") or dig(message, "reasoning")),
            *(("tool", dig(call, "function", "arguments")) for call in calls),
        ],
        usage=chunk.get("usage"),
        # Some servers put a running count in every chunk.
        final=key == "message" or not choice or bool(choice.get("finish_reason")),
        end="error" if chunk.get("error") else None,
        tier=chunk.get("service_tier"),
    )
