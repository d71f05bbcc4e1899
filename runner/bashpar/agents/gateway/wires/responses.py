"""OpenAI's Responses format."""

from collections.abc import Callable

from bashpar.agents.gateway.wires.base import (
    PROBE_PROMPT,
    Json,
    OpenAiWire,
    Reading,
    Rules,
    Shape,
    Voice,
    dig,
    objects,
    require_inline,
    vet_parts,
)
from bashpar.errors import ForbiddenError


def _vet_tools(holder: Json) -> None:
    vet_parts(holder.get("tools"), _TOOLS, "tool")


def _vet_tool_search(tool: Json) -> None:
    if tool.get("execution") != "client":
        raise ForbiddenError('the gateway allows tool_search only with execution "client"')


def _vet_file(part: Json) -> None:
    require_inline(part.get("file_url") or part.get("file_data"))


def _vet_message(item: Json) -> None:
    # An item with neither type nor content names something that the provider stored.
    if "content" not in item:
        raise ForbiddenError("the gateway allows no reference to a stored item; send the item")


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
    "input_text": Shape("text"),
    "output_text": Shape("text annotations logprobs parsed"),
    "refusal": Shape("refusal"),
    "input_image": Shape("detail image_url", lambda part: require_inline(part.get("image_url"))),
    "input_file": Shape("detail file_data file_url filename", _vet_file),
    **dict.fromkeys(["reasoning_text", "summary_text", "text"], Shape("text")),
}


def _item(check: Callable[[Json], None] | None = None) -> Shape:
    """Each kind of item is checked as a message too, since a server may take it for one."""

    def vet(item: Json) -> None:
        vet_parts(item.get("content"), _PARTS, "content part")
        vet_parts(item.get("summary"), _PARTS, "content part")
        if check:
            check(item)

    keys = """action arguments call_id caller content encrypted_content environment execution format
        id input internal_chat_message_metadata_passthrough max_output_length name namespace
        operation output parsed_arguments phase role signature status summary tools"""
    return Shape(keys, vet)


_ITEMS: Rules = {
    **dict.fromkeys([None, "message"], _item(_vet_message)),
    **dict.fromkeys(["function_call_output", "custom_tool_call_output"], _item(_vet_output)),
    **dict.fromkeys(["tool_search_output", "additional_tools"], _item(_vet_tools)),
    **dict.fromkeys(
        """apply_patch_call apply_patch_call_output compaction compaction_trigger custom_tool_call
        function_call local_shell_call local_shell_call_output reasoning shell_call
        shell_call_output tool_search_call""".split(),  # noqa: SIM905
        _item(),
    ),
}
_DELTAS: dict[str, Voice] = {
    "response.output_text.delta": "text",
    "response.reasoning_text.delta": "reasoning",
    "response.reasoning_summary_text.delta": "reasoning",
    "response.function_call_arguments.delta": "tool",
    "response.custom_tool_call_input.delta": "tool",
}


class Responses(OpenAiWire):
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
    input_name, output_name = "input_tokens", "output_tokens"

    def vet(self, body: Json) -> None:
        _vet_tools(body)
        vet_parts(body.get("instructions"), _ITEMS, "input item")
        vet_parts(body.get("input"), _ITEMS, "input item")

    def probe(self, model: str) -> Json:
        return {"model": model, "input": PROBE_PROMPT, "store": False}

    def read_event(self, event: Json) -> Reading:
        kind = str(event.get("type"))
        if kind in _DELTAS:
            return Reading(said=[(_DELTAS[kind], event.get("delta"))])
        if kind not in ("response.completed", "response.incomplete", "response.failed", "error"):
            return Reading()
        return Reading(
            usage=dig(event, "response", "usage"),
            final=True,
            end="done",
            error=kind in ("response.failed", "error")
            and (dig(event, "response", "error") or event.get("error") or event),
            tier=dig(event, "response", "service_tier"),
        )

    def read_reply(self, reply: Json) -> Reading:
        said: list[tuple[Voice, object]] = []
        for item in objects(reply.get("output")):
            voice: Voice = "reasoning" if item.get("type") == "reasoning" else "text"
            parts = [*objects(item.get("summary")), *objects(item.get("content"))]
            said += [(voice, part.get("text")) for part in parts]
            said.append(("tool", item.get("arguments") or item.get("input")))
        return Reading(
            said,
            reply.get("usage"),
            final=True,
            error=reply.get("error"),
            tier=reply.get("service_tier"),
        )
