import asyncio
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.agents.gateway.meter import EventSplitter, Meter
from bashpar.agents.gateway.transcript import PART_BYTES, read_exchanges
from bashpar.agents.gateway.wires import WIRES
from bashpar.rules.usage import Usage
from tests.support.gateway import APIS, until
from tests.support.provider import COST_USD, USAGE, Call, Reply

every_api = pytest.mark.parametrize("api", APIS)
LAST_EVENT = {"messages": "message_stop", "chat": "[DONE]", "responses": "response.completed"}


@every_api
@pytest.mark.parametrize("stream", [False, True])
async def test_every_format_gives_the_same_buckets(served, provider, api, stream):
    provider.script = [Reply("Let me look at the ƀ files.", [Call("bash", {"command": "ls"})])]
    reply = await served.ask(api, stream=stream)
    assert reply.status_code == 200
    assert served.run.usage == replace(USAGE, cost_usd=COST_USD)
    assert served.run.closings[0]["price_cache_write"] == 3.75
    assert served.run.closings[0]["price_source"].startswith("api.json sha256:")
    [(request, recorded)] = read_exchanges(served.run.entries)
    assert request == provider.asked[0].body
    assert recorded.said()["text"] == "Let me look at the ƀ files."
    assert "ls" in recorded.said()["tool"]


async def test_chat_usage_reaches_only_an_agent_that_asked_for_it(served):
    unasked = await served.ask("chat", stream=True, stream_options={"include_usage": False})
    asked = await served.ask("chat", stream=True, stream_options={"include_usage": True})
    assert "prompt_tokens" not in unasked.text
    assert "prompt_tokens" in asked.text
    assert served.run.usage.tokens == 2 * USAGE.tokens


@every_api
async def test_the_ledger_comes_first(served, provider, hold, api):
    provider.script = [Reply("Hello.", hold=hold, hold_after=1)]
    run, seen = served.run, []

    async def read():
        async with served.stream(api) as reply:
            async for text in reply.aiter_text():
                seen.append(text)

    run.durable.clear()
    reading = asyncio.create_task(read())
    await until(lambda: run.entries)
    await asyncio.sleep(0.05)
    assert not provider.asked
    run.durable.set()
    await until(lambda: seen)
    run.durable.clear()
    hold.set()
    await until(lambda: run.closings)
    await asyncio.sleep(0.05)
    assert LAST_EVENT[api] not in "".join(seen)
    run.durable.set()
    await reading
    assert LAST_EVENT[api] in "".join(seen)


@every_api
async def test_a_stream_cut_by_the_provider_is_estimated(served, provider, api):
    provider.script = [Reply("word " * 100, stop_after=20)]
    reply = await served.ask(api, stream=True)
    assert "cut short" in reply.text
    usage = served.run.usage
    assert usage.estimated
    assert 60 < usage.output < 80
    assert usage.input > 0
    assert usage.cost_usd > 0
    assert usage.cache_read == (USAGE.cache_read if api == "messages" else 0)
    assert not served.run.events


@every_api
async def test_hanging_up_hides_no_usage(served, provider, hold, api):
    provider.script = [Reply("word " * 100, hold=hold, hold_after=5)]
    async with served.stream(api) as reply:
        await anext(reply.aiter_bytes())
    await asyncio.sleep(0.05)
    hold.set()
    await until(lambda: served.run.closings)
    assert served.run.usage == replace(USAGE, cost_usd=COST_USD)


async def test_closing_records_the_open_exchanges(served, provider, hold):
    provider.script = [Reply("word " * 100, hold=hold, hold_after=5)]
    async with served.stream("messages") as reply:
        chunks = reply.aiter_bytes()
        await anext(chunks)
        await served.gateway.aclose()
        assert served.run.usage.estimated
        assert served.run.usage.input == USAGE.input
    assert (await served.ask("messages")).status_code == 409


async def test_a_long_stream_is_recorded_in_parts_as_it_passes(served, provider, hold):
    text = "ƀ" * 16 * 4000
    provider.script = [Reply(text, hold=hold, hold_after=3900)]
    asking = asyncio.create_task(served.ask("messages", stream=True))
    await until(lambda: len(served.run.entries) > 2)
    hold.set()
    reply = await asking
    assert max(len(entry[2]["text"]) for entry in served.run.entries[1:]) < 2 * PART_BYTES
    [(_, recorded)] = read_exchanges(served.run.entries)
    assert recorded.text == reply.text
    assert recorded.said()["text"] == text


async def test_a_growing_conversation_is_stored_once(served, provider):
    messages = []
    for turn in range(20):
        messages.append({"role": "user", "content": f"{turn} " + "x" * 20_000})
        await served.ask("chat", messages=messages)
    assert len(json.dumps(served.run.entries)) < 1.2 * len(json.dumps(messages))
    requests = [request for request, _ in read_exchanges(served.run.entries)]
    assert requests == [asked.body for asked in provider.asked]


async def test_an_unknown_price_is_blank(serve, provider, tmp_path):
    provider.configure(tmp_path, prices=None)
    served = await serve()
    await served.ask("chat")
    assert served.run.usage == replace(USAGE, cost_usd=None)


def test_compactions_and_hour_long_writes_are_counted():
    written = {"cache_creation_input_tokens": 9, "cache_creation": {"ephemeral_1h_input_tokens": 4}}
    iterations = [
        {"type": "compaction", "input_tokens": 1000, "output_tokens": 50},
        {"type": "message", "input_tokens": 10, "output_tokens": 5},
    ]
    usage = {"input_tokens": 10, "output_tokens": 5, "iterations": iterations} | written
    meter = Meter(WIRES["messages"])
    meter.reply(json.dumps({"usage": usage}).encode())
    assert meter.usage(0) == Usage(input=1010, output=55, cache_write=9)
    assert meter.hour_writes == 4


def test_a_reply_without_counts_is_estimated():
    meter = Meter(WIRES["chat"])
    meter.reply(json.dumps({"choices": [{"message": {"content": "x" * 40}}]}).encode())
    assert meter.usage(400) == Usage(input=100, output=10, estimated=True)


def test_totals():
    priced, unpriced = Usage(input=1, cost_usd=0.1), Usage(output=2, cost_usd=None, estimated=True)
    assert priced + priced == Usage(input=2, cost_usd=0.2)
    assert priced + unpriced == Usage(1, 2, 0, 0, None, True)


@settings(derandomize=True, max_examples=100)
@given(st.lists(st.text("ab: ", min_size=1)), st.sampled_from(["\n", "\r\n"]), st.integers(1, 9))
def test_chunking_never_changes_the_events(lines, newline, size):
    events = [f"{line}{newline}{newline}".encode() for line in lines]
    stream, splitter = b"".join(events), EventSplitter()
    chunks = [stream[at : at + size] for at in range(0, len(stream), size)]
    assert [event for chunk in chunks for event in splitter.feed(chunk)] == events


WORDS = st.sampled_from(
    ["type", "usage", "choices", "delta", "message", "response", "output", "content", "text"]
)
LEAVES = st.none() | st.integers() | WORDS | st.sampled_from(["message_start", "error"])
SHAPES = st.recursive(
    LEAVES, lambda v: st.lists(v, max_size=3) | st.dictionaries(WORDS, v), max_leaves=8
)


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.dictionaries(WORDS, SHAPES), st.sampled_from(APIS))
def test_a_reply_of_any_shape_can_be_metered(shape, api):
    meter = Meter(WIRES[api])
    meter.event(f"data: {json.dumps(shape)}\n\n".encode())
    meter.reply(json.dumps(shape).encode())
    assert meter.usage(100).tokens >= 0
