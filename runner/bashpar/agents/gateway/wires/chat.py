"""OpenAI's Chat Completions format, which local model servers speak as well."""

from bashpar.agents.gateway.wires.base import (
    Json,
    OpenAiWire,
    Reading,
    Rules,
    Shape,
    dig,
    objects,
    require_inline,
    vet_parts,
)
from bashpar.errors import ForbiddenError


def _vet_image(part: Json) -> None:
    require_inline(dig(part, "image_url", "url"))
    _IMAGE(part["image_url"])


def _vet_file(part: Json) -> None:
    require_inline(dig(part, "file", "file_data"))
    _FILE(part["file"])


_IMAGE, _FILE = Shape("url detail"), Shape("file_data filename")
_PARTS: Rules = {
    "text": Shape("text"),
    "refusal": Shape("refusal"),
    "image_url": Shape("image_url", _vet_image),
    "file": Shape("file", _vet_file),
}
_MESSAGE = Shape(
    """annotations content extra_content function_call name partial prefix provider_specific_fields
    reasoning reasoning_content reasoning_details refusal role thinking_blocks tool_call_id
    tool_calls""",
    lambda message: vet_parts(message.get("content"), _PARTS, "content part"),
)


class Chat(OpenAiWire):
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
    input_name, output_name = "prompt_tokens", "completion_tokens"

    def vet(self, body: Json) -> None:
        if body.get("n") not in (None, 1):
            raise ForbiddenError("the gateway allows one choice for each request; leave out n")
        vet_parts(body.get("tools"), {"function": None, "custom": None}, "tool")
        vet_parts(body.get("messages"), {None: _MESSAGE, "message": _MESSAGE}, "message")

    def read_event(self, event: Json) -> Reading:
        return _read(event, "delta")

    def read_reply(self, reply: Json) -> Reading:
        return _read(reply, "message")

    def metered(self, body: Json) -> Json:
        return body | {"stream_options": {"include_usage": True}} if body.get("stream") else body

    def only_usage(self, event: Json) -> bool:
        return bool(event.get("usage")) and not event.get("choices")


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
        error=chunk.get("error") or choice.get("error") or choice.get("finish_reason") == "error",
        tier=chunk.get("service_tier"),
    )
