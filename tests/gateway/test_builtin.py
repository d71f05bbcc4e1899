import asyncio
import json
from dataclasses import astuple

import pytest

from bashpar.agents.builtin import APIS, Agent, ModelError, Tokens
from bashpar.agents.builtin.models import Chat
from tests.support.provider import USAGE, Call, Reply, call
from tests.support.two_rooms import TwoRooms

CLEAR = [call("answer", value=1), call("answer", value=2)]


def play(url, api="chat", **settings):
    run, turns = TwoRooms(), []
    Agent(APIS[api](url, "mock", effort="low"), turns.append, **settings).play(run)
    return run, turns


@pytest.mark.parametrize("api", APIS)
async def test_it_clears_a_course_and_counts_as_the_gateway_does(served, provider, api):
    too_late = Reply(calls=[Call("answer", {"value": 1}), Call("answer", {"value": 9})])
    provider.script = [call("bash", command="ls"), call("answer", value=0), too_late, CLEAR[1]]
    run, turns = await asyncio.to_thread(play, f"{served.url}/v1", api)
    assert run.status == "cleared"
    assert run.calls == ["bash", "answer", "answer", "answer"]
    assert provider.asked[2].results == ['ls\n{"exit_code": 3}', '{"verdict": "failed"}']
    second_room = json.dumps(provider.asked[3].body)
    assert ("Room 2." in second_room, "Room 1." in second_room) == (True, False)
    assert not provider.asked[3].results
    counted = sum((turn.tokens for turn in turns), Tokens())
    assert astuple(counted) == astuple(served.run.usage)[:4]
    assert counted.cache_read == 4 * USAGE.cache_read


@pytest.mark.parametrize("temperature", [None, 0, 0.2])
def test_a_temperature_is_sent_only_if_given(provider, temperature):
    provider.script = [*CLEAR]
    Agent(Chat(provider.url, "mock", temperature=temperature), print).play(TwoRooms())
    assert provider.asked[0].body.get("temperature") == temperature


def test_long_output_keeps_its_start_and_end(provider):
    provider.script = [call("bash", command="start" + "x" * 1000 + "end"), *CLEAR]
    play(provider.url, output_chars=10)
    assert provider.asked[1].results[0].startswith("start\n[998 characters left out]\nxxend")


def test_a_model_that_stops_is_nudged_a_bounded_number_of_times(provider):
    provider.script = [Reply("Hm."), call("bash", command="ls")] + [Reply("All done!")] * 9
    run, turns = play(provider.url, nudges=2)
    assert len(turns) == 5
    assert "calling a tool" in provider.asked[-1].items[-1]["content"]
    assert (run.status, run.reason.endswith("All done!")) == ("gave_up", True)


def test_a_model_that_never_stops_is_stopped(provider):
    provider.script = lambda _: call("bash", command="ls")
    run, turns = play(provider.url, turns_per_room=4)
    assert (run.status, len(turns)) == ("gave_up", 4)


def test_the_model_can_give_up(provider):
    provider.script = [call("give_up", reason="Too hard.")]
    assert play(provider.url)[0].reason == "Too hard."


def test_bad_calls_go_back_to_the_model(provider):
    provider.script = [call("teleport"), Reply(calls=[Call("bash", ["ls"])]), *CLEAR]
    assert play(provider.url)[0].status == "cleared"
    refused, malformed = provider.asked[2].results
    assert refused == "Error: no such tool"
    assert "one JSON object" in malformed


def test_a_full_context_drops_the_earliest_steps(provider):
    full = Reply(status=400, error="context_length_exceeded")
    provider.script = [*(call("bash", command=f"step{n}") for n in range(4)), full, *CLEAR]
    assert play(provider.url)[0].status == "cleared"
    assert [result[:5] for result in provider.asked[6].results] == ["step2", "step3"]
    assert "Room 1." in json.dumps(provider.asked[6].body)


def test_a_passing_failure_is_retried_and_a_lasting_one_leaves_the_run_open(provider):
    provider.script = [Reply(status=503, error="busy"), CLEAR[0], Reply(status=401, error="key")]
    run = TwoRooms()
    with pytest.raises(ModelError, match="answered 401"):
        Agent(Chat(provider.url, "mock"), print).play(run)
    assert (run.number, run.status) == (2, "live")
