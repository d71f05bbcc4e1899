"""Records random sessions, and merges each new state with the first that it doesn't contradict."""

import json
import random
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

Tree = dict[str, tuple[str, "Tree"]]
"""What was seen after some commands: for each next command, its reply and what followed."""


def attempt(brief: str, feedback: list[str], ask: Callable[..., Any]) -> dict[str, Any]:
    sheet = json.loads(Path("device.json").read_text())
    commands, count = sheet["commands"], sheet["states"]
    sessions = [json.loads(text[text.index("{") :]) for text in feedback]
    draws = random.Random(0)
    with suppress(EOFError):
        while True:
            sent = draws.choices(commands, k=count)
            sessions.append({"commands": sent, "replies": ask("session", commands=sent)})
    root: Tree = {}
    for session in sessions:
        tree = root
        for command, reply in zip(session["commands"], session["replies"], strict=True):
            tree = tree.setdefault(command, (reply, {}))[1]

    guesses = random.Random(len(feedback))
    kept, states = [root], []
    for tree in kept:
        state = {}
        for command in commands:
            reply, after = tree.get(command, (guesses.choice(sheet["replies"]), {}))
            alike = [number for number, other in enumerate(kept) if _agree(other, after)]
            if not alike and len(kept) < count:
                alike = [len(kept)]
                kept.append(after)
            state[command] = {"reply": reply, "next": (alike or [guesses.randrange(count)])[0]}
        states.append(state)
    return {"states": states}


def _agree(one: Tree, other: Tree) -> bool:
    return all(
        reply == other[command][0] and _agree(after, other[command][1])
        for command, (reply, after) in one.items()
        if command in other
    )
