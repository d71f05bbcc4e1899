"""Bad, large and foreign requests: a clear 4xx or a faithful record, and the run goes on."""

import base64
import json
import re
import socket
import threading

import httpx2
import pytest

from bashpar.client import Client
from bashpar.errors import (
    BusyError,
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    TooLargeError,
    UnauthorizedError,
)
from tests.support.backends import QUICKEST
from tests.support.league import League, eventually


@pytest.fixture(scope="module")
def entrant(quick_league):
    return quick_league.entrant()


@pytest.fixture(scope="module")
def run(entrant):
    run = entrant.open_run("one", season="tiny")
    yield run
    assert run.give_up("still live").status == "gave_up"


def post(entrant, path, body, **headers):
    headers = {"authorization": f"Bearer {entrant.token}", **headers}
    return httpx2.post(entrant.url + path, content=body, headers=headers, trust_env=False)


def bash_with(value):
    return b'{"tool": "bash", "args": {"command": %b}}' % value


@pytest.mark.parametrize(
    ("body", "status", "named"),
    [
        pytest.param(b"", 422, "JSON", id="empty"),
        pytest.param(b"[]", 422, "{tool, args}", id="not an object"),
        pytest.param(b'{"tool": 1}', 422, "tool", id="wrong type"),
        pytest.param(b'{"tool": "bash", "arg": {}}', 422, "field 'arg'", id="unknown field"),
        pytest.param(b'{"tool": "bosh"}', 422, "did you mean 'bash'", id="unknown tool"),
        pytest.param(bash_with(b"NaN"), 422, "JSON", id="NaN"),
        pytest.param(bash_with(b"1e999"), 422, "JSON", id="infinity"),
        pytest.param(
            bash_with(b"9" * 400), 422, "`str`, got `int` - at `$.command`", id="a huge number"
        ),
        pytest.param(bash_with(b'"\\ud800"'), 422, "JSON", id="a lone surrogate"),
        pytest.param(bash_with(b'"\xff"'), 422, "UTF-8", id="not UTF-8"),
        pytest.param(bash_with(b'"a\\u0000"'), 422, "NUL", id="NUL in a command"),
        pytest.param(bash_with(b"[" * 40 + b"]" * 40), 422, "32 levels", id="nested"),
        pytest.param(bash_with(b"[" * 10**5 + b"]" * 10**5), 422, "32 levels", id="very nested"),
        pytest.param(bash_with(b"[%b1]" % (b"1," * 300_000)), 413, "values", id="many values"),
        pytest.param(bash_with(b'"%b"' % (b"x" * (17 << 20))), 413, "16 MB", id="too large"),
        pytest.param(bash_with(b'"true", "timeout_s": 1e9'), 422, "3600", id="endless timeout"),
    ],
)
def test_a_bad_call_is_refused_by_name(entrant, run, body, status, named):
    response = post(entrant, f"/v1/runs/{run.id}/calls", body)
    assert response.status_code == status
    assert named in response.json()["detail"]


def test_every_route_refuses_an_unknown_field_by_name(quick_league, entrant):
    routes = [
        (method.upper(), re.sub(r"{\w+}", "0", path))
        for path, methods in entrant.get("/openapi.json", dict)["paths"].items()
        for method, route in methods.items()
        if "application/json" in route.get("requestBody", {}).get("content", {})
    ]
    assert ("POST", "/v1/runs") in routes
    for method, path in routes:
        with pytest.raises(InvalidError, match="unknown field 'moed'"):
            entrant.request(method, path, {"moed": "ranked"}, dict)


def test_a_bug_in_a_route_is_answered_in_the_usual_shape(quick_league, entrant, monkeypatch):
    monkeypatch.setattr(quick_league.service.runs, "open_for", None)
    response = post(entrant, "/v1/runs", b"{}")
    assert (response.status_code, response.json()["code"]) == (500, "internal")


def test_a_plain_request_needs_no_content_type(entrant):
    body = json.dumps({"course": "one", "season": "tiny", "seed": 7})
    view = post(entrant, "/v1/runs", body, **{"content-type": "text/plain"}).json()
    assert (view["status"], view["seed"]) == ("live", "7")
    assert [tool["goal"] for tool in view["room"]["tools"]] == [False, False, False, True]


def test_five_megabytes_go_in_and_come_back(quick_league, run):
    content = 'é\0\r\n"0123' * 500_000
    assert run.write_file("big/file", content).exit_code == 0
    reply = run.read_file("big/file")
    assert (reply.output == content, reply.truncated) == (True, False)
    assert quick_league.ledger(run)[reply.seq].data(dict)["output"] == content
    with pytest.raises(TooLargeError, match="8 MB"):
        run.write_file("bigger", "x" * (9 << 20))


def test_output_past_the_cap_is_flagged_with_its_true_size(run):
    reply = run.bash("head -c 3000000 /dev/zero | tr '\\0' x")
    assert (len(reply.output), reply.truncated, reply.size) == (1 << 20, True, 3_000_000)
    assert "3000000" in reply.text


def test_output_that_is_not_text_is_recorded_exactly(quick_league, run):
    reply = run.bash(r"printf 'a\377\0\033[2J'")
    assert reply.output == "a\ufffd\0\x1b[2J"
    raw = quick_league.ledger(run)[reply.seq].data(dict)["raw"]
    assert base64.b64decode(raw) == b"a\xff\0\x1b[2J"


