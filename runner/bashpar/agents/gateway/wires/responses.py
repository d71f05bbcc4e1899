"""OpenAI's Responses format."""

from bashpar.agents.gateway.wires.base import (
    PROBE_PROMPT,
    Json,
    Reading,
    Rules,
    Voice,
    Wire,
    count_inclusive,
    dig,
    objects,
    require_inline,
    vet_parts,
)
from bashpar.errors import ForbiddenError
from bashpar.rules.usage import Usage


def _vet_tools(holder: Json) -> None:
    vet_parts(holder.get("tools"), _TOOLS, "tool")


def _vet_tool_search(tool: Json) -> None:
    if tool.get("execution") != "client":
        raise ForbiddenError('the gateway allows tool_search only with execution "client"')


def _vet_file(part: Json) -> None:
    require_inline(part.get("file_url") or part.get("file_id") or part.get("file_data"))


def _vet_message(item: Json) -> None:
    # An item with neither type nor content names something that the provider stored.
    if "content" not in item:
        raise ForbiddenError("the gateway allows no reference to a stored item; send the item")
    vet_parts(item["content"], _PARTS, "content part")


def _vet_output(item: Json) -> None:
    vet_parts(item.get("output"), _PARTS, "content part")


_TOOLS: Rules = {
    "function": None,
    "custom": None,
    "local_shell": None,
    "apply_patch": None,
    "shell": lambda tool: vet_parts(tool.get("environment") or {}, {"local": None}, "environment"),
    "namespace": _vet_tools,
    "tool_search": _vet_tool_search,
}
_PARTS: Rules = {
    "input_text": None,
    "output_text": None,
    "refusal": None,
    "input_image": lambda part: require_inline(part.get("file_id") or part.get("image_url")),
    "input_file": _vet_file,
}
_ITEMS: Rules = {
    None: _vet_message,
    "message": _vet_message,
    "reasoning": None,
    "compaction": None,
    "compaction_trigger": None,
    "function_call": None,
    "function_call_output": _vet_output,
    "custom_tool_call": None,
    "custom_tool_call_output": _vet_output,
    "local_shell_call": None,
    "local_shell_call_output": None,
    "shell_call": None,
    "shell_call_output": None,
    "apply_patch_call": None,
    "apply_patch_call_output": None,
    "tool_search_call": None,
    "tool_search_output": _vet_tools,
    "additional_tools": _vet_tools,
}
_DELTAS: dict[str, Voice] = {
    "response.output_text.delta": "text",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.function_call_arguments.delta": "tool",
    "response.custom_tool_call_input.delta": "tool",
}


class Responses(Wire):
    api = "responses"
    path = "/responses"
    fields = frozenset(
        """client_metadata context_management include input instructions max_output_tokens
        max_tool_calls metadata model parallel_tool_calls prompt_cache_key prompt_cache_options
        prompt_cache_retention reasoning safety_identifier service_tier store stream
        stream_options temperature text tool_choice tools top_logprobs top_p truncation
        user""".split()  # noqa: SIM905
    )
    limit_fields = ("max_output_tokens",)

    def vet(self, body: Json) -> None:
        _vet_tools(body)
        vet_parts(body.get("input"), _ITEMS, "input item")

    def probe(self, model: str) -> Json:
        return {"model": model, "max_output_tokens": 16, "input": PROBE_PROMPT, "store": False}

    def read_event(self, event: Json) -> Reading:
        kind = str(event.get("type"))
        if kind in _DELTAS:
            return Reading(said=[(_DELTAS[kind], event.get("delta"))])
        if kind not in ("response.completed", "response.incomplete", "response.failed", "error"):
            return Reading()
        return Reading(
            usage=dig(event, "response", "usage"),
            final=True,
            end="error" if kind in ("response.failed", "error") else "done",
            tier=dig(event, "response", "service_tier"),
        )

    def read_reply(self, reply: Json) -> Reading:
        said: list[tuple[Voice, object]] = []
        for item in objects(reply.get("output")):
            voice: Voice = "reasoning" if item.get("type") == "reasoning" else "text"
            parts = [*objects(item.get("summary")), *objects(item.get("content"))]
            said += [(voice, part.get("text")) for part in parts]
            said.append(("tool", item.get("arguments") or item.get("input")))
        return Reading(said, reply.get("usage"), final=True, tier=reply.get("service_tier"))

    def count(self, usage: Json) -> Usage:
        return count_inclusive(usage, "input_tokens", "output_tokens")
