"""Turns what a person types into commands, and into a tool's arguments."""

import contextlib
import json
import re
import shlex
import sys
from collections.abc import Callable, Iterator
from typing import Any

from bashpar.errors import InvalidError
from bashpar.wire import Tool

_HEREDOC = re.compile(r"""(?<!<)<<-?\s*(['"]?)([A-Za-z_]\w*)\1""")


def whole_command(first_line: str, next_line: Callable[[], str]) -> str:
    """Read on through a trailing backslash or a here-document, as a shell's prompt would."""
    lines = [first_line]
    while lines[-1].endswith("\\"):
        lines.append(next_line())
    for _, terminator in _HEREDOC.findall("\n".join(lines)):
        lines.append(next_line())
        while lines[-1].strip() != terminator:
            lines.append(next_line())
    return "\n".join(lines)


def tool_args(tool: Tool, text: str) -> dict[str, Any]:
    """Read a JSON object, or NAME=VALUE pairs whose values are JSON unless they are strings."""
    try:
        if text.lstrip().startswith("{"):
            return dict(json.loads(text))
        args = {}
        for pair in shlex.split(text):
            name, equals, value = pair.partition("=")
            if not equals:
                raise ValueError(f"{pair!r} has no '='")
            schema = tool.input_schema.get("properties", {}).get(name, {})
            args[name] = value if schema.get("type", "string") == "string" else json.loads(value)
    except ValueError as error:
        raise InvalidError(f"{error}; type {usage(tool)}, or a JSON object") from None
    return args


def usage(tool: Tool) -> str:
    properties = tool.input_schema.get("properties", {})
    pairs = [f"{name}=<{schema.get('type', 'value')}>" for name, schema in properties.items()]
    return " ".join([f":{'submit' if tool.goal else tool.name}", *pairs])


def typed_lines(prompt: str) -> Iterator[str]:
    """Yield each line of the input, up to `exit`. Only a terminal is prompted."""
    if at_terminal := sys.stdin.isatty():
        import readline  # noqa: F401  (gives `input` its editing and history)
    with contextlib.suppress(EOFError):
        while (line := input(prompt if at_terminal else "")).strip() != "exit":
            yield line
