"""An agent's log, as the terminal shows it."""

import json
from types import SimpleNamespace

from bashpar.agents.hosted.shapes import LogPage
from bashpar.cli.agent_log import LogPrinter

CALL = {"type": "tool_use", "name": "mcp__bashpar__bash", "input": {"command": "ls"}}
EVENTS = [
    {"type": "system", "subtype": "init", "tools": ["Bash"]},
    {"type": "assistant", "message": {"content": [{"type": "text", "text": "Looking."}, CALL]}},
    {"type": "user", "message": {"content": [{"type": "tool_result", "content": "clue.txt"}]}},
    {"type": "result", "is_error": True, "result": "API Error: 400"},
]


def show(*texts, condense):
    pages = [LogPage(text, 0, 0) for text in texts]
    log = LogPrinter(SimpleNamespace(get=lambda *_: pages.pop(0)), "1", condense=condense)
    while pages:
        log.print_more(last=len(pages) == 1)


def test_colours_are_dropped_and_other_escapes_are_spelled_out(capsys):
    show("\x1b[0m⚙ \x1b[1;31mbash\x1b[0m\x1b[2J", condense=False)
    assert capsys.readouterr().out == "⚙ bash\\x1b[2J"


def test_claude_codes_events_become_a_line_for_each_step_wherever_a_page_ends(capsys):
    log = "".join(f"{json.dumps(event)}\n" for event in EVENTS) + "[bashpar] it exited"
    for cut in range(len(log)):
        show(log[:cut], log[cut:], condense=True)
        assert capsys.readouterr().out.splitlines() == [
            "Looking.",
            '> bash {"command": "ls"}',
            "API Error: 400",
            "[bashpar] it exited",
        ]
