"""The built-in agent and the gateway on real llama.cpp and Ollama servers."""

import asyncio
import json
import re
from dataclasses import astuple, dataclass, field

import pytest
import tomlkit

from bashpar.agents.builtin import APIS, Agent, Tokens, trial
from bashpar.agents.builtin.models import Chat
from tests.support import model_servers
from tests.support.gateway import served_gateway
from tests.support.model_servers import MODEL
from tests.support.two_rooms import TwoRooms

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]

CONTEXT = 1024
SETTINGS = {"max_tokens": 64, "temperature": 0}


@pytest.fixture(scope="module")
def _ollama(tmp_path_factory):
    with model_servers.ollama(tmp_path_factory.mktemp("ollama"), CONTEXT) as started:
        yield started


@pytest.fixture(scope="module")
def ollama(_ollama):
    return _ollama[0]


@pytest.fixture(scope="module")
def llama_cpp(tmp_path_factory, _ollama):
    with model_servers.llama_cpp(tmp_path_factory.mktemp("llama"), _ollama[1], CONTEXT) as http:
        yield http


@pytest.fixture(params=["ollama", "llama_cpp"])
def either(request):
    return request.getfixturevalue(request.param)


@pytest.fixture
def gateway_to(tmp_path, http):
    def serve(server):
        provider = {"base_url": url_of(server), "apis": list(APIS), "models": [MODEL]}
        (tmp_path / "providers.toml").write_text(tomlkit.dumps({"providers": {"local": provider}}))
        return served_gateway(tmp_path, http, models=[MODEL])

    return serve


def url_of(server):
    return str(server.base_url.join("/v1"))


@dataclass
class NotingChat(Chat):
    asked: list = field(default_factory=list)

    def ask(self, system, messages, tools):
        self.asked.append(self._request(system, list(messages), tools)[1])
        return super().ask(system, messages, tools)


class Talkative(TwoRooms):
    """Its outputs fill the context within a few steps."""

    def call(self, tool, args):
        return super().call(tool, args) | {"output": "file " * 200}


async def play(served, model, run, turns_per_room=3):
    """Return the tokens, once the agent and the gateway agree on them."""
    turns = []
    await asyncio.to_thread(Agent(model, turns.append, turns_per_room=turns_per_room).play, run)
    counted = sum((turn.tokens for turn in turns), Tokens())
    assert "bash" in run.calls
    assert astuple(counted) == astuple(served.run.usage)[:4]
    assert not served.run.usage.estimated
    return counted


def llama_cpp_totals(server):
    """Its own counters of the prompt tokens that it computed, and of those that it generated."""
    metrics = server.get("/metrics").text
    names = ("prompt_tokens_total", "tokens_predicted_total")
    return [int(re.search(rf"^llamacpp:{name} (\d+)", metrics, re.MULTILINE)[1]) for name in names]


def ollama_counts(server, request):
    """Its own counts for the same request, through its native API."""
    for message in request["messages"]:
        for call in message.get("tool_calls", []):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
    options = {"num_predict": request["max_tokens"], "temperature": 0}
    body = request | {"model": MODEL, "stream": False, "options": options}
    reply = server.post("/api/chat", json=body).raise_for_status().json()
    return Tokens(reply["prompt_eval_count"], reply["eval_count"])


@pytest.mark.parametrize("api", APIS)
async def test_our_counts_are_llama_cpps(gateway_to, llama_cpp, api):
    before = llama_cpp_totals(llama_cpp)
    async with gateway_to(llama_cpp) as served:
        ours = await play(served, APIS[api](f"{served.url}/v1", MODEL, **SETTINGS), TwoRooms())
    theirs = [now - then for now, then in zip(llama_cpp_totals(llama_cpp), before, strict=True)]
    print(f"llama.cpp, {api}: ours {ours}, its own {theirs}")
    assert [ours.input, ours.output] == theirs
    assert ours.cache_read > 0


async def test_our_counts_are_ollamas(gateway_to, ollama):
    async with gateway_to(ollama) as served:
        model = NotingChat(f"{served.url}/v1", MODEL, **SETTINGS)
        ours = await play(served, model, TwoRooms())
    theirs = sum((ollama_counts(ollama, request) for request in model.asked), Tokens())
    print(f"Ollama, chat: ours {ours}, its own {theirs}")
    assert (ours.prompt, ours.output) == (theirs.prompt, theirs.output)


@pytest.mark.parametrize("api", ["responses", "messages"])
async def test_ollama_plays_in_its_other_formats(gateway_to, ollama, api):
    async with gateway_to(ollama) as served:
        await play(served, APIS[api](f"{served.url}/v1", MODEL, **SETTINGS), TwoRooms())


@pytest.mark.parametrize("api", APIS)
def test_the_agents_limit_holds_and_is_recognised(either, api):
    model = APIS[api](url_of(either), MODEL, max_tokens=16, temperature=0)
    turn = model.ask("You write long stories.", [trial.user("Tell me a long story.")], [])
    assert (turn.tokens.output, turn.cut) == (16, True)


@pytest.mark.parametrize("limit", ["max_tokens", "max_completion_tokens"])
async def test_a_limit_holds_on_ollama_through_the_gateway(gateway_to, ollama, http, limit):
    body = {"model": MODEL, "messages": [trial.user("Tell me a long story.")], "temperature": 0}
    async with gateway_to(ollama) as served:
        await http.post(f"{served.url}/v1/chat/completions", json=body | {limit: 16}, timeout=600)
        assert served.run.usage.output == 16


@pytest.mark.parametrize(
    ("server", "sign"), [("ollama", f"read only {CONTEXT:,}"), ("llama_cpp", "was refused")]
)
def test_a_small_context_is_found_beforehand(request, server, sign):
    model = Chat(url_of(request.getfixturevalue(server)), MODEL)
    assert sign in trial.context_fault(model, Agent.output_chars)


async def test_a_full_context_is_noticed_and_trimmed(gateway_to, either):
    async with gateway_to(either) as served:
        model, run = NotingChat(f"{served.url}/v1", MODEL, **SETTINGS), Talkative()
        await play(served, model, run, turns_per_room=6)
    assert "in 6 turns" in run.reason
    assert "left out to save space" in json.dumps(model.asked[-1])
