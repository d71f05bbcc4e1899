"""An entrant who fills their share waits for it, loses nothing, and keeps nobody else waiting."""

import asyncio
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bashpar.errors import InvalidError, TooLargeError
from bashpar.serving import bodies
from bashpar.serving.shares import Pool
from tests.support.league import eventually, solve_room
from tests.support.sockets import answer, request, send

LARGE = "head -c 8000000 /dev/zero | tr '\\0' '\"' > large"
READ = {"tool": "read_file", "args": {"path": "large"}}


@pytest.fixture
def eve(quick_league):
    eve = quick_league.entrant()
    eve.share = quick_league.service.shares.of(eve.name)
    return eve


@pytest.fixture
def run(eve):
    run = eve.open_run("one", season="tiny")
    yield run
    run.give_up("done")
    pools = [each for each in vars(eve.share).values() if isinstance(each, Pool)]
    eventually(lambda: not eve.share.requests and not any(pool.lent for pool in pools))


def call(eve, run, body, **headers):
    return send(eve.url, request("POST", f"/v1/runs/{run.id}/calls", eve.token, body, **headers))


def test_replies_wait_behind_an_unread_one_and_then_arrive_whole(quick_league, eve, run):
    run.bash(LARGE)
    unread = [call(eve, run, READ, idempotency_key="k") for _ in range(3)]
    eventually(lambda: len(eve.share.replies._waiting) == 2)
    assert run.bash("echo small").output == "small\n"
    other = quick_league.entrant().open_run("one", season="tiny")
    assert len(other.bash("seq 100000").output) == 588_895
    assert solve_room(other).verdict == "cleared"
    with ThreadPoolExecutor(3) as pool:
        ((status, body),) = {
            (got, json.loads(text)["output"]) for got, text in pool.map(answer, unread)
        }
    assert (status, body == '"' * 8_000_000) == (200, True)


def test_a_result_that_must_wait_is_fetched_again_and_not_run_again(quick_league, eve, run):
    results = eve.share.results
    quick_league.wait_for(results.take(results.capacity))
    waiting = call(eve, run, {"tool": "bash", "args": {"command": "echo >> ran; seq 100000"}})
    eventually(lambda: results._waiting)
    quick_league.server.loop.call_soon_threadsafe(results.give, results.capacity)
    assert len(json.loads(answer(waiting)[1])["output"]) == 588_895
    assert run.read_file("ran").output == "\n"


def test_a_body_waits_unread_for_room(quick_league, eve, run):
    pool = eve.share.bodies
    quick_league.wait_for(pool.take(pool.capacity))
    waiting = call(eve, run, {"tool": "write_file", "args": {"path": "a", "content": "x" * 70_000}})
    eventually(lambda: pool._waiting)
    assert run.bash("ls a").exit_code != 0
    quick_league.server.loop.call_soon_threadsafe(pool.give, pool.capacity)
    assert answer(waiting)[0] == 200


def test_requests_count_after_their_sender_hangs_up(eve, run, monkeypatch):
    monkeypatch.setattr(eve.share, "most_requests", 2)
    sleep = {"tool": "bash", "args": {"command": "sleep 600"}}
    params = {"name": "bash", "arguments": sleep["args"]}
    message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
    headers = {"accept": "application/json, text/event-stream", "content_type": "application/json"}
    over_mcp = request("POST", f"/v1/runs/{run.id}/mcp", eve.token, message, **headers)
    with call(eve, run, sleep), send(eve.url, over_mcp):
        eventually(lambda: eve.share.requests == 2)
    for refused in call(eve, run, READ), send(eve.url, request("GET", "/v1/me", eve.token)):
        status, body = answer(refused)
        assert (status, "2 requests at once" in body.decode()) == (429, True)
    monkeypatch.undo()


@given(st.lists(st.tuples(st.integers(1, 3 << 19), st.integers(0, 3), st.booleans()), max_size=12))
async def test_a_pool_is_never_overdrawn_and_ends_empty(borrowers):
    pool, holding = Pool(1), []

    async def borrow(size, turns):
        async with pool.borrowed(size):
            holding.append(size)
            assert len(holding) == 1 or sum(holding) <= pool.capacity
            try:
                for _ in range(turns):
                    await asyncio.sleep(0)
            finally:
                holding.remove(size)

    tasks = [asyncio.create_task(borrow(size, turns)) for size, turns, _ in borrowers]
    for task, (*_, cancelled) in zip(tasks, borrowers, strict=True):
        await asyncio.sleep(0)
        if cancelled:
            task.cancel()
    outcomes = await asyncio.gather(*tasks, return_exceptions=True)
    assert not [each for each in outcomes if isinstance(each, Exception)]
    assert (pool.lent, pool.try_take(1)) == (0, True)


TEXT = st.text('"\\,[{a', max_size=6)


@given(st.recursive(TEXT | st.integers(), lambda x: st.lists(x) | st.dictionaries(TEXT, x)))
def test_counting_before_decoding_refuses_only_what_has_too_many_values(value):
    count, body = bodies.check_json([value], allow_nul=True), json.dumps([value]).encode()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(bodies, "MAX_VALUES", count)
        assert bodies.parse_json(body) == [value]
        patch.setattr(bodies, "MAX_VALUES", count - 1)
        with pytest.raises(TooLargeError):
            bodies.parse_json(body)


def test_long_numbers_are_refused_and_long_digits_in_text_are_not():
    with pytest.raises(InvalidError, match="500 digits"):
        bodies.parse_json(b"[%b0]" % ((b"9" * 4000 + b",") * 100))
    assert bodies.parse_json(b'["\\"%b"]' % (b"9" * 40_000)) == ['"' + "9" * 40_000]


def test_too_many_values_are_refused_before_they_are_decoded():
    with pytest.raises(TooLargeError, match="JSON values"):
        bodies.parse_json(b"not JSON " + b"{}," * 300_000)
