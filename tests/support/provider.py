"""A scripted model provider on loopback, speaking Messages, Chat Completions and Responses.

    with MockProvider([call("bash", command="ls"), Reply("Done.")]) as provider:
        provider.configure(home)  # writes providers.toml, offering the model "mock"
        provider.down = 503       # an outage for every request, until it is None again

The script is a list of Reply, or a function from Asked to Reply. A list is used up only by
requests that offer tools, so probes and the CLIs' requests for titles don't disturb it.
"""

import asyncio
import json
import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass, field

import tomlkit
import uvicorn
from starlette.requests import Request
from starlette.responses import JSONResponse

from bashpar.rules.usage import Usage
from tests.support import provider_wires

PATHS = {"/v1/messages": "messages", "/v1/chat/completions": "chat", "/v1/responses": "responses"}
KEY = "mock-key-that-stays-with-the-manager"
USAGE = Usage(input=100, output=20, cache_read=300, cache_write=40)
PRICES = {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}
COST_USD = 0.00084
"""Of USAGE at PRICES."""


@dataclass
class Call:
    name: str
    args: dict


@dataclass
class Reply:
    text: str = ""
    calls: list[Call] = field(default_factory=list)
    usage: Usage = USAGE
    status: int = 200
    error: str | None = None
    """The error's type: with a status, in the body; with `stop_after`, inside the stream."""
    stop_after: int | None = None
    """End the stream after this many events."""
    hold: threading.Event | None = None
    """Wait for this before answering, or in a stream after `hold_after` events."""
    hold_after: int = 0


def call(tool, /, **args):
    return Reply(calls=[Call(tool, args)])


def solve_riddle(asked):
    """A script that clears the tiny pack's first room."""
    if not asked.results:
        return call("bash", command="rev clue.txt")
    return call("answer", word=asked.results[-1].strip())


@dataclass
class Asked:
    api: str
    body: dict
    headers: dict

    @property
    def model(self):
        return self.body["model"]

    @property
    def items(self):
        items = self.body.get("messages") or self.body.get("input") or []
        return [{"role": "user", "content": items}] if isinstance(items, str) else items

    @property
    def tools(self):
        """Each offered tool's name, and its namespace if it has one."""
        declared = [t for holder in (self.body, *self.items) for t in holder.get("tools") or []]
        found = []
        for tool in declared:
            if tool.get("type") == "namespace":
                found += [{"name": t["name"], "namespace": tool["name"]} for t in tool["tools"]]
            elif name := tool.get("function", tool).get("name"):
                found.append({"name": name})
        return found

    def tool(self, name):
        """Find a tool by the run's name for it. The CLIs' MCP tools win over their own."""
        for tool in self.tools:
            full = f"{tool.get('namespace', '')}_{tool['name']}"
            if "bashpar" in full and full.endswith(f"_{name}"):
                return tool
        return {"name": name}

    @property
    def results(self):
        """The text of each tool result so far."""
        found = []
        for item in self.items:
            if item.get("role") == "tool":
                found.append(item["content"])
            elif item.get("type") == "function_call_output":
                found.append(item["output"])
            elif isinstance(item.get("content"), list):
                found += [b.get("content", "") for b in item["content"] if "tool_use_id" in b]
        return [r if isinstance(r, str) else "\n".join(p.get("text", "") for p in r) for r in found]


@contextmanager
def loopback():
    """Yield a listening socket and its URL."""
    # Without the protocol, asyncio leaves Nagle's algorithm on and each reply waits 40 ms.
    with socket.socket(proto=socket.IPPROTO_TCP) as listener:
        listener.bind(("127.0.0.1", 0))
        listener.listen(128)
        yield listener, f"http://127.0.0.1:{listener.getsockname()[1]}"


def asgi_server(app):
    options = {"lifespan": "off", "log_config": None, "timeout_graceful_shutdown": 1}
    return uvicorn.Server(uvicorn.Config(app, interface="asgi3", **options))


class MockProvider:
    """It runs in a thread of its own, so it serves blocking and async tests alike."""

    def __init__(self, script=()):
        self.reset(script)

    def reset(self, script=()):
        self.script = script if callable(script) else list(script)
        self.asked = []
        self.down = None

    def __enter__(self):
        self._loopback = loopback()
        listener, self.root = self._loopback.__enter__()
        self.url = f"{self.root}/v1"
        self._server = asgi_server(self)
        self._thread = threading.Thread(target=lambda: asyncio.run(self._server.serve([listener])))
        self._thread.start()
        return self

    def __exit__(self, *error):
        self._server.should_exit = True
        self._thread.join()
        self._loopback.__exit__(*error)

    def configure(self, home, *, models=("mock",), budgets=None, prices=PRICES, **settings):
        """Make this the data folder's one provider, named "mock"."""
        (home / "mock.key").write_text(f"{KEY}\n")
        provider = {"base_url": self.url, "apis": list(PATHS.values()), "models": list(models)}
        provider |= {"key_file": "mock.key"} | settings
        config = {"providers": {"mock": provider}, "budgets": budgets or {}}
        (home / "providers.toml").write_text(tomlkit.dumps(config))
        listed = {model: {"cost": prices} for model in models}
        (home / "api.json").write_text(json.dumps({"mock": {"models": listed}}))

    def _next(self, asked):
        if self.down:
            return Reply(status=self.down, error="overloaded_error")
        if callable(self.script):
            return self.script(asked)
        return self.script.pop(0) if self.script and asked.tools else Reply("OK.")

    async def __call__(self, scope, receive, send):
        request = Request(scope, receive)
        if not (api := PATHS.get(scope["path"])):
            return await JSONResponse({"error": "no such route"}, 404)(scope, receive, send)
        asked = Asked(api, await request.json(), dict(request.headers))
        self.asked.append(asked)
        reply = self._next(asked)
        whole, events = getattr(provider_wires, api)(asked, reply)
        error_body, error_event = provider_wires.error(api, reply.error)
        if reply.status != 200 or not asked.body.get("stream"):
            await _wait(reply.hold)
            body = whole if reply.status == 200 else error_body
            return await JSONResponse(body, reply.status)(scope, receive, send)
        headers = [(b"content-type", b"text/event-stream")]
        await send({"type": "http.response.start", "status": 200, "headers": headers})
        for sent, event in enumerate(events):
            if sent == reply.hold_after:
                await _wait(reply.hold)
            if sent == reply.stop_after:
                break
            await send({"type": "http.response.body", "body": event.encode(), "more_body": True})
        last = error_event.encode() if reply.error else b""
        return await send({"type": "http.response.body", "body": last})


async def _wait(hold):
    while hold and not hold.is_set():
        await asyncio.sleep(0.005)
