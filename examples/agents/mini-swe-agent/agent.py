"""mini-swe-agent, with the room as its environment.

Its model has one tool, bash. So a command of the form `call TOOL JSON` stands for any other.
"""

import json
import os
import re
from uuid import uuid4

# LiteLLM would otherwise try to download its prices. The gateway does the counting.
os.environ["LITELLM_LOCAL_MODEL_COST_MAP"] = "True"

import httpx
from minisweagent.agents.default import DefaultAgent
from minisweagent.exceptions import Submitted
from minisweagent.models.litellm_model import LitellmModel

RUN_URL = os.environ["BASHPAR_RUN_URL"]
SYSTEM = "You solve a task on a computer. Every reply of yours makes a call to the bash tool."
TASK = """{{ task }}

These actions are called by a command of its own, as: call NAME {"argument": "value"}
Each goal action counts against your score, so check your work first.
{{ tools }}"""
web = httpx.Client(timeout=None)


class Room:
    def execute(self, action):
        request = {"tool": "bash", "args": {"command": action["command"]}}
        if called := re.fullmatch(r"\s*call (\w+)\s*(.*)", action["command"], re.DOTALL):
            try:
                request = {"tool": called[1], "args": json.loads(called[2].strip("' \n") or "{}")}
            except ValueError as error:
                return {"output": f"not JSON: {error}", "returncode": 2, "exception_info": ""}
        print(request)
        once = {"Idempotency-Key": uuid4().hex}
        reply = web.post(f"{RUN_URL}/calls", json=request, headers=once).json()
        if reply.get("verdict") == "cleared":
            raise Submitted({"role": "exit", "content": "", "extra": {"exit_status": "cleared"}})
        output = "\n".join(filter(None, map(reply.get, ("verdict", "output", "detail"))))
        return {
            "output": output[:10_000],
            "returncode": reply.get("exit_code"),
            "exception_info": "",
        }

    def get_template_vars(self):
        return {}

    def serialize(self):
        return {}


# LiteLLM finds the gateway through OPENAI_BASE_URL. For Anthropic's format, say "anthropic/".
model = LitellmModel(
    model_name=f"openai/{os.environ['BASHPAR_MODEL']}",
    model_kwargs={"timeout": 86_400},
    cost_tracking="ignore_errors",
)
while room := web.get(RUN_URL).json()["room"]:
    tools = [
        tool for tool in room["tools"] if tool["name"] not in ("bash", "read_file", "write_file")
    ]
    agent = DefaultAgent(
        model, Room(), system_template=SYSTEM, instance_template=TASK, cost_limit=0
    )
    print(agent.run(room["brief"], tools=json.dumps(tools))["exit_status"], room["name"])
