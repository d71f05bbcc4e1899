"""The official client against the real server, over HTTP and stdio."""

import asyncio
import json
import re
import sys
from contextlib import aclosing, asynccontextmanager

import httpx2
import mcp
import pytest
from mcp.client.streamable_http import streamable_http_client

from bashpar.errors import UnavailableError
from bashpar.mcp.http import McpEndpoint
from bashpar.mcp.server import IDEMPOTENCY_KEY, RECEIPT
from bashpar.mcp.tools import RunTools
from bashpar.runs.seats import LiveSeat
from tests.support.league import solve_room
from tests.support.worlds import freeze_tasks

SHELL = ["bash", "read_file", "write_file"]
JSON_RPC = {"accept": "application/json, text/event-stream", "content-type": "application/json"}


@asynccontextmanager
async def connected(entrant, path, **options):
    headers = {"authorization": f"Bearer {entrant.token}", "host": "league.example"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60) as http,
        mcp.Client(
            streamable_http_client(entrant.url + path, http_client=http), **options
        ) as client,
    ):
        yield client


async def text(client, tool, /, **args):
    return (await client.call_tool(tool, args)).content[0].text


async def names(client):
    return [tool.name for tool in (await client.list_tools()).tools]


async def open_and_clear(client):
    opened = await text(client, "open_run", course="one", season="tiny", seed=7)
    run = re.search(r"Run (\w+)", opened)[1]
    assert "`answer`" in opened
    word = (await text(client, "bash", run=run, command="rev clue.txt")).strip()
    assert "the run is over: cleared" in await text(client, "submit", run=run, args={"word": word})
    assert "cleared, -3 to par" in await text(client, "room", run=run)
    return run


async def test_submit_takes_its_args_as_a_string_or_not_at_all(quick_league):
    entrant = quick_league.entrant()
    run = entrant.open_run("one", season="tiny")
    word = run.bash("rev clue.txt").output.strip()
    async with connected(entrant, f"/v1/runs/{run.id}/mcp") as client:
        assert "`args` isn't JSON" in await text(client, "submit", args="{word")
        for nothing in {}, {"args": None}, {"args": ""}:
            await text(client, "submit", **nothing)
        assert "cleared" in await text(client, "submit", args=json.dumps({"word": word}))
    calls = [each.data(dict) for each in quick_league.ledger(run) if each.header.kind == "call"]
    assert [call["args"] for call in calls[1:]] == [{}, {}, {}, {"word": word}]


async def test_an_sdk_that_cannot_be_imported_is_reported_and_tried_again(monkeypatch, caplog):
    async with aclosing(McpEndpoint()) as endpoint:
        monkeypatch.setitem(sys.modules, "bashpar.mcp.server", None)
        with pytest.raises(UnavailableError, match="didn't load"):
            await endpoint.load()
        assert "ModuleNotFoundError" in caplog.text
        monkeypatch.undo()
        assert callable(await endpoint.load())


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_the_client_clears_a_room_through_the_ledger(quick_league, mode):
    entrant = quick_league.entrant()
    run = entrant.open_run("two", season="tiny")
    async with connected(entrant, f"/v1/runs/{run.id}/mcp", mode=mode) as client:
        tools = (await client.list_tools()).tools
        assert [tool.name for tool in tools][:5] == ["room", *SHELL, "answer"]
        assert run.room.brief in await text(client, "room")
        read = await client.call_tool("bash", {"command": "rev clue.txt"})
        receipt = read.meta[RECEIPT]
        assert quick_league.ledger(run)[receipt["seq"]].hash == receipt["head"]
        passed = await text(client, "answer", word=read.content[0].text.strip())
        assert "[verdict: cleared]" in passed
        assert run.view().room.brief in passed
        assert "gave_up" in await text(client, "give_up", reason="Enough.")
    async with connected(entrant, f"/v1/runs/{run.id}/mcp", mode=mode) as client:
        assert (await client.list_tools()).tools == tools
        assert "the run is over" in await text(client, "bash", command="ls")


async def test_an_agent_opens_its_own_run(quick_league):
    async with connected(quick_league.entrant(), "/mcp") as client:
        assert await names(client) == ["open_run", "room", *SHELL, "submit", "give_up"]
        await open_and_clear(client)


async def test_a_world_task_is_played_and_exported(quick_league):
    entrant, season = quick_league.entrant(), freeze_tasks(quick_league, walk={"goal": "zone:2"})
    run = entrant.open_run("walk", season=season)
    async with connected(entrant, f"/v1/runs/{run.id}/mcp") as client:
        assert {tool.name for tool in run.room.tools} < set(await names(client))
    async with connected(entrant, "/mcp") as client:
        assert "`standings`" in await text(client, "room", run=run.id)
        assert "no goal action" in await text(client, "submit", run=run.id, args={})
        standings = await text(client, "submit", run=run.id, tool="standings", args={})
        assert "gave_up" in await text(client, "give_up", run=run.id, reason="Enough.")
    steps = entrant.get(f"/v1/runs/{run.id}/trajectory", dict)["steps"]
    assert steps[1]["observation"]["results"][0]["content"].strip() == standings