def test_a_timeout_returns_the_output_so_far(run):
    reply = run.bash("echo started; sleep 50", timeout_s=0.5)
    assert (reply.output, reply.exit_code) == ("started\n", None)
    assert "timeout" in reply.notice


def test_an_entrant_cannot_see_or_touch_another_run(quick_league, run):
    path = f"/v1/runs/{run.id}"
    for client, error in [
        (quick_league.entrant(), ForbiddenError),
        (quick_league.client("bp_unknown"), UnauthorizedError),
        (quick_league.client(), UnauthorizedError),
    ]:
        for method, suffix, body in [
            ("GET", "", None),
            ("GET", "/ledger", None),
            ("POST", "/calls", {"tool": "bash", "args": {"command": "true"}}),
            ("POST", "/give-up", {"reason": "not mine"}),
        ]:
            with pytest.raises(error):
                client.request(method, path + suffix, body, dict)


def test_a_run_that_cannot_be_opened_says_why(quick_league, entrant):
    with pytest.raises(NotFoundError, match="did you mean 'main'"):
        entrant.open_run("mian", season="tiny")
    with pytest.raises(ForbiddenError, match="holdout"):
        entrant.open_run("sealed", season="tiny")
    with pytest.raises(InvalidError, match="nobody picks"):
        entrant.open_run("one", "ranked", seed=1, season="tiny")
    with pytest.raises(ConflictError, match="only in containers"):
        entrant.open_run(
            "one", "ranked", season=quick_league.freeze("strict", isolation="container")
        )


def test_the_limits_on_live_runs(tmp_path):
    settings = {"sandbox": QUICKEST, "max_live_runs": 2, "max_runs_per_entrant": 1}
    with League.embedded(tmp_path, **settings) as league:
        league.freeze()
        first, second, third = (league.entrant() for _ in range(3))
        run = first.open_run("one")
        with pytest.raises(ConflictError, match="limit of 1 live"):
            first.open_run("one")
        second.open_run("one", "ranked")
        response = post(third, "/v1/runs", b'{"course": "one"}')
        assert (response.status_code, response.headers["retry-after"]) == (429, "2")
        with Client(league.url, third.token, patience_s=0) as hasty, pytest.raises(BusyError):
            hasty.open_run("one")

        threading.Timer(0.3, run.give_up, ["making room"]).start()
        assert third.open_run("one").live


def test_a_new_installation_offers_practice_in_the_gym(tmp_path):
    with League.embedded(tmp_path, sandbox=QUICKEST) as league:
        entrant = league.entrant()
        assert entrant.open_run().view().season == "gym"
        with pytest.raises(ConflictError, match="season freeze"):
            entrant.open_run(mode="ranked")


def raw_call(entrant, run, command, more=b""):
    body = bash_with(json.dumps(command).encode())
    line = b"POST /v1/runs/%b/calls HTTP/1.1\r\nhost: x\r\n" % run.id.encode()
    token = b"authorization: Bearer %b\r\n" % entrant.token.encode()
    return b"%b%b%bcontent-length: %d\r\n\r\n%b" % (line, token, more, len(body), body)


def connect(entrant):
    return socket.create_connection(("127.0.0.1", int(entrant.url.rpartition(":")[2])), 60)


@pytest.mark.parametrize("piece", [1, 50, 10_000])
def test_pipelined_calls_are_answered_in_order_however_they_arrive(entrant, run, piece):
    requests = [
        raw_call(entrant, run, "sleep 0.1; echo 1"),
        raw_call(entrant, run, "echo 2"),
        raw_call(entrant, run, "echo 3", b"expect: 100-continue\r\n"),
        raw_call(entrant, run, "echo 4", b"connection: close\r\n"),
    ]
    sent = b"".join(requests)
    with connect(entrant) as connection:
        for start in range(0, len(sent), piece):
            connection.sendall(sent[start : start + piece])
        replies = connection.makefile("rb").read()
    assert re.findall(rb'"output":"(\d)', replies) == [b"1", b"2", b"3", b"4"]


def test_a_call_runs_to_its_end_without_its_caller_and_half_a_call_never_starts(entrant, run):
    with connect(entrant) as connection:
        connection.sendall(raw_call(entrant, run, "touch /tmp/half" + " " * 9)[:-5])
    with connect(entrant) as connection:
        connection.sendall(raw_call(entrant, run, "sleep 0.1; touch /tmp/whole"))
    eventually(lambda: run.read_file("/tmp/whole").exit_code == 0)
    assert run.read_file("/tmp/half").exit_code == 1


@pytest.mark.parametrize("padding", [0, 100_000])
def test_short_and_long_calls_get_the_same_answers(entrant, run, padding):
    def answer(body, **headers):
        reply = post(entrant, f"/v1/runs/{run.id}/calls", body + b" " * padding, **headers)
        assert reply.headers["content-type"] == "application/json"
        return reply.status_code, reply.json()

    written = b'{"tool": "write_file", "args": {"path": "/tmp/nul", "content": "a\\u0000"}}'
    first = answer(written, **{"idempotency-key": f"padded {padding}"})
    assert first[0] == 200
    assert run.read_file("/tmp/nul").output == "a\0"
    assert answer(written, **{"idempotency-key": f"padded {padding}"})[1]["seq"] == first[1]["seq"]
    assert answer(written, authorization="Bearer wrong")[0] == 401
    assert "{tool, args}" in answer(b"[]")[1]["detail"]
