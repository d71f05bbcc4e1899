"""Comparing an entrant's JSON with what was expected."""

import json
from typing import Any

from bashpar.kit import UnreadableError

# Where Python gives up on nesting, or on a long number, depends on its version and settings.
_MOST_BRACKETS = 600
_MOST_DIGITS = 100


def read_json(text: str, what: str) -> Any:
    if text.count("[") + text.count("{") > _MOST_BRACKETS:
        raise UnreadableError(f"{what} holds far more lists and objects than it should.")
    try:
        return json.loads(text, parse_int=lambda digits: int(digits[:_MOST_DIGITS]))
    except ValueError:
        raise UnreadableError(f"{what} is not one valid JSON value.") from None


def first_difference(expected: Any, found: Any) -> list[str | int] | None:
    """Return the path to where they part, or None if they are equal. 1, 1.0 and true all differ."""
    if type(expected) is not type(found):
        return []
    if isinstance(expected, list):
        expected, found = dict(enumerate(expected)), dict(enumerate(found))
    if not isinstance(expected, dict):
        return None if expected == found else []
    for key in sorted(expected.keys() | found.keys()):
        both = key in expected and key in found
        path = first_difference(expected[key], found[key]) if both else []
        if path is not None:
            return [key, *path]
    return None
