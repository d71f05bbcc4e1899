"""The agent's loop: show the model a room, run its calls, and go on until the run is over."""

import itertools
import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from .conversation import Conversation, ModelError, shortened
from .models import Model
from .turns import ModelTurn, ToolCall
from .web import Json

SYSTEM_PROMPT = """\
You are playing one room of a competition, with the tools given. Nobody will answer questions.
Exploring is free. Every call of a goal tool counts against your score, and repeating one exactly
costs extra, so look at the evidence and check your work first. Only tool calls have any effect.
Call give_up only when you are sure that you can't clear the room: it ends the whole run."""
OPENING = "Begin."
# Name bash last, because a small model tends to call the tool that was mentioned last.
FIRST_STEP = "\n\nKeep the goal tool, {}, for when the work is done. Start with a bash call."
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


def _stop(error: ModelError) -> None:
    raise error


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
    on_turn: Callable[[ModelTurn], object]
    """Gets each reply of the model, with its tokens, before the reply's calls are made."""
    output_chars: int = 8000
    """Of one call's output, as the model sees it."""
    nudges: int = 3
    """How often in a row the model may fail to call a tool."""
    turns_per_room: int = 200
    """Not for a world task, which is one long room with a time limit."""
    on_failure: Callable[[ModelError], object] = _stop
    """Gets the cause when the model can't be used. If it returns, the model is asked again."""
    warn: Callable[[str], object] = print
    """Is told each time that the model's server turns out to have cut a prompt short."""

    def play(self, run: Run) -> Json:
        """Play until the run is over, and return its last view.

        Raises:
            ModelError: The model can't be used. The run stays open, to be played on later.
        """
        while (view := run.view())["status"] == "live":
            if reason := self._play_room(run, view["room"]):
                run.give_up(
                    "".join(c if c.isprintable() else " " for c in reason[:MAX_REASON_CHARS])
                )
        return view

    def _play_room(self, run: Run, room: Json) -> str | None:
        """Return a reason to give up, or None once the room is behind us."""
        tools = [tool for tool in room["tools"] if tool["name"] != GIVE_UP["name"]]
        goals = ", ".join(tool["name"] for tool in tools if tool["goal"])
        # A server that drops old messages to make room keeps the system prompt.
        system = f"{SYSTEM_PROMPT}\n\n{room['brief']}"
        opening = OPENING + (FIRST_STEP.format(goals) if goals else "")
        offered = [*tools, GIVE_UP]
        conversation = Conversation(self.model, system, opening, offered, self.on_turn, self.warn)
        idle = 0
        for _ in range(self.turns_per_room) if goals else itertools.count():
            turn = self._next_turn(conversation)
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
            conversation.add(turn, results)
        return f"The model didn't clear the room in {self.turns_per_room} turns."

    def _next_turn(self, conversation: Conversation) -> ModelTurn:
        while True:
            try:
                return conversation.next_turn()
            except ModelError as error:
                self.on_failure(error)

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
