"""Ways for one entrant, Eve, to fill the manager's memory and connections.

Each keeps hold of what it has taken until `stack` is closed.
"""

import contextlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from bashpar.api.connections import raise_descriptor_limit
from bashpar.errors import InvalidError
from bashpar.sandbox.sandbox import FILE_BYTES
from tests.support import hosted
from tests.support.league import eventually
from tests.support.provider import MockProvider
from tests.support.sockets import answer, connect, request, send

# The most that JSON can make of a file: a megabyte of NULs, and quotes for the rest.
ZEROS = r"truncate -s 1M /tmp/z; head -c 7M /dev/zero | tr \\0 \" >>/tmp/z"
READ = {"tool": "read_file", "args": {"path": "/tmp/z"}}
MCP = {"accept": "application/json, text/event-stream", "content_type": "application/json"}


def call(eve, run, body, **headers):
    return request("POST", f"/v1/runs/{run.id}/calls", eve.token, body, **headers)


def over_mcp(eve, run, body):
    params = {"name": body["tool"], "arguments": body["args"]}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    return request("POST", f"/v1/runs/{run.id}/mcp", eve.token, message, **MCP)


def at_once(league, requests):
    """Send them all, read every reply, and return the statuses."""
    with ThreadPoolExecutor(len(requests)) as pool:
        return set(pool.map(lambda each: answer(send(league.url, each))[0], requests))


def leave_unread(league, stack, requests):
    """Return once a reply has begun."""
    unread = [stack.enter_context(send(league.url, each)) for each in requests]
    for connection in unread:
        connection.setblocking(False)

    def has_begun(connection):
        with contextlib.suppress(BlockingIOError):
            return connection.recv(1)

    eventually(lambda: any(map(has_begun, unread)), 280)


def with_zeros(eve):
    run = eve.open_run("one")
    run.bash(ZEROS)
    return run


def one_key_unread(league, eve, stack):
    leave_unread(league, stack, [call(eve, with_zeros(eve), READ, idempotency_key="k")] * 24)


def recalled_unread(league, eve, stack):
    run = with_zeros(eve)
    run.call(**READ, key="k")
    run.give_up("the key still answers")
    leave_unread(league, stack, [call(eve, run, READ, idempotency_key="k")] * 24)


def mcp_unread(league, eve, stack):
    leave_unread(league, stack, [over_mcp(eve, with_zeros(eve), READ)] * 12)


def downloads(league, eve, stack):
    run = with_zeros(eve)
    for _ in range(3):
        run.call(**READ)
    run.give_up("done")
    paths = [f"/v1/runs/{run.id}/{part}" for part in ("ledger", "bundle", "trajectory")]
    requests = [request("GET", path, eve.token) for path in paths]
    for each in requests:
        assert at_once(league, [each] * 3) == {200}
    leave_unread(league, stack, requests * 12)


def large_outputs(league, eve, stack):
    command = {"tool": "bash", "args": {"command": "sleep 2; head -c 1M /dev/zero"}}
    runs = [eve.open_run("one") for _ in range(8)]
    assert at_once(league, [call(eve, run, command) for run in runs] * 16) == {200}


def large_bodies(league, eve, stack):
    runs = [eve.open_run("one") for _ in range(28)]
    write = {"tool": "write_file", "args": {"path": "/tmp/a", "content": "😀" + "x" * (15 << 20)}}
    requests = [(call, over_mcp)[n % 2](eve, run, write) for n, run in enumerate(runs)]
    # While others play she is paced, so an earlier flood's replies may still fill her share.
    statuses = at_once(league, requests)
    assert {413} <= statuses <= {200, 413, 429}, statuses


def hung_up_on(league, eve, stack):
    run = eve.open_run("one")
    sleep = {"tool": "bash", "args": {"command": "sleep 600 #" + "x" * (12 << 20)}}
    for make in [over_mcp, call] * 20:
        with connect(league.url) as connection, contextlib.suppress(TimeoutError):
            connection.settimeout(0.3)
            connection.sendall(make(eve, run, sleep))


