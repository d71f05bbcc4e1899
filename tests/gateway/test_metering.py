import asyncio
import json
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.agents.gateway.meter import Estimate, EventSplitter, Meter
from bashpar.agents.gateway.transcript import PART_BYTES, read_exchanges
from bashpar.agents.gateway.wires import WIRES
from bashpar.rules.usage import Usage
from tests.support.gateway import APIS, Caller, settle, until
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
    run, posted = served.run, []

    async def post(request):
        posted.append(request)

    run.durable.clear()
    served.http.event_hooks["request"].append(post)
    try:
        caller = Caller(served.gateway, api, stream=True)
        await until(lambda: run.entries)
        await settle()
        assert not posted
        run.durable.set()
        await until(lambda: caller.body)
        assert posted
    finally:
        served.http.event_hooks["request"].remove(post)
    run.durable.clear()
    hold.set()
    await until(lambda: run.closings)
    await settle()
    assert LAST_EVENT[api].encode() not in caller.body
    run.durable.set()
    await caller.done
    assert LAST_EVENT[api].encode() in caller.body


@every_api
async def test_a_cut_that_the_agent_may_have_caused_costs_all_that_it_could(served, provider, api):
    provider.script = [Reply("word " * 100, stop_after=20)]
    limit = {"max_output_tokens" if api == "responses" else "max_tokens": 2000}
    reply = await served.ask(api, stream=True, **limit)
    assert "cut short" in reply.text
    usage = served.run.usage
    assert (usage.estimated, usage.output) == (True, 2000)
    assert usage.tokens - usage.output >= USAGE.tokens - USAGE.output
    assert usage.cost_usd > COST_USD
    assert not served.run.events


@every_api
async def test_a_cut_for_the_providers_own_load_gets_the_likely_counts(served, provider, api):
    provider.script = [Reply("word " * 100, stop_after=20, error="overloaded_error")]
    await served.ask(api, stream=True)
    usage = served.run.usage
    assert usage.estimated
    assert 60 < usage.output < 80
    assert usage.cache_read == (USAGE.cache_read if api == "messages" else 0)


@every_api
@pytest.mark.parametrize("conduct", ["hangs up", "stops reading"])
@pytest.mark.parametrize("ends_the_run", [False, True])
async def test_nothing_that_the_agent_does_hides_usage(
    served, provider, hold, api, conduct, ends_the_run
):
    provider.script = [Reply("word " * 100, hold=hold, hold_after=5)]
    caller = Caller(served.gateway, api, stream=True)
    await until(lambda: caller.body)
    caller.hung_up.set() if conduct == "hangs up" else caller.reading.clear()
    closing = asyncio.create_task(served.gateway.aclose() if ends_the_run else settle())
    await settle()
    hold.set()
    await closing
    await until(lambda: served.run.closings)
    assert served.run.usage == replace(USAGE, cost_usd=COST_USD)
    caller.reading.set()
    await caller.done


@pytest.mark.parametrize(("grace_s", "least", "most"), [(0.01, 2000, 2000), (0, 1, 20)])
async def test_a_reply_that_outlasts_the_run(served, provider, hold, grace_s, least, most):
    provider.script = [Reply("word " * 100, hold=hold, hold_after=5)]
    caller = Caller(served.gateway, "messages", stream=True)
    await until(lambda: caller.body)
    await served.gateway.aclose(grace_s)
    assert (served.run.usage.estimated, served.run.usage.input) == (True, USAGE.input)
    assert least <= served.run.usage.output <= most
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
    assert meter.usage(Estimate.likely(0)) == Usage(input=1010, output=55, cache_write=9)
    assert WIRES["messages"].long_writes(usage) == 4


def test_a_reply_without_counts_is_estimated():
    meter = Meter(WIRES["chat"])
    meter.reply(json.dumps({"choices": [{"message": {"content": "x" * 40}}]}).encode())
    assert meter.usage(Estimate.likely(400)) == Usage(input=100, output=10, estimated=True)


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
    assert meter.usage(Estimate.likely(100)).tokens >= 0
