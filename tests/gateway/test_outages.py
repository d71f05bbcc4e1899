import asyncio
import socket

import pytest

from bashpar.agents.gateway import Budget
from tests.support.gateway import APIS, until
from tests.support.provider import Reply


@pytest.mark.parametrize("api", APIS)
async def test_an_outage_pauses_the_run_once_and_the_requests_go_through(served, provider, api):
    provider.down = 529
    asking = asyncio.gather(*(served.ask(api, stream=True) for _ in range(3)))
    await until(lambda: served.run.events)
    provider.down = None
    assert all("OK." in reply.text for reply in await asking)
    assert served.run.events == ["paused", "resumed"]


async def test_no_model_works_for_the_agent_while_the_clock_is_stopped(serve, provider, hold):
    entrant = Budget("the entrant's budget", 100)
    served = await serve(entrant=entrant)
    provider.script = [Reply("word " * 100, hold=hold, hold_after=5)]
    streaming = asyncio.create_task(served.ask("messages", stream=True))
    await until(lambda: provider.asked)
    provider.down = 503
    failing = asyncio.create_task(served.ask("messages"))
    await until(lambda: served.run.events)
    assert any(closing["estimated"] for closing in served.run.closings)
    hold.set()

    recorded = len(served.run.entries)
    late = asyncio.create_task(served.ask("messages"))
    await asyncio.sleep(0.1)
    assert len(served.run.entries) == recorded
    assert not any(task.done() for task in (streaming, failing, late))
    entrant.settle(await asyncio.wait_for(entrant.reserve(99, 100), 5), 0)

    provider.down = None
    assert "message_stop" not in (await streaming).text
    assert (await failing).is_success
    assert (await late).is_success


@pytest.mark.parametrize("api", APIS)
async def test_an_outage_that_begins_inside_a_stream(served, provider, api):
    def overloaded(_):
        provider.down, provider.script = 529, []
        return Reply("Hello.", stop_after=0, error="overloaded_error")

    provider.script = overloaded
    asking = asyncio.create_task(served.ask(api, stream=True))
    await until(lambda: served.run.events)
    provider.down = None
    assert "mock overloaded_error" in (await asking).text
    assert served.run.usage is None


async def test_a_failure_of_the_agents_own_request_is_no_outage(served, provider):
    provider.script = [Reply(status=500, error="api_error")]
    assert (await served.ask("chat")).status_code == 500
    assert "Hello." not in str(provider.asked[1].body)
    assert not served.run.events


@pytest.mark.parametrize(
    ("status", "error"),
    [(429, "rate_limit_error"), (429, "insufficient_quota"), (402, "billing_error")],
)
async def test_throttling_and_an_empty_account_are_no_outage(served, provider, status, error):
    provider.script = lambda _: Reply(status=status, error=error)
    reply = await served.ask("chat")
    assert (reply.status_code, reply.json()["error"]["type"]) == (status, error)
    assert not served.run.events


async def test_a_server_that_the_agent_overloads_is_no_outage(served, provider, hold):
    def one_at_a_time(asked):
        if asked is provider.asked[0]:
            return Reply("Hello.", hold=hold)
        busy = not any(closing["estimated"] for closing in served.run.closings)
        return Reply(status=503, error="busy") if busy else Reply("OK.")

    provider.script = one_at_a_time
    hogging = asyncio.create_task(served.ask("chat"))
    await until(lambda: provider.asked)
    assert (await served.ask("chat")).status_code == 503
    assert (await hogging).status_code == 502
    assert not served.run.events


async def test_a_long_outage_voids_the_run(serve, provider, tmp_path):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        provider.configure(tmp_path, base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        served = await serve(outage_limit_s=0.1)
        assert (await served.ask("chat")).status_code == 409
    assert served.run.ended[0] == "void"
    assert served.run.usage is None


async def test_a_silent_provider_is_down(serve, provider, tmp_path, hold):
    provider.configure(tmp_path, timeout_s=0.3)
    provider.script = lambda _: Reply("Hello.", hold=hold)
    served = await serve()
    asking = asyncio.create_task(served.ask("chat"))
    await until(lambda: served.run.events)
    hold.set()
    await asking
    assert served.run.events[:2] == ["paused", "resumed"]
    assert served.run.closings[0]["estimated"]


async def test_a_run_that_ends_during_an_outage_is_not_void(served, provider):
    provider.down = 503
    asking = asyncio.create_task(served.ask("chat"))
    await until(lambda: served.run.events)
    await served.gateway.aclose()
    assert (await asking).status_code == 409
    assert served.run.ended is None
