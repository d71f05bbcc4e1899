"""Time what MCP and the gateway add, each against one of our HTTP tool calls.

Run it from the repository's root, with a Docker engine: python -m benchmarks.mcp_gateway
"""

import asyncio
import json
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, aclosing
from http.client import HTTPConnection
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from urllib.parse import urlsplit

from mcp.server import MCPServer

from bashpar.agents.gateway.budget import Budget
from bashpar.agents.gateway.opening import Gateways
from benchmarks.race import floor
from tests.support.gateway import request
from tests.support.league import League
from tests.support.provider import MockProvider, asgi_server, loopback

WARM_UP, ROUNDS = 30, 300
PAUSE_S = 0.003
ECHO = {"command": "echo hi"}
PROTOCOLS = ("2025-11-25", "2026-07-28")
CONVERSATIONS_KB = (1, 200)


def mcp_call(url, protocol, tool, args, headers):
    params = {"name": tool, "arguments": args}
    headers = headers | {"mcp-protocol-version": protocol, "mcp-method": "tools/call"}
    headers |= {"mcp-name": tool, "accept": "application/json, text/event-stream"}
    if protocol == PROTOCOLS[-1]:
        envelope = {"protocolVersion": protocol, "clientCapabilities": {}}
        params["_meta"] = {f"io.modelcontextprotocol/{k}": v for k, v in envelope.items()}
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return url, body, headers, b'"isError":false'


def model_call(root, kilobytes):
    messages = [{"role": "user", "content": f"{n} " + "x" * 1000} for n in range(kilobytes)]
    path, body = request("messages", stream=True, messages=messages)
    return root + path, body, {}, b"message_stop"


def first_byte_medians(cases):
    """Take turns between the cases, so that a busy moment falls on all of them."""
    times = {name: [] for name in cases}
    connections = {name: HTTPConnection(urlsplit(case[0]).netloc) for name, case in cases.items()}
    for _ in range(WARM_UP + ROUNDS):
        for name, (url, body, headers, expected) in cases.items():
            content, path = json.dumps(body).encode(), urlsplit(url).path
            time.sleep(PAUSE_S)
            started = time.perf_counter()
            connections[name].request(
                "POST", path, content, headers | {"content-type": "application/json"}
            )
            response = connections[name].getresponse()
            first = response.read(1)
            times[name].append(time.perf_counter() - started)
            if expected not in (reply := first + response.read()):
                raise RuntimeError(f"{name}: {reply[:300]}")
    return {name: median(each[WARM_UP:]) * 1e3 for name, each in times.items()}


def be_provider(home, pipe):
    with MockProvider() as provider:
        provider.configure(home)
        pipe.send(provider.root)
        pipe.recv()


async def serve_beside(run, home, empty_socket, gateway_socket, stop):
    """Serve the SDK's empty tool and the run's gateway on the manager's loop."""
    sdk = MCPServer("empty", log_level="ERROR")
    sdk.add_tool(nothing)
    empty = sdk.streamable_http_app(stateless_http=True, json_response=True)
    settings = {"models": ["mock"], "holdout": False, "outage_limit_s": 60}
    async with aclosing(Gateways(home)) as gateways, sdk.session_manager.run():
        entrant = Budget("the entrant's budget", 1000)
        gateway = await gateways.open(run, sharer="entrant", entrant=entrant, **settings)
        servers = {asgi_server(empty): empty_socket, asgi_server(gateway): gateway_socket}
        serving = asyncio.gather(*(server.serve([s]) for server, s in servers.items()))
        await asyncio.to_thread(stop.wait)
        for server in servers:
            server.should_exit = True
        await serving


async def nothing() -> None:
    pass


def measure():
    processes = multiprocessing.get_context("spawn")
    with ExitStack() as stack:
        home = Path(stack.enter_context(TemporaryDirectory()))
        ours, theirs = processes.Pipe()
        processes.Process(target=be_provider, args=(home, theirs)).start()
        stack.callback(ours.send, "stop")
        provider_url = ours.recv()
        league = stack.enter_context(League.embedded(home))
        league.freeze()
        entrant = league.entrant()
        run = entrant.open_run("one")
        empty_socket, empty_url = stack.enter_context(loopback())
        gateway_socket, gateway_url = stack.enter_context(loopback())
        floor_socket, floor_url = stack.enter_context(loopback())
        relay = processes.Process(target=floor.relay, args=(floor_socket, provider_url, home))
        relay.start()
        stack.callback(relay.kill)
        live, stop = league.service.runs.live[run.id].run, processes.Event()
        beside = serve_beside(live, home, empty_socket, gateway_socket, stop)
        stack.callback(asyncio.run_coroutine_threadsafe(beside, league.server.loop).result)
        stack.callback(stop.set)

        url, token = f"{league.url}/v1/runs/{run.id}", {"authorization": f"Bearer {entrant.token}"}
        cases = {"http": (f"{url}/calls", {"tool": "bash", "args": ECHO}, token, b"hi")}
        for protocol in PROTOCOLS:
            cases["empty", protocol] = mcp_call(f"{empty_url}/mcp", protocol, "nothing", {}, {})
            cases["mcp", protocol] = mcp_call(f"{url}/mcp", protocol, "bash", ECHO, token)
        for size in CONVERSATIONS_KB:
            cases["direct", size] = model_call(provider_url, size)
            cases["gateway", size] = model_call(gateway_url, size)
            cases["floor", size] = model_call(floor_url, size)
        with ProcessPoolExecutor(1, processes) as pool:
            return pool.submit(first_byte_medians, cases).result()


def main():
    ms = measure()
    print(f"Milliseconds to the first byte (median of {ROUNDS})")
    print(f"One HTTP tool call, `echo hi`: {ms['http']:.2f}")
    print(f"{'':44}{'without':>8}{'with':>8}{'added':>8}{'in calls':>10}")
    rows = [(f"MCP {p}, over the SDK's empty tool", "empty", "mcp", p) for p in PROTOCOLS]
    rows += [
        (f"gateway, {kb} KB request, over direct", "direct", "gateway", kb)
        for kb in CONVERSATIONS_KB
    ]
    for label, theirs, ours, variant in rows:
        without, with_ours = ms[theirs, variant], ms[ours, variant]
        added = with_ours - without
        print(f"{label:44}{without:8.2f}{with_ours:8.2f}{added:8.2f}{added / ms['http']:10.2f}")


if __name__ == "__main__":
    main()
