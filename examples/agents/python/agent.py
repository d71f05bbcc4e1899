"""A hosted agent on OpenAI's SDK, which finds the gateway through OPENAI_BASE_URL."""

import json
import os
from uuid import uuid4

import httpx
from openai import OpenAI

RUN_URL = os.environ["BASHPAR_RUN_URL"]
web, provider = httpx.Client(timeout=None), OpenAI(timeout=None)


def as_function(tool):
    named = {"name": tool["name"], "description": tool["description"]}
    return {"type": "function", "function": {**named, "parameters": tool["input_schema"]}}


def play_room(room):
    """Return whether the room was cleared."""
    messages = [{"role": "user", "content": room["brief"]}]
    tools = [as_function(tool) for tool in room["tools"]]
    while True:
        completion = provider.chat.completions.create(
            model=os.environ["BASHPAR_MODEL"], messages=messages, tools=tools
        )
        turn = completion.choices[0].message
        messages.append(turn.model_dump(exclude_none=True))
        if not turn.tool_calls:
            return False
        for call in turn.tool_calls:
            print(call.function.name, call.function.arguments)
            request = {"tool": call.function.name, "args": json.loads(call.function.arguments)}
            once = {"Idempotency-Key": uuid4().hex}
            reply = web.post(f"{RUN_URL}/calls", json=request, headers=once)
            if reply.json().get("verdict") == "cleared":
                return True
            messages.append({"role": "tool", "tool_call_id": call.id, "content": reply.text[:8000]})


# If this ends before the run does, the server starts it again.
while (room := web.get(RUN_URL).json()["room"]) and play_room(room):
    print("cleared", room["name"])
