"""The agent's loop: show the model a room, run its calls, and go on until the run is over."""

import itertools
import json
import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

from .models import Model, ToolCall, Turn
from .web import HttpError, Json

SYSTEM_PROMPT = """\
You are playing one room of a competition, with the tools given. Nobody will answer questions.
Exploring is free. Every call of a goal tool counts against your score, and repeating one exactly
costs extra, so look at the evidence and check your work first. Only tool calls have any effect.
Call give_up only when you are sure that you can't clear the room: it ends the whole run."""
NUDGE = "The room isn't cleared yet. Go on by calling a tool."
# A small model calls whichever tool it read of last.
FIRST_STEP = "\n\nKeep the goal tool, {}, for when the work is done. Start with a bash call."
FORGOTTEN = "\n\n(Your earliest steps in this room are left out to save space.)"
GIVE_UP: Json = {
    "name": "give_up",
    "description": "End the whole run without clearing this room or any after it.",
    "input_schema": {
        "type": "object",
        "properties": {"reason": {"type": "string"}},
        "required": ["reason"],
    },
}
MAX_REASON_CHARS = 500
_CONTEXT_FULL = re.compile(r"context.(length|size|window)|prompt is too long", re.IGNORECASE)


class RefusedError(Exception):
    """The run turned a call down. The message is for the model."""


class Run(Protocol):
    """A run, in the shapes of the HTTP API."""

    def view(self) -> Json: ...

    def call(self, tool: str, args: Json) -> Json:
        """Raise RefusedError for a call that the run won't take."""
        ...

    def give_up(self, reason: str) -> object: ...


@dataclass
class Agent:
    model: Model
    on_turn: Callable[[Turn], object]
    """Gets each turn of the model, with its tokens, before the turn's calls are made."""
    output_chars: int = 8000
    """Of one call's output, as the model sees it."""
    nudges: int = 3
    """How often in a row the model may fail to call a tool."""
    turns_per_room: int = 200
    """Not for a world task, which is one long room with a time limit."""

    def play(self, run: Run) -> Json:
        """Play until the run is over, and return its last view.

        Raises:
            HttpError: The model can't be used. The run stays open, to be played on later.
        """
        while (view := run.view())["status"] == "live":
            if reason := self._play_room(run, view["room"]):
                run.give_up(
                    "".join(c if c.isprintable() else " " for c in reason[:MAX_REASON_CHARS])
                )
        return view

    def _play_room(self, run: Run, room: Json) -> str | None:
        """Return a reason to give up, or None once the room is behind us."""
        conversation = _Conversation(room)
        idle = 0
        has_goal = any(tool["goal"] for tool in room["tools"])
        for _ in range(self.turns_per_room) if has_goal else itertools.count():
            turn = conversation.next_turn(self.model)
            self.on_turn(turn)
            idle = 0 if turn.calls else idle + 1
            if idle > self.nudges:
                return f"The model stopped calling tools. It last said: {turn.text}"
            results = []
            for call in turn.calls:
                if call.name == GIVE_UP["name"] and isinstance(call.args, dict):
                    return str(call.args.get("reason") or "").strip() or "The model gave up."
                if (result := self._result(run, call)) is None:
                    return None
                results.append((call, result))
            answer = self.model.results(results) if results else [_user(NUDGE)]
            conversation.steps.append(turn.messages + answer)
        return f"The model didn't clear the room in {self.turns_per_room} turns."

    def _result(self, run: Run, call: ToolCall) -> str | None:
        """Make the call and word its result. None if the room is cleared or the run is over."""
        if not isinstance(call.args, dict):
            return "Error: the arguments must be one JSON object."
        try:
            reply = run.call(call.name, call.args)
        except RefusedError as error:
            is_live = run.view()["status"] == "live"
            return f"Error: {shortened(str(error), self.output_chars)}" if is_live else None
        if reply["status"] != "live" or reply["verdict"] == "cleared":
            return None
        notes = {name: reply[name] for name in ("exit_code", "notice", "verdict") if reply[name]}
        output = shortened(reply["output"] or "", self.output_chars)
        return f"{output}\n{json.dumps(notes) if notes else ''}".strip("\n") or "(no output)"


@dataclass
class _Conversation:
    room: Json
    steps: list[list[Json]] = field(default_factory=list)
    """Each is a turn and its answer, which are only ever dropped together."""
    forgot: bool = False

    def next_turn(self, model: Model) -> Turn:
        tools = [tool for tool in self.room["tools"] if tool["name"] != GIVE_UP["name"]]
        goals = ", ".join(tool["name"] for tool in tools if tool["goal"])
        brief = self.room["brief"] + (FIRST_STEP.format(goals) if goals else "")
        while True:
            opening = _user(brief + (FORGOTTEN if self.forgot else ""))
            messages = [opening, *(message for step in self.steps for message in step)]
            try:
                return model.ask(SYSTEM_PROMPT, messages, [*tools, GIVE_UP])
            except HttpError as error:
                if not (self.steps and (error.status == 413 or _CONTEXT_FULL.search(error.detail))):
                    raise
                del self.steps[: (len(self.steps) + 1) // 2]
                self.forgot = True


def shortened(text: str, limit: int) -> str:
    """Keep the start and the end, where headers and errors are."""
    if len(text) <= limit:
        return text
    head, tail = text[: limit - limit // 2], text[len(text) - limit // 2 :]
    return f"{head}\n[{len(text) - limit} characters left out]\n{tail}"


def _user(text: str) -> Json:
    return {"role": "user", "content": text}
