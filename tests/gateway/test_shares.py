"""What one entrant can take of a manager through the gateway."""

import asyncio
from dataclasses import replace
from itertools import count
from types import SimpleNamespace

import pytest

from bashpar.agents.gateway import share, transcript
from bashpar.agents.gateway.opening import Gateways
from bashpar.agents.gateway.transcript import read_exchanges
from tests.support.gateway import Caller, settle, until
from tests.support.provider import COST_USD, USAGE, Reply


@pytest.fixture
async def runs(serve, http, tmp_path, monkeypatch):
    """Two of one entrant's, and one of another's."""
    monkeypatch.setattr(share, "MAX_CONNECTIONS", 3)
    gateways = Gateways(tmp_path, http)
    return [await serve(gateways=gateways, sharer=name) for name in ("eve", "eve", "ada")]


async def test_unread_replies_are_dropped_and_still_counted(runs, provider, monkeypatch):
    monkeypatch.setattr(share, "MAX_REPLY_BYTES", 20_000)
    eve, _, ada = runs
    provider.script = [Reply("word " * 2000)]
    caller = Caller(eve.gateway, "messages", stream=True)
    caller.reading.clear()
    await until(lambda: eve.run.closings)
    assert eve.run.usage == replace(USAGE, cost_usd=COST_USD)
    assert "message_stop" in (await ada.ask("messages", stream=True)).text
    caller.reading.set()
    await caller.done
    assert len(caller.body) < 21_000
    assert b"unread replies" in caller.body
    assert "message_stop" in (await eve.ask("messages", stream=True)).text


async def test_an_entrants_runs_share_their_connections(runs, provider, hold):
    *eves, ada = runs
    provider.script = lambda asked: Reply("OK.", hold=hold if asked.api == "chat" else None)
    callers = [Caller(eve.gateway, "chat") for eve in eves * 3]
    await until(lambda: len(provider.asked) == 3)
    assert (await ada.ask("messages")).is_success
    await settle()
    assert sum(len(eve.run.entries) for eve in eves) == 3
    hold.set()
    await asyncio.gather(*(caller.done for caller in callers))
    assert {caller.status for caller in callers} == {200}


async def test_parsing_gets_a_tenth_of_the_loop(monkeypatch):
    waits = []

    async def sleep(seconds):
        waits.append(seconds)

    # Each block takes a second.
    clocks = SimpleNamespace(monotonic=lambda: 100, thread_time=count().__next__)
    eve, ada = share.TrafficShare(), share.TrafficShare()
    monkeypatch.setattr(share, "time", clocks)
    monkeypatch.setattr(share, "asyncio", SimpleNamespace(sleep=sleep))
    for each in eve, eve, eve, ada:
        async with each.parsing():
            pass
    assert waits == [9.5, 19.5]


async def test_forgetting_pieces_loses_no_request(served, provider, monkeypatch):
    monkeypatch.setattr(transcript, "MAX_PIECES", 5)
    for turn in range(6):
        await served.ask(
            "chat", messages=[{"role": "user", "content": str(n)} for n in range(turn)]
        )
    requests = [request for request, _ in read_exchanges(served.run.entries)]
    assert requests == [asked.body for asked in provider.asked]
