"""Anthropic's Messages format."""

from bashpar.agents.gateway.wires.base import (
    LEAST_OUTPUT_TOKENS,
    Json,
    Reading,
    Rules,
    Shape,
    Voice,
    Wire,
    dig,
    objects,
    tokens,
    vet_parts,
)
from bashpar.rules.usage import Usage

_TOOLS: Rules = dict.fromkeys(
    [
        None,
        "custom",
        "bash_20241022",
        "bash_20250124",
        "memory_20250818",
        "text_editor_20241022",
        "text_editor_20250124",
        "text_editor_20250429",
        "text_editor_20250728",
    ]
)


def _vet_content(holder: Json) -> None:
    vet_parts(holder.get("content"), _BLOCKS, "content block")


def _vet_source(block: Json) -> None:
    vet_parts(block.get("source"), _SOURCES, "source")


_SOURCES: Rules = {
    "base64": Shape("data media_type"),
    "text": Shape("data media_type"),
    "content": Shape("content", _vet_content),
}
_ADDED_TOOLS: Rules = {
    "tool_reference": None,
    "tool_definition": lambda tool: vet_parts(tool.get("definition"), _TOOLS, "tool"),
}
_BLOCKS: Rules = {
    "text": Shape("text citations"),
    "thinking": Shape("thinking signature"),
    "redacted_thinking": Shape("data"),
    "tool_use": Shape("id input name caller toolset_name"),
    "tool_reference": Shape("tool_name"),
    "tool_removal": Shape("tool"),
    "tool_result": Shape("content is_error status tool_use_id toolset_name", _vet_content),
    "search_result": Shape("citations content source title", _vet_content),
    "image": Shape("source transformations", _vet_source),
    "document": Shape("citations context source title", _vet_source),
    "tool_addition": Shape(
        "tool", lambda block: vet_parts(block.get("tool"), _ADDED_TOOLS, "added tool")
    ),
    "compaction": Shape(
        "content encrypted_content signature tool_changes",
        lambda block: vet_parts(block.get("tool_changes"), _BLOCKS, "tool change"),
    ),
}
_MESSAGE = Shape("clear_at content output_config role", _vet_content)


class Messages(Wire):
    api = "messages"
    path = "/messages"
    fields = frozenset(
        """cache_control compaction context_management diagnostics max_tokens messages metadata
        model output_config output_format service_tier speed stop_sequences stream system
        temperature thinking tool_choice tools top_k top_p""".split()  # noqa: SIM905
    )
    headers = frozenset({"anthropic-beta", "anthropic-version"})
    limit_fields = ("max_tokens",)

    def vet(self, body: Json) -> None:
        vet_parts(body.get("tools"), _TOOLS, "tool")
        vet_parts(body.get("system"), _BLOCKS, "content block")
        vet_parts(body.get("messages"), {None: _MESSAGE, "message": _MESSAGE}, "message")

    def read_event(self, event: Json) -> Reading:
        match event.get("type"):
            case "message_start":
                usage = dig(event, "message", "usage")
                return Reading(usage=usage, tier=dig(usage, "speed"))
            case "content_block_delta":
                return Reading(said=_said(event.get("delta")))
            case "message_delta":
                return Reading(usage=event.get("usage"), final=True)
            case "message_stop":
                return Reading(end="done")
            case "error":
                return Reading(error=event.get("error") or True)
        return Reading()

    def read_reply(self, reply: Json) -> Reading:
        said = [piece for block in objects(reply.get("content")) for piece in _said(block)]
        usage = reply.get("usage")
        return Reading(
            said=said, usage=usage, final=True, error=reply.get("error"), tier=dig(usage, "speed")
        )

    def count(self, usage: Json) -> Usage:
        return sum(
            (
                Usage(
                    input=tokens(part, "input_tokens"),
                    output=tokens(part, "output_tokens"),
                    cache_read=tokens(part, "cache_read_input_tokens"),
                    cache_write=tokens(part, "cache_creation_input_tokens"),
                )
                for part in _billed_parts(usage)
            ),
            Usage(),
        )

    def long_writes(self, usage: Json) -> int:
        parts = _billed_parts(usage)
        return sum(tokens(part, "cache_creation", "ephemeral_1h_input_tokens") for part in parts)

    def reasoning(self, usage: Json) -> int:
        return tokens(usage, "output_tokens_details", "thinking_tokens")

    def least_output(self, body: Json) -> int:
        # The provider refuses a limit that leaves no room beyond the thinking budget.
        return tokens(body, "thinking", "budget_tokens") + LEAST_OUTPUT_TOKENS

    def credentials(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})


def _said(block: object) -> list[tuple[Voice, object]]:
    return [
        ("text", dig(block, "text")),
        ("reasoning", dig(block, "thinking")),
        ("tool", dig(block, "partial_json") or dig(block, "input")),
    ]


def _billed_parts(usage: Json) -> list[Json]:
    # Compactions are billed, yet left out of the top-level counts.
    iterations = objects(usage.get("iterations"))
    return [usage, *(part for part in iterations if part.get("type") == "compaction")]
