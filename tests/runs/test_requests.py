"""Bad, large and foreign requests: a clear 4xx or a faithful record, and the run goes on."""

import base64
import json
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
from tests.support.league import League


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
        pytest.param(b'{"tool": "bosh"}', 422, "did you mean 'bash'", id="unknown tool"),
        pytest.param(bash_with(b"NaN"), 422, "JSON", id="NaN"),
        pytest.param(bash_with(b"1e999"), 422, "JSON", id="infinity"),
        pytest.param(bash_with(b"9" * 400), 422, "", id="a huge number"),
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
        second.open_run("one")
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