async def test_refusals_are_tool_errors_that_cost_nothing(quick_league):
    entrant = quick_league.entrant()
    run = entrant.open_run("one", season="tiny")
    others = quick_league.entrant().open_run("one", season="tiny")
    async with connected(entrant, "/mcp") as client:
        for tool, args, message in [
            ("bash", {"command": "ls"}, "`run`"),
            ("bash", {"run": others.id, "command": "ls"}, "another entrant's"),
            ("room", {"run": others.id}, "another entrant's"),
            ("give_up", {"run": others.id, "reason": "x"}, "another entrant's"),
            ("room", {"run": "\0"}, "don't fit"),
            ("bsah", {"run": run.id}, "did you mean 'bash'"),
            ("submit", {"run": run.id, "args": {"wrod": "x"}}, "at no cost"),
            ("open_run", {"course": "sealed", "season": "tiny"}, "holdout"),
            ("open_run", {"course": "\0"}, "NUL"),
        ]:
            result = await client.call_tool(tool, args)
            assert result.is_error
            assert message in result.content[0].text
    assert solve_room(run).verdict == "cleared"
    assert run.view().to_par == -3


async def test_a_call_sent_again_with_its_key_is_one_attempt(quick_league):
    entrant = quick_league.entrant()
    run = entrant.open_run("one", season="tiny")
    async with connected(entrant, f"/v1/runs/{run.id}/mcp") as client:
        for _ in range(2):
            await client.call_tool("answer", {"word": "no"}, meta={IDEMPOTENCY_KEY: "first"})
    assert run.view().card.rooms[0].outcomes == ["failed"]


def test_bad_callers_and_bodies_are_refused_over_http(quick_league):
    entrant = quick_league.entrant()
    run = entrant.open_run("one", season="tiny")

    def status(token, value="1", run_id=run.id):
        params = {"name": "bash", "arguments": {"command": "ls", "timeout_s": "VALUE"}}
        body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        headers = JSON_RPC | ({"authorization": f"Bearer {token}"} if token else {})
        url = f"{quick_league.url}/v1/runs/{run_id}/mcp"
        return httpx2.post(url, content=body.replace('"VALUE"', value), headers=headers).status_code

    assert [status(None), status("wrong")] == [401, 401]
    assert [status(quick_league.entrant().token), status(quick_league.admin.token)] == [403, 403]
    assert [status(entrant.token, run_id=run_id) for run_id in ("abc", "%00")] == [404, 404]
    for value in ["NaN", '"\\ud800"', "[" * 50 + "]" * 50]:
        assert status(entrant.token, value) == 422
    assert all(entry.header.kind != "call" for entry in quick_league.ledger(run))
    assert status(entrant.token) == 200


def test_a_hosted_agent_gets_the_same_tools_without_a_token(quick_league):
    run = quick_league.entrant().open_run("one", season="tiny")

    async def play():
        async with aclosing(McpEndpoint()) as endpoint:

            async def app(*request):
                seat = LiveSeat(quick_league.service.runs.live[run.id])
                await endpoint.serve(RunTools(seat), *request)

            async with (
                httpx2.AsyncClient(transport=httpx2.ASGITransport(app)) as http,
                mcp.Client(streamable_http_client("http://run/mcp", http_client=http)) as client,
            ):
                assert await names(client) == ["room", *SHELL, "answer", "submit", "give_up"]
                word = (await text(client, "bash", command="rev clue.txt")).strip()
                return await text(client, "submit", args={"word": word})

    assert "cleared" in quick_league.wait_for(play())


def bridge(entrant, home, *args):
    env = {"BASHPAR_URL": entrant.url, "BASHPAR_TOKEN": entrant.token, "BASHPAR_HOME": str(home)}
    command = {"command": sys.executable, "args": ["-m", "bashpar", "mcp", *args]}
    return mcp.Client(mcp.StdioServerParameters(**command, env=env))


async def test_stdio_opens_runs_or_serves_a_given_one(quick_league, tmp_path):
    entrant = quick_league.entrant()

    async def opening():
        async with bridge(entrant, tmp_path) as client:
            run_id = await open_and_clear(client)
        assert (tmp_path / "receipts" / f"{run_id}.jsonl").exists()

    async def given():
        run = entrant.open_run("one", season="tiny")
        async with bridge(entrant, tmp_path, "--run", run.id) as client:
            assert await names(client) == ["room", *SHELL, "submit", "give_up"]
            assert "[verdict: failed]" in await text(client, "submit", args={"word": "no"})

    await asyncio.gather(opening(), given())
