"""Replies in the shapes that particular providers give them."""

import asyncio
import json

import genai_prices
import httpx2
import pytest

from bashpar.agents.gateway.providers import Provider
from bashpar.rules.usage import Usage
from tests.support.gateway import APIS, Caller, served_gateway, until
from tests.support.provider import PRICES

COUNTS = {"prompt_tokens": 100, "completion_tokens": 20}
XAI = COUNTS | {"total_tokens": 1020, "completion_tokens_details": {"reasoning_tokens": 900}}


def chat(usage, text="Hi.", **fields):
    return {"choices": [{"message": {"content": text}}], "usage": usage, **fields}


def chunk(delta, finish_reason=None, **fields):
    return {"choices": [{"delta": delta, "finish_reason": finish_reason}], **fields}


@pytest.fixture
async def quirky(provider, tmp_path):
    """A gateway whose provider answers 200 with its `reply`; a list is sent as a stream."""

    def answer(_):
        if isinstance(served.reply, dict):
            return httpx2.Response(200, json=served.reply)
        events = [*map(json.dumps, served.reply), "[DONE]"]
        text = "".join(f"data: {event}\n\n" for event in events)
        return httpx2.Response(200, text=text, headers={"content-type": "text/event-stream"})

    modes = {
        "fast": {"cost": {"input": 6, "output": 30}},
        "flex": {"cost": {"input": 1, "output": 5}},
    }
    listed = {"cost": PRICES | {"reasoning": 50}, "experimental": {"modes": modes}}
    (tmp_path / "api.json").write_text(json.dumps({"mock": {"models": {"mock": listed}}}))
    async with (
        httpx2.AsyncClient(transport=httpx2.MockTransport(answer)) as client,
        served_gateway(tmp_path, client) as served,
    ):
        yield served


async def billed(quirky, reply, api="chat", **fields):
    quirky.reply = reply
    await Caller(quirky.gateway, api, **fields).done
    return quirky.run.usage


@pytest.mark.parametrize(
    ("reply", "expected"),
    [
        (chat(XAI), Usage(100, 920, cost_usd=0.0456)),
        (chat(COUNTS | {"total_tokens": 1020}), Usage(100, 920, cost_usd=0.0456)),
        (chat(XAI | {"completion_tokens": 920}), Usage(100, 920, cost_usd=0.0456)),
        (chat(COUNTS | {"prompt_cache_hit_tokens": 90}), Usage(10, 20, 90, cost_usd=0.000357)),
        (chat(COUNTS, service_tier="priority"), Usage(100, 20, cost_usd=0.0012)),
        (chat(COUNTS, service_tier="on_demand"), Usage(100, 20, cost_usd=0.0006)),
        (
            [chunk({"content": "Hi."}), chunk({}, "stop"), chunk({}, usage=COUNTS)],
            Usage(100, 20, cost_usd=0.0006),
        ),
        (
            [chunk({"content": "Hi."}, "stop", usage=COUNTS), {"usage": dict.fromkeys(COUNTS, 0)}],
            Usage(100, 20, cost_usd=0.0006),
        ),
    ],
)
async def test_counts_are_the_providers_own(quirky, reply, expected):
    assert await billed(quirky, reply) == expected


async def test_xai_is_read_as_genai_prices_reads_it(quirky):
    reply = chat(XAI, model="grok-4")
    theirs = genai_prices.extract_usage(reply, provider_id="x-ai", api_flavor="chat").usage
    ours = await billed(quirky, reply)
    assert (ours.input, ours.output) == (theirs.input_tokens, theirs.output_tokens)


@pytest.mark.parametrize(
    "reply",
    [
        chat(dict.fromkeys(COUNTS, 0), "x" * 10_000),
        chat(COUNTS | {"completion_tokens": 0}, "x" * 10_000),
        [{"choices": [], "usage": COUNTS}, chunk({"content": "x" * 10_000}, "stop")],
    ],
)
async def test_counts_that_cannot_be_true_give_way_to_a_token_a_byte(quirky, reply):
    usage = await billed(quirky, reply)
    assert (usage.estimated, usage.output) == (True, 10_000)
    assert usage.input >= 100


@pytest.mark.parametrize(("served", "cost_usd"), [("flex", 0.0002), (None, 0.0006)])
async def test_a_discount_needs_the_providers_word(quirky, served, cost_usd):
    usage = await billed(quirky, chat(COUNTS, service_tier=served), service_tier="flex")
    assert usage.cost_usd == cost_usd


async def test_writes_for_twelve_hours_cost_twice_the_input(quirky):
    written = {"cache_write_tokens": 1000, "cache_write_tokens_details": {"ttl_12h_tokens": 600}}
    reply = {"usage": {"input_tokens": 1000, "input_tokens_details": written}}
    usage = await billed(quirky, reply, "responses")
    assert usage == Usage(cache_write=1000, cost_usd=(400 * 3.75 + 600 * 6) / 1e6)


@pytest.mark.parametrize(
    ("api", "reply"),
    [
        *((api, {"error": {"code": 502, "message": "Upstream error"}}) for api in APIS),
        ("chat", {"choices": [{"finish_reason": "error", "error": {"message": "Lost"}}]}),
    ],
)
async def test_an_error_sent_as_a_200_is_an_outage(quirky, api, reply):
    quirky.reply = reply
    caller = Caller(quirky.gateway, api)
    await until(lambda: quirky.run.events)
    quirky.reply = chat(COUNTS)
    await caller.done
    assert (caller.status, quirky.run.events) == (200, ["paused", "resumed"])


@pytest.mark.parametrize("error", [{"code": 429}, {"type": "rate_limit_error"}])
async def test_throttling_sent_as_a_200_is_none(quirky, error):
    quirky.reply = {"error": error}
    caller = Caller(quirky.gateway, "chat")
    await asyncio.wait_for(caller.done, 30)
    assert (caller.status, quirky.run.events, quirky.run.usage) == (429, [], None)


async def test_a_limit_goes_out_in_the_one_field_that_the_provider_reads(serve, provider, tmp_path):
    provider.configure(tmp_path, budgets={"run_tokens": 5000})
    served = await serve()
    await served.ask("chat", max_completion_tokens=7, MAX_TOKENS=None)
    await served.ask("chat")
    provider.down = 500
    served.run.under_way = True
    caller = Caller(served.gateway, "chat", max_tokens=9)
    await until(lambda: served.run.events)
    provider.down = None
    await caller.done
    limits = [{k: v for k, v in a.body.items() if "max" in k.lower()} for a in provider.asked]
    assert limits[0] == {"max_tokens": 7}
    assert limits[1].keys() == {"max_tokens"}
    assert limits[1]["max_tokens"] < 5000
    assert limits[2:4] == [{"max_tokens": 9}, {"max_tokens": 16}]


@pytest.mark.parametrize(
    ("host", "model", "setting", "expected"),
    [
        ("api.openai.com", "chat-latest", None, "max_completion_tokens"),
        ("proxy", "gpt-5.5", None, "max_completion_tokens"),
        ("localhost", "gpt-oss:20b", None, "max_tokens"),
        ("localhost", "gpt-5.5", "max_tokens", "max_tokens"),
    ],
)
def test_which_field_that_is(host, model, setting, expected):
    settings = {"apis": ["chat"], "models": [model], "limit_field": setting}
    assert Provider(base_url=f"http://{host}/v1", **settings).chat_limit_field(model) == expected
