import asyncio

import pytest

from bashpar.agents.gateway.budget import Budget
from bashpar.agents.gateway.transcript import read_exchanges
from bashpar.rules.usage import Usage
from tests.support.gateway import until
from tests.support.provider import USAGE, Reply

ONE_REPLY_USD = 0.04
"""Covers one reply of 2,000 tokens, and not a second."""


def spend_it_all(asked):
    limit = asked.body.get("max_tokens") or asked.body["max_output_tokens"]
    return Reply("Hello.", usage=Usage(input=100, output=limit))


async def test_twenty_parallel_requests_with_budget_for_one(serve, provider, tmp_path):
    provider.configure(tmp_path, budgets={"run_usd": ONE_REPLY_USD})
    provider.script = spend_it_all
    served = await serve()
    replies = await asyncio.gather(*(served.ask("messages") for _ in range(20)))
    statuses = [reply.status_code for reply in replies]
    assert statuses.count(200) == len(provider.asked) == 1
    assert 402 in statuses
    assert served.run.usage.cost_usd <= ONE_REPLY_USD
    assert served.run.ended[0] == "out_of_budget"
    assert "the run's budget in dollars" in served.run.ended[1]


async def test_an_entrants_runs_share_one_budget(serve, provider):
    provider.script = spend_it_all
    entrant = Budget("the entrant's budget", ONE_REPLY_USD)
    runs = [await serve(entrant=entrant) for _ in range(2)]
    await asyncio.gather(*(served.ask("messages") for served in runs * 10))
    assert len(provider.asked) == 1
    assert 0 < entrant.spent <= entrant.limit
    assert all("the entrant's budget" in served.run.ended[1] for served in runs)


async def test_cheap_requests_wait_their_turn_and_all_pass(serve, provider, tmp_path):
    provider.configure(tmp_path, budgets={"run_usd": 0.06})
    served = await serve()
    replies = await asyncio.gather(*(served.ask("messages") for _ in range(20)))
    assert all(reply.is_success for reply in replies)


async def test_requests_run_side_by_side_while_the_budget_allows(served, provider, hold):
    provider.script = lambda _: Reply("Hello.", hold=hold)
    asking = asyncio.gather(*(served.ask("messages") for _ in range(8)))
    await until(lambda: len(provider.asked) == 8)
    hold.set()
    assert all(reply.is_success for reply in await asking)


async def test_an_unlimited_reply_is_capped_at_what_is_left(serve, provider, tmp_path):
    provider.configure(tmp_path, budgets={"run_usd": 0.1})
    provider.script = spend_it_all
    served = await serve()
    assert (await served.ask("responses")).is_success
    assert 0.09 < served.run.usage.cost_usd <= 0.1


async def test_a_failed_request_costs_nothing(serve, provider, tmp_path):
    provider.configure(tmp_path, budgets={"run_usd": ONE_REPLY_USD})
    provider.script = [Reply(status=400, error="invalid_request_error")] * 3
    served = await serve()
    assert [(await served.ask("messages")).status_code for _ in range(4)] == [400, 400, 400, 200]


@pytest.mark.parametrize(
    "budgets", [{"run_tokens": 4000}, {"run_requests": 1}, {"run_ledger_mb": 0.0001}]
)
async def test_an_unpriced_model_is_bounded_too(serve, provider, tmp_path, budgets):
    provider.configure(tmp_path, prices=None, budgets=budgets)
    provider.script = spend_it_all
    served = await serve()
    assert [(await served.ask("messages")).status_code for _ in range(2)] == [200, 402]
    assert served.run.ended[0] == "out_of_budget"


@pytest.mark.parametrize(
    "budgets",
    [
        {"run_usd": ONE_REPLY_USD},
        {"run_tokens": 4000},
        {"run_requests": 1},
        {"run_ledger_mb": 1e-4},
    ],
)
async def test_every_budget_survives_a_takeover(serve, provider, tmp_path, budgets):
    provider.configure(tmp_path, budgets=budgets)
    provider.script = spend_it_all
    first = await serve()
    assert (await first.ask("messages")).is_success
    second = await serve(earlier=first.run.entries)
    assert (await second.ask("messages")).status_code == 402


async def test_an_unpriced_exchange_hides_no_spending_from_a_takeover(serve, provider, tmp_path):
    provider.configure(tmp_path, prices=None)
    unpriced = await serve()
    await unpriced.ask("chat")
    provider.configure(tmp_path, budgets={"run_usd": ONE_REPLY_USD})
    provider.script = spend_it_all
    priced = await serve(earlier=unpriced.run.entries)
    assert (await priced.ask("messages")).is_success
    assert (await (await serve(earlier=priced.run.entries)).ask("messages")).status_code == 402


async def test_a_takeover_meters_what_was_in_flight_once(serve, provider, hold):
    provider.script = [Reply("word " * 13_000, hold=hold, hold_after=3900), Reply("No.", hold=hold)]
    first = await serve()
    streaming = asyncio.create_task(first.ask("messages", stream=True))
    await until(lambda: len(first.run.entries) > 1)
    waiting = asyncio.create_task(first.ask("chat"))
    await until(lambda: len(provider.asked) == 2)
    at_the_kill = list(first.run.entries)
    hold.set()
    await asyncio.gather(streaming, waiting)

    entrant = Budget("the entrant's budget", 10)
    second = await serve(earlier=at_the_kill, entrant=entrant)
    begun, unanswered = map(Usage.from_meta, second.run.closings)
    assert (begun.estimated, begun.cache_read) == (True, USAGE.cache_read)
    assert begun.output > 1000
    assert (unanswered.estimated, unanswered.output) == (True, 0)
    assert unanswered.cost_usd > 0
    assert entrant.spent == pytest.approx(second.run.usage.cost_usd)

    await second.ask("responses")
    third = await serve(earlier=second.run.entries)
    assert [closing["exchange"] for closing in third.run.closings] == [1, 2, 3]
    requests = [request for request, _ in read_exchanges(third.run.entries)]
    assert requests == [asked.body for asked in provider.asked]
