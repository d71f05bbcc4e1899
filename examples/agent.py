"""A whole agent. After `bashpar join`: python agent.py http://127.0.0.1:11434/v1 MODEL main"""

import json
import sys

import httpx2

from bashpar.client import Client

url, model, course = sys.argv[1:]
with Client() as client:
    run, room = client.open_run(course, "practice"), None
    while run.live:
        if run.room != room:
            room, messages = run.room, [{"role": "user", "content": run.room.brief}]
        specs = [{"name": tool.name, "parameters": tool.input_schema} for tool in room.tools]
        tools = [{"type": "function", "function": spec} for spec in specs]
        body = {"model": model, "messages": messages, "tools": tools, "parallel_tool_calls": False}
        reply = httpx2.post(f"{url}/chat/completions", json=body, timeout=600).raise_for_status()
        messages.append(reply.json()["choices"][0]["message"])
        if not (calls := messages[-1].get("tool_calls")):
            run.give_up("The model stopped calling tools.")
            break
        function = calls[0]["function"]
        try:
            result = run.call(function["name"], json.loads(function["arguments"])).text
        except ValueError as error:  # Broken JSON, or a call that the run refused at no cost.
            result = str(error)
        messages.append({"role": "tool", "tool_call_id": calls[0]["id"], "content": result[:8000]})
    print(run.id, run.status, run.view().to_par)
