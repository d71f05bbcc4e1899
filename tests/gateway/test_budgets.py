import asyncio

import pytest

from bashpar.agents.gateway import Budget
from bashpar.rules.usage import Usage
from tests.support.gateway import until
from tests.support.provider import Reply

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
    entrant = Budget("the entrant's budget", 1 + ONE_REPLY_USD, spent=1)
    runs = [await serve(entrant=entrant) for _ in range(2)]
    await asyncio.gather(*(served.ask("messages") for served in runs * 10))
    assert len(provider.asked) == 1
    assert 1 < entrant.spent <= entrant.limit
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


async def test_a_run_that_is_handed_over_keeps_its_spending(serve, provider):
    served = await serve(used=Usage(output=1, cost_usd=25))
    assert (await served.ask("messages")).status_code == 402
    assert not provider.asked