def many_values(league, eve, stack):
    run, empty = eve.open_run("one"), b"{}," * 5_000_000
    too_many = call(eve, run, b'{"tool": "bash", "args": {"command": [%b{}]}}' % empty)
    assert at_once(league, [too_many] * 8) == {413}
    just_enough = call(eve, run, {"tool": "answer", "args": {"word": [{}] * 190_000}})
    assert at_once(league, [just_enough] * 60) <= {413, 422, 429}


def from_a_hosted_agent(league, eve, stack):
    script = f"""
        room '{ZEROS}' >/dev/null
        for n in $(seq 8); do
            curl -s "$BASHPAR_RUN_URL/calls" -H 'idempotency-key: k' -d '{json.dumps(READ)}' |
                (head -c1 | wc -c; sleep 600) &
        done
        wait"""
    hosted.submit(eve, script)
    runs = [hosted.start(eve) for _ in range(4)]
    eventually(lambda: any("1" in hosted.log_of(eve, run) for run in runs))


def to_the_gateway(league, eve, stack):
    stack.enter_context(MockProvider()).configure(league.home)
    script = """
        text() { printf '{"role": "user", "content": "%s' $1; head -c $2 /dev/zero | tr '\\0' x; printf '"}'; }
        start='{"model": "mock", "max_tokens": 9, "messages": ['
        { echo "$start"; text 😀 31M; echo ']}'; } >/tmp/refused
        { echo "$start"; text 😀 12287K; echo ,; text 語 19M; echo ']}'; } >/tmp/widest
        for body in refused widest widest widest; do curl -so /dev/null -T /tmp/$body -XPOST "$OPENAI_BASE_URL/chat/completions" & done
        wait; echo sent; sleep 600"""  # noqa: E501
    hosted.submit(eve, script, model="mock")
    runs = [hosted.start(eve) for _ in range(2)]

    def over(run):
        return hosted.log_of(eve, run) or hosted.summary(eve, run).status != "live"

    eventually(lambda: all(map(over, runs)), 200)


def large_agents(league, eve, stack):
    with pytest.raises(InvalidError, match="parts in a key"):
        eve.post("/v1/agents", hosted.zipped({"agent.toml": "a." * 16_000 + "a = 1"}), dict)
    build, files = "head -c 120M /dev/urandom > large", {"zeros": bytes(31 << 20)}
    hosted.submit(eve, "echo up; sleep 600", files, build=build, image="base")
    with ThreadPoolExecutor(6) as pool:
        runs = list(pool.map(hosted.start, [eve] * 6))
    eventually(lambda: all(hosted.log_of(eve, run) for run in runs), 200)


def raw_files(league, eve, stack):
    runs = [eve.open_run("one") for _ in range(12)]
    paths = [f"/v1/runs/{run.id}/files?path=/tmp/a" for run in runs]
    # Text with one wide character takes four bytes for each, and what isn't text goes as base64.
    for content in "😀".encode() + bytes(FILE_BYTES - 4), b"\xff" * FILE_BYTES:
        puts = [request("PUT", path, eve.token, content) for path in paths]
        gets = [request("GET", path, eve.token) for path in paths]
        assert at_once(league, puts) == {200}
        assert at_once(league, gets) <= {200, 429}
    leave_unread(league, stack, gets * 2)


def half_open(league, eve, stack):
    raise_descriptor_limit()
    padding = {"padding": "x" * 60_000}
    for _ in range(1100):
        stack.enter_context(send(league.url, request("GET", "/healthz", **padding)[:-2]))


def all_together(league, eve, stack):
    """Each leaves its share full while the next fills another."""
    run = with_zeros(eve)
    run.call(**READ)
    leave_unread(league, stack, [call(eve, run, READ)] * 6)
    leave_unread(league, stack, [request("GET", f"/v1/runs/{run.id}/ledger", eve.token)] * 6)
    half_open(league, eve, stack)
    write = {"tool": "write_file", "args": {"path": "/tmp/a", "content": "😀" + "x" * (15 << 20)}}
    assert at_once(league, [over_mcp(eve, run, write)] * 4) <= {200, 429}


FLOODS = [
    one_key_unread,
    recalled_unread,
    mcp_unread,
    downloads,
    large_outputs,
    large_bodies,
    hung_up_on,
    many_values,
    from_a_hosted_agent,
    to_the_gateway,
    large_agents,
    raw_files,
    half_open,
    all_together,
]
