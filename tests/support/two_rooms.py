"""A run for the built-in agent that needs no server."""

from bashpar.agents.builtin import RefusedError


class TwoRooms:
    """Each room is cleared by answering with its number."""

    def __init__(self):
        self.number, self.status, self.calls, self.reason = 1, "live", [], None

    def view(self):
        tools = [
            {"name": name, "description": name, "input_schema": {}, "goal": name == "answer"}
            for name in ("bash", "answer")
        ]
        return {"status": self.status, "room": {"brief": f"Room {self.number}.", "tools": tools}}

    def call(self, tool, args):
        self.calls.append(tool)
        reply = {"output": None, "exit_code": None, "notice": None, "verdict": None}
        if tool == "bash":
            reply |= {"output": str(args.get("command")), "exit_code": 3}
        elif tool != "answer":
            raise RefusedError("no such tool")
        elif args.get("value") == self.number:
            reply["verdict"] = "cleared"
            self.number += 1
            self.status = "cleared" if self.number > 2 else "live"
        else:
            reply["verdict"] = "failed"
        return reply | {"status": self.status}

    def give_up(self, reason):
        self.status, self.reason = "gave_up", reason
