"""A tool's arguments: declared once, as the fields of a dataclass, for schema and check alike."""

import difflib
from collections.abc import Iterable, Mapping
from dataclasses import MISSING, Field, field
from typing import Any

from bashpar.formats.worlds.island.engine.action_context import RefusedError

Declared = Iterable[Field[Any]]


def number(least: int, most: int, **more: Any) -> Any:
    """`more` is further keywords of JSON Schema, such as `default` and `description`."""
    return _argument({"type": "integer", "minimum": least, "maximum": most, **more})


def one_of(choices: Iterable[str], **more: Any) -> Any:
    return _argument({"type": "string", "enum": list(choices), **more})


def input_schema(declared: Declared) -> dict[str, Any]:
    properties = {each.name: dict(each.metadata) for each in declared}
    return {
        "type": "object",
        "properties": properties,
        "required": [name for name, schema in properties.items() if "default" not in schema],
        "additionalProperties": False,
    }


def checked(args: Mapping[str, Any], declared: Declared) -> dict[str, Any]:
    """Return the arguments, or raise RefusedError with the first mistake."""
    schema = input_schema(declared)
    known = schema["properties"]
    for name in args:
        if name not in known:
            close = difflib.get_close_matches(name, known, n=1)
            fix = f"did you mean {close[0]!r}?" if close else f"it takes only {list(known)}."
            raise RefusedError(f"This tool has no argument {name[:40]!r}; {fix}")
    for name in schema["required"]:
        if name not in args:
            raise RefusedError(f"The argument {name!r} is missing; add it.")
    return {name: _value(name, value, known[name]) for name, value in args.items()}


def _argument(schema: dict[str, Any]) -> Any:
    return field(default=schema.get("default", MISSING), metadata=schema)


def _value(name: str, value: object, schema: Mapping[str, Any]) -> object:
    if "enum" in schema:
        if value not in schema["enum"]:
            raise RefusedError(f"{name} must be one of {', '.join(schema['enum'])}.")
        return value
    # Models also write 2 as "2" or 2.0.
    digits, least, most = str(value).removesuffix(".0"), schema["minimum"], schema["maximum"]
    if not (digits.isdecimal() and len(digits) < 10 and least <= int(digits) <= most):
        raise RefusedError(f"{name} must be a whole number from {least} to {most}.")
    return int(digits)
