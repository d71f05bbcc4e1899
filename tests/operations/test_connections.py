"""Connections that are idle, slow, malformed or many: they are bounded, and others play on."""

import contextlib
import json
import os
import resource

import pytest

from bashpar.api import connections
from bashpar.sandbox.frames import MAX_STREAMS
from tests.support import hosted
from tests.support.backends import QUICKEST
from tests.support.league import League, eventually, solve_room
from tests.support.sockets import answer, request, send

HEAD = b"GET /healthz HTTP/1.1\r\nhost: x\r\n"
CHUNKED = b"POST /v1/join HTTP/1.1\r\nhost: x\r\ntransfer-encoding: chunked\r\n\r\n"


@pytest.fixture(scope="module")
def cramped(tmp_path_factory):
    """A server that has as many connections to give as one with 1,024 descriptors."""
    with League.embedded(tmp_path_factory.mktemp("cramped"), sandbox=QUICKEST) as league:
        league.freeze()
        league.server.connections.limit = connections.Connections(1024).limit
        yield league


def is_closed(connection):
    with contextlib.suppress(ConnectionError):
        while connection.recv(1 << 20):
            pass
    return True


@pytest.mark.parametrize(
    ("sent", "status", "named"),
    [
        pytest.param(HEAD + b"a: %b\r\n\r\n" % (b"x" * 70_000), 400, "64 KB", id="a long header"),
        pytest.param(HEAD + b"a: " + b"x" * 3_000_000, 400, "64 KB", id="an endless header"),
        pytest.param(request("GET", "/" + "x" * 70_000), 400, "64 KB", id="a long address"),
        pytest.param(HEAD + b"a: b\r\n" * 200 + b"\r\n", 400, "100 headers", id="many headers"),
        pytest.param(b"hello\r\n\r\n", 400, "Invalid HTTP", id="not HTTP"),
        pytest.param(request("GET", "/v1/runs?" + "a&" * 200), 413, "100 param", id="parameters"),
        pytest.param(request("POST", "/v1/join", None, b" " * 20_000), 413, "token", id="public"),
    ],
)
def test_a_request_past_a_limit_is_refused_by_name(cramped, sent, status, named):
    got, body = answer(send(cramped.url, sent))
    problem = json.loads(body)
    assert (got, list(problem)) == (status, ["code", "detail"])
    assert named in problem["detail"]


def test_a_header_within_the_limit_is_taken(cramped):
    assert answer(send(cramped.url, HEAD + b"a: %b\r\n\r\n" % (b"x" * 60_000)))[0] == 200


@pytest.mark.parametrize("sent", [(HEAD + b"\r\n") * 5000, CHUNKED + b"0\r\na: " + b"x" * 400_000])
def test_endless_pipelining_or_trailers_end_the_connection(cramped, sent):
    with pytest.raises(ConnectionError), send(cramped.url, sent) as connection:  # noqa: PT012
        assert not connection.recv(1000)
        raise ConnectionResetError


def test_half_open_and_idle_connections_make_way_for_those_who_play(cramped):
    ada, eve = cramped.entrant(), cramped.entrant()
    run = ada.open_run("one")
    wait = {"tool": "bash", "args": {"command": "touch began; until [ -e go ]; do sleep .05; done"}}
    waiting = send(cramped.url, request("POST", f"/v1/runs/{run.id}/calls", ada.token, wait))
    eventually(lambda: run.read_file("began").exit_code == 0)
    kinds = [
        b"",
        HEAD,
        request("POST", "/v1/join", None, b"{}")[:-1],
        request("POST", "/v1/runs", eve.token, b"{}")[:-1],
        request("GET", "/v1/key", eve.token),
    ]
    with contextlib.ExitStack() as stack:
        flood = [stack.enter_context(send(cramped.url, kinds[n % 5])) for n in range(1100)]
        newcomer = cramped.entrant()
        assert is_closed(flood[0])
        assert len(cramped.server.connections) <= 512
        assert solve_room(newcomer.open_run("one")).verdict == "cleared"
        run.write_file("go", "")
        assert answer(waiting)[0] == 200
    run.give_up("done")


def test_few_connections_may_each_hold_a_long_unfinished_head(cramped):
    with contextlib.ExitStack() as stack:
        sent = HEAD + b"a: " + b"x" * 60_000
        flood = [stack.enter_context(send(cramped.url, sent)) for _ in range(200)]
        flood[0].settimeout(connections.STALL_S / 2)
        assert is_closed(flood[0])
        flood[-1].sendall(b"\r\n\r\n")
        assert answer(flood[-1])[0] == 200


def test_a_stalled_request_or_reply_is_dropped_and_a_long_call_is_not(cramped, monkeypatch):
    ada = cramped.entrant()
    run = ada.open_run("one")
    run.bash("head -c 8000000 /dev/zero | tr '\\0' '\"' > large")
    calls = f"/v1/runs/{run.id}/calls"
    wait = {"tool": "bash", "args": {"command": "until [ -e go ]; do sleep .05; done"}}
    read = {"tool": "read_file", "args": {"path": "large"}}
    waiting = send(cramped.url, request("POST", calls, ada.token, wait))
    unread = send(cramped.url, request("POST", calls, ada.token, read))
    replies = cramped.service.shares.of(ada.name).replies
    eventually(lambda: replies.lent)
    stalled = [b"", HEAD, request("POST", calls, ada.token, wait)[:-1], CHUNKED + b"1\r\n{\r\n"]
    stalled = [send(cramped.url, each) for each in stalled]
    monkeypatch.setattr(connections, "STALL_S", 0)
    eventually(lambda: not replies.lent)
    for connection in (*stalled, unread):
        with connection:
            assert is_closed(connection)
    monkeypatch.undo()
    run.write_file("go", "")
    assert answer(waiting)[0] == 200
    run.give_up("done")


def test_a_hosted_agents_connections_cost_the_manager_no_descriptors(cramped):
    eve = cramped.entrant()
    idle = f"""
        for n in $(seq {MAX_STREAMS - 2}); do exec {{fd}}<>/dev/tcp/127.0.0.1/$port; done
        echo connected; sleep 600"""
    hosted.submit(eve, "port=${BASHPAR_RUN_URL##*:}; port=${port%%/*}" + idle)
    before = len(os.listdir("/proc/self/fd"))
    runs = [hosted.start(eve) for _ in range(2)]
    eventually(lambda: all(hosted.log_of(eve, run) == "connected\n" for run in runs))
    assert len(os.listdir("/proc/self/fd")) - before < MAX_STREAMS
    for run in runs:
        eve.run(run.id).give_up("done")


def test_the_soft_limit_on_descriptors_is_raised():
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (1024, hard))
    try:
        raised = connections.raise_descriptor_limit()
        assert resource.getrlimit(resource.RLIMIT_NOFILE)[0] == raised == min(hard, 65_536)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, (soft, hard))
