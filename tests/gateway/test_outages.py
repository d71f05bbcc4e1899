import asyncio
import errno
import socket

import httpx2
import pytest

from bashpar.agents.gateway.app import MAX_SENDS
from bashpar.agents.gateway.budget import Budget
from bashpar.agents.gateway.opening import Gateways
from tests.support.gateway import APIS, Caller, settle, until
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
    await until(lambda: len(provider.asked) > 4)
    assert not served.run.events
    hold.set()
    assert "message_stop" in (await streaming).text
    await until(lambda: served.run.events)
    assert not served.run.usage.estimated

    recorded = len(served.run.entries)
    late = Caller(served.gateway, "messages")
    await settle()
    assert len(served.run.entries) == recorded
    entrant.settle(await asyncio.wait_for(entrant.reserve(99, 100), 5), 0)

    provider.down = None
    assert (await failing).is_success
    await late.done
    assert late.status == 200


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


@pytest.mark.parametrize("whose", ["the same run", "another run", "another model"])
async def test_a_server_that_an_agent_overloads_is_no_outage(
    serve, provider, http, tmp_path, hold, whose
):
    def one_at_a_time(asked):
        if asked is provider.asked[0]:
            return Reply("Hello.", hold=hold)
        return Reply("OK.") if hold.is_set() else Reply(status=503, error="busy")

    provider.configure(tmp_path, models=["mock", "large"])
    provider.script, shared = one_at_a_time, Gateways(tmp_path, http)
    model = "large" if whose == "another model" else "mock"
    hog = await serve(gateways=shared, sharer="eve", models=[model], outage_limit_s=0.01)
    victim = hog if whose == "the same run" else await serve(gateways=shared, outage_limit_s=0.01)
    hogging = asyncio.create_task(hog.ask("chat", model=model))
    await until(lambda: provider.asked)
    asking = asyncio.create_task(victim.ask("chat"))
    await until(lambda: len(provider.asked) > 4)
    more = Caller(hog.gateway, "chat", model=model)
    await settle()
    sent = [kind for kind, *_ in hog.run.entries].count("model_request")
    assert sent == 1 + (hog is victim), "the load must not go on"
    hold.set()
    assert (await asking).is_success
    assert (await hogging).is_success
    await more.done
    assert hog.run.events == victim.run.events == []
    assert not victim.run.usage.estimated


async def test_a_model_that_never_worked_is_no_way_out_of_a_bad_run(serve, provider):
    served = await serve(outage_limit_s=0.01)
    provider.down = 400
    await served.ask("chat")
    served.run.under_way, provider.down = True, 500
    assert (await served.ask("chat")).status_code == 500
    assert (served.run.events, served.run.ended) == ([], None)


async def test_a_request_that_brings_the_provider_down_is_not_sent_for_ever(served, provider):
    def fragile(asked):
        # It fails the request and both probes, and is back by the next.
        recent = provider.asked[-3:]
        return Reply(status=500, error="crash") if any(a.tools for a in recent) else Reply("OK.")

    provider.script = fragile
    assert (await served.ask("chat")).status_code == 500
    assert sum(bool(asked.tools) for asked in provider.asked) == MAX_SENDS


async def test_a_manager_out_of_descriptors_sees_no_outage(served, monkeypatch):
    async def connect(*_, **__):
        raise httpx2.ConnectError("failed") from OSError(errno.EMFILE, "Too many open files")

    monkeypatch.setattr(served.http, "send", connect)
    caller = Caller(served.gateway, "chat")
    await caller.done
    assert (caller.status, served.run.events) == (502, [])


def pause(from_h, to_h, ended_by):
    reason = "the provider mock is down"
    return [
        ["pause", {"at": from_h * 3_600_000}, {"reason": reason}],
        ["resume", {"at": to_h * 3_600_000}, {"reason": ended_by or reason}],
    ]


@pytest.mark.parametrize("second_ended_by", ["another manager took over", None])
async def test_an_outage_goes_on_through_takeovers(serve, provider, second_ended_by):
    first = await serve()
    await first.ask("chat")
    pauses = pause(0, 3, "another manager took over") + pause(3, 6, second_ended_by)
    served = await serve(earlier=first.run.entries + pauses, outage_limit_s=6 * 3600)
    served.run.under_way, provider.down = True, 503
    asking = asyncio.create_task(served.ask("chat"))
    if second_ended_by is None:
        await until(lambda: len(provider.asked) > 6)
        provider.down = None
    assert (await asking).status_code == (409 if second_ended_by else 200)
    assert bool(served.run.ended) == bool(second_ended_by)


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
