"""A gateway on loopback, in front of the mock provider, for a run that only takes notes."""

import asyncio
import json
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx2
import msgspec

from bashpar.agents.gateway.app import Gateway
from bashpar.agents.gateway.budget import Budget
from bashpar.agents.gateway.history import read_history
from bashpar.agents.gateway.opening import Gateways
from bashpar.rules.usage import Usage
from tests.support.provider import PATHS, asgi_server, loopback

APIS = list(PATHS.values())


class NotingRun:
    def __init__(self):
        self.entries = []
        self.events = []
        self.ended = None
        self.gateway = None
        self.under_way = False
        self.durable = asyncio.Event()
        """While this is clear, writes don't return."""
        self.durable.set()

    async def record(self, kind, meta, payload):
        self.entries.append(json.loads(msgspec.json.encode([kind, meta, payload])))
        await self.durable.wait()

    @asynccontextmanager
    async def paused(self, reason):
        self.events.append("paused")
        yield
        self.events.append("resumed")

    def end_soon(self, status, reason):
        if not self.ended:
            self.ended = status, reason
            self.closing = asyncio.create_task(self.gateway.aclose())

    @property
    def closings(self):
        return [meta for kind, meta, _ in self.entries if kind == "usage"]

    @property
    def usage(self):
        total = sum(map(Usage.from_meta, self.closings), Usage())
        return total if total.tokens else None


def request(api, **fields):
    """Return a request's path and body. It offers a tool, so it takes a scripted reply."""
    schema = {"type": "object"}
    body = {
        "messages": {"max_tokens": 2000, "tools": [{"name": "bash", "input_schema": schema}]},
        "chat": {"tools": [{"type": "function", "function": {"name": "bash"}}]},
        "responses": {"tools": [{"type": "function", "name": "bash", "parameters": schema}]},
    }[api]
    body["input" if api == "responses" else "messages"] = [{"role": "user", "content": "Hello."}]
    path = next(path for path, name in PATHS.items() if name == api)
    return path, {"model": "mock"} | body | fields


@dataclass
class Served:
    run: NotingRun
    gateway: Gateway
    url: str
    http: httpx2.AsyncClient

    async def ask(self, api, headers=None, **fields):
        path, body = request(api, **fields)
        return await self.http.post(self.url + path, json=body, headers=headers)

    def stream(self, api, **fields):
        path, body = request(api, stream=True, **fields)
        return self.http.stream("POST", self.url + path, json=body)


@asynccontextmanager
async def served_gateway(home, client, earlier=(), gateways=None, **options):
    """`earlier` is the ledger of a run to take over. An entry's time is its meta's "at"."""
    run = NotingRun()
    run.entries += earlier
    entrant = Budget("the entrant's budget in dollars", 1000)
    defaults = {"models": ["mock"], "holdout": False, "entrant": entrant, "outage_limit_s": 60}
    gateways = gateways or Gateways(home, client)
    run.gateway = await gateways.open(run, **defaults | {"sharer": "ada"} | options)
    headers = [(kind, meta, meta.get("at", 0)) for kind, meta, _ in earlier]
    await run.gateway.resume(read_history(headers, lambda position: earlier[position][2]))
    server = asgi_server(run.gateway)
    with loopback() as (listener, url):
        serving = asyncio.create_task(server.serve([listener]))
        try:
            yield Served(run, run.gateway, url, client)
        finally:
            await run.gateway.aclose(0)
            server.should_exit = True
            await serving


class Caller:
    """One request, made in process, so that the test decides when the agent reads."""

    def __init__(self, gateway, api, **fields):
        path, body = request(api, **fields)
        self.status, self.body = None, b""
        self.reading, self.hung_up = asyncio.Event(), asyncio.Event()
        self.reading.set()
        self._was_read = False
        self._request = json.dumps(body).encode()
        headers = [(b"content-length", b"%d" % len(self._request))]
        scope = {"type": "http", "method": "POST", "path": path, "headers": headers}
        self.done = asyncio.create_task(gateway(scope, self._receive, self._send))

    async def _receive(self):
        if not self._was_read:
            self._was_read = True
            return {"type": "http.request", "body": self._request}
        await self.hung_up.wait()
        return {"type": "http.disconnect"}

    async def _send(self, message):
        await self.reading.wait()
        self.status = message.get("status", self.status)
        self.body += message.get("body", b"")


async def settle():
    """Let every task that waits for no socket or timer run as far as it can."""
    for _ in range(50):
        await asyncio.sleep(0)


async def until(condition):
    async with asyncio.timeout(30):
        while not condition():
            await asyncio.sleep(0.005)
