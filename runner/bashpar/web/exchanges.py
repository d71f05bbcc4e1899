"""What a hosted agent and its model said to each other, as labelled texts."""

from collections.abc import Iterator, Mapping
from typing import Any

from bashpar.agents.gateway.transcript import Reply

_FIELDS = {"system": "system", "instructions": "system", "messages": "user", "input": "user"}
_OWN_ROLES = ("system", "developer", "user")


def sent(payload: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Yield a request's new messages, but not the replies and results that it only repeats."""
    for field, default_role in _FIELDS.items():
        numbers = payload["request"].get(field, [])
        for number in numbers if isinstance(numbers, list) else [numbers]:
            piece = payload["pieces"].get(str(number))
            role = piece.get("role", default_role) if isinstance(piece, dict) else default_role
            if role in _OWN_ROLES and (words := _words(piece)):
                yield role, words


def replied(text: str, meta: Mapping[str, Any]) -> list[tuple[str, str]]:
    said = Reply(text, meta).said() if text else {}
    texts = [("reasoning", said.get("reasoning", "")), ("text", said.get("text", ""))]
    if has_failed(meta) and not any(said.values()):
        texts = [("error", text)]
    return [(label, words) for label, words in texts if words]


def has_failed(meta: Mapping[str, Any]) -> bool:
    return bool(meta.get("failed")) or (meta.get("status") or 0) >= 400


def _words(piece: object) -> str:
    content = piece.get("content", [piece]) if isinstance(piece, dict) else piece
    if not isinstance(content, list):
        return content if isinstance(content, str) else ""
    parts = (part.get("text") for part in content if isinstance(part, dict))
    return "\n".join(part for part in parts if isinstance(part, str))
