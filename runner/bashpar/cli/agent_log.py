"""A hosted agent's log on a terminal."""

import json
from collections.abc import Iterator

from bashpar.agents.builtin.turns import dig, objects, string
from bashpar.agents.builtin.web import parse_json
from bashpar.agents.hosted.shapes import LogPage
from bashpar.cli.output import say
from bashpar.client import Client
from bashpar.client.client import api_path
from bashpar.tables import printable
from bashpar.web.colours import plain

_CALL_CHARS = 200


class LogPrinter:
    """With `condense`, Claude Code's events are cut down to what it said and called."""

    def __init__(self, client: Client, run_id: str, *, condense: bool = False) -> None:
        self._client, self._run_id, self._condense = client, run_id, condense
        self._offset, self._unfinished_line = 0, ""

    def print_more(self, *, last: bool) -> None:
        path = api_path("runs", self._run_id, "agent-log", offset=self._offset)
        page = self._client.get(path, LogPage)
        if page.dropped:
            say(f"[bashpar] {page.dropped:,} bytes are no longer kept")
        text, self._offset = page.text, page.next
        if self._condense:
            lines = (self._unfinished_line + text).split("\n")
            self._unfinished_line = "" if last else lines.pop()
            text = "".join(f"{step}\n" for line in lines for step in _steps(line) if step)
        print(printable(plain(text), multiline=True), end="", flush=True)


def _steps(line: str) -> Iterator[str]:
    event = parse_json(line)
    if not (kind := dig(event, "type")):
        yield line
    elif kind == "result" and dig(event, "is_error"):
        yield string(dig(event, "result")) or line
    elif kind == "assistant":
        for block in objects(dig(event, "message", "content")):
            if block.get("type") == "tool_use":
                args = json.dumps(block.get("input"), ensure_ascii=False)
                name = string(block.get("name")).removeprefix("mcp__bashpar__")
                yield f"> {name} {args:.{_CALL_CHARS}}"
            else:
                yield string(block.get("text"))
