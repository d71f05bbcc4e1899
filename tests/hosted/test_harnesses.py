"""The real CLIs and package managers, in the full image. Building it needs the npm registry."""

from dataclasses import replace
from pathlib import Path

import pytest

from bashpar.agents.hosted.upload import pack
from bashpar.rules.usage import Usage
from tests.support.hosted import ended, log_of, riddle_solver, set_policy, start, submit
from tests.support.league import League
from tests.support.provider import USAGE, Reply, call

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

MODELS = ["claude-opus-4-8", "gpt-5.5", "mock", "qwen3"]
EFFORT_FIELDS = ["output_config", "reasoning", "reasoning_effort"]


@pytest.fixture(scope="module")
def docker_host(tmp_path_factory):
    with League.embedded(tmp_path_factory.mktemp("harnesses")) as league:
        league.freeze()
        set_policy(league, continues=1, restarts=0)
        yield league


def stops_once_then_solves(asked):
    if not asked.tools:
        return Reply("OK.")
    if "The run is not over" not in str(asked.items) or len(asked.results) > 2:
        return Reply("I am done here.")
    if not asked.results:
        return call("room")
    if len(asked.results) == 1:
        return call("bash", command="echo word=$(rev clue.txt)")
    return riddle_solver(asked)


@pytest.mark.parametrize(
    ("harness", "model", "api"),
    [
        ("claude-code", "claude-opus-4-8", "messages"),
        ("codex", "gpt-5.5", "responses"),
        ("opencode", "mock", "chat"),
        ("opencode", "mock", "responses"),
        ("opencode", "mock", "messages"),
        ("opencode", "qwen3", "chat"),
        ("opencode", "gpt-5.5", "responses"),
        ("opencode", "claude-opus-4-8", "messages"),
    ],
)
def test_a_real_cli_is_told_to_continue_and_clears_a_room(
    docker_host, provider, harness, model, api
):
    provider.configure(docker_host.home, models=MODELS, apis=[api])
    provider.script = stops_once_then_solves
    ada = docker_host.entrant()
    submit(ada, harness=harness, model=model, effort="low", instructions="Mind the gap.")
    run = ended(ada, start(ada), timeout_s=600)
    assert (run.status, run.to_par) == ("cleared", -3), log_of(ada, run)[-4000:]
    assert run.tokens == len(provider.asked) * USAGE.tokens
    last = [asked for asked in provider.asked if asked.tools][-1]
    assert "The word is in clue.txt" in last.results[0]
    assert "Mind the gap." in str(last.items)
    assert "I am done here." in str(last.items), "the conversation wasn't continued"
    assert "low" in str([last.body.get(key) for key in EFFORT_FIELDS]), last.body.keys()


def test_opencode_compacts_before_the_context_is_full(docker_host, provider):
    provider.configure(docker_host.home, apis=["chat"], context_tokens=20_000)
    provider.script = [replace(call("room"), usage=Usage(input=19_000, output=10))]
    ada = docker_host.entrant()
    submit(ada, harness="opencode", model="mock")
    ended(ada, start(ada), timeout_s=600)
    assert not provider.asked[1].tools
    assert "summar" in str(provider.asked[1].items).lower()


def test_the_python_example_is_built_with_pip_and_clears_a_room(docker_host, provider):
    provider.configure(docker_host.home, models=MODELS)
    ada = docker_host.entrant()
    ada.post("/v1/agents", pack(Path(__file__).parents[2] / "examples/agents/python")[0], dict)
    run = ended(ada, start(ada, name="python"))
    assert run.status == "cleared", log_of(ada, run)


def test_an_agent_is_built_with_npm(docker_host):
    ada = docker_host.entrant()
    script = """node -p 'require("is-number")(7)'; solve"""
    submit(ada, script, {"package.json": "{}"}, build="npm install is-number")
    assert log_of(ada, ended(ada, start(ada))).startswith("true\n")


def test_mini_swe_agent_fits_the_default_limits_and_clears_a_room(docker_host, provider):
    def solver(asked):
        if not asked.results:
            return call("bash", command="echo word=$(rev clue.txt)")
        word = asked.results[-1].partition("word=")[2][:20]
        return call("bash", command=f'call answer {{"word": "{word}"}}')

    provider.configure(docker_host.home, models=MODELS)
    provider.script = solver
    ada = docker_host.entrant()
    folder = Path(__file__).parents[2] / "examples/agents/mini-swe-agent"
    ada.post("/v1/agents", pack(folder)[0], dict)
    run = ended(ada, start(ada, name=folder.name), timeout_s=600)
    assert (run.status, run.to_par) == ("cleared", -3), log_of(ada, run)
    assert run.tokens == len(provider.asked) * USAGE.tokens
