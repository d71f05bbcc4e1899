"""A provider on loopback that refuses what real ones refuse, and whose replies a test can bend.

Its model runs `steps` commands in each room of TwoRooms and then answers, but only if it can see
the brief. It counts a token for each word.
"""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer

from bashpar.rules.usage import Usage
from tests.support import provider_wires
from tests.support.provider import PATHS, Asked, Reply, call

THINKING = {
    "chat": lambda seal: {"type": "reasoning.encrypted", "data": seal},
    "responses": lambda seal: {"type": "reasoning", "summary": [], "encrypted_content": seal},
    "messages": lambda seal: {"type": "thinking", "thinking": "Hm.", "signature": seal},
}


def words(value):
    return len(json.dumps(value).split())


def _seal(items):
    return "seal-" + hashlib.sha256(json.dumps(items).encode()).hexdigest()[:16]


def _parts(item):
    return item["content"] if isinstance(item.get("content"), list) else []


def _calls(item):
    """Return each call's id, name and arguments."""
    if item.get("type") == "function_call":
        return [(item["call_id"], item["name"], json.loads(item["arguments"]))]
    chat = [(c["id"], c["function"]) for c in item.get("tool_calls", [])]
    uses = [(b["id"], b["name"], b["input"]) for b in _parts(item) if b["type"] == "tool_use"]
    return [(key, f["name"], json.loads(f["arguments"])) for key, f in chat] + uses


def _answered(item):
    if item.get("type") == "function_call_output" or item.get("role") == "tool":
        return [item.get("call_id") or item["tool_call_id"]]
    return [block["tool_use_id"] for block in _parts(item) if "tool_use_id" in block]


def check_history(asked):
    """Assert all that any of Mistral, vLLM, OpenAI and Anthropic demands."""
    json.dumps(asked.body, allow_nan=False, ensure_ascii=False).encode()
    waiting, last = [], None
    for item in asked.items:
        calls, answered = _calls(item), _answered(item)
        kind = "tool" if answered else item.get("role") or item["type"]
        assert kind != "assistant" or item["content"] or calls, "an empty turn"
        assert kind != "user" or last not in ("user", "tool", "reasoning"), "a turn is missing"
        assert kind != "user" or not waiting, "a call has no result"
        assert all(b["text"].strip() for b in _parts(item) if "text" in b["type"]), "empty text"
        for key, name, args in calls:
            assert isinstance(key, str) and key and key not in waiting, "a bad id"  # noqa: PT018
            assert re.fullmatch(r"[\w-]{1,64}", name, re.ASCII), "a bad name"
            assert isinstance(args, dict), "bad arguments"
            waiting.append(key)
        for key in answered:
            waiting.remove(key)
        last = kind
    assert last in ("user", "tool") and not waiting, "nothing to answer"  # noqa: PT018


def _check_seals(asked):
    for at, item in enumerate(asked.items):
        for seal in re.findall(r"seal-\w{16}", json.dumps(item)):
            assert seal == _seal(asked.items[:at]), "thinking from another conversation"


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        status, reply = self.server.answer(Asked(PATHS[self.path], body, {}))
        self.send_response(status)
        self.end_headers()
        self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

    def log_message(self, *_):
        pass


class StrictProvider(HTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.reset()

    def reset(self):
        self.asked, self.invalid = [], []
        self.steps, self.step_words = 2, 1
        self.thinks = self.checks_seals = False
        self.silent_context = None
        """As Ollama does: drop the oldest messages but the system's, then the prompt's start."""
        self.bend = lambda asked, reply: (200, reply)

    def answer(self, asked):
        self.asked.append(asked)
        try:
            check_history(asked)
            if self.checks_seals:
                _check_seals(asked)
        except (AssertionError, LookupError, TypeError, ValueError) as error:
            self.invalid.append((repr(error), asked.items))
            return 400, {"error": {"message": "invalid history"}}
        reply = getattr(provider_wires, asked.api)(asked, self._reply(asked))[0]
        if self.thinks:
            thinking = THINKING[asked.api](_seal(asked.items))
            if asked.api == "chat":
                reply["choices"][0]["message"]["reasoning_details"] = [thinking]
            else:
                reply["content" if asked.api == "messages" else "output"].insert(0, thinking)
        return self.bend(asked, reply)

    def _reply(self, asked):
        system = [asked.body.get("system"), asked.body.get("instructions")]
        system += [item for item in asked.items if item.get("role") == "system"]
        rest = [item for item in asked.items if item.get("role") != "system"]
        limit = self.silent_context or 10**9
        while len(rest) > 1 and words(system + rest) > limit:
            del rest[0]
        seen = json.dumps(system + rest).split()[-limit:]
        room = re.search(r"Room (\d)\.", " ".join(seen))
        done = max(map(int, re.findall(r"step(\d+)", json.dumps(asked.results))), default=0)
        if not asked.tools:
            reply = Reply("OK.")
        elif not room:
            reply = call("give_up", reason="What is the task?")
        elif done < self.steps:
            reply = call("bash", command=f"step{done + 1}" + " word" * self.step_words)
        else:
            reply = call("answer", value=int(room[1]))
        reply.usage = Usage(input=len(seen), output=10)
        return reply


@contextmanager
def strict_provider():
    with StrictProvider() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
