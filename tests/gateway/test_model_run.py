"""`bashpar run`, the hosted form of its agent, and the example agent, on a real server."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

from bashpar.errors import ConflictError, ForbiddenError, InvalidError
from bashpar.rules.usage import Usage
from tests.support.backends import QUICKEST
from tests.support.league import League, bashpar
from tests.support.provider import USAGE, Reply, call, solve_riddle

ROOT = Path(__file__).parent.parent.parent


@pytest.fixture
def entrant(quick_league):
    return quick_league.entrant()


@pytest.fixture
def run_model(entrant, provider, tmp_path):
    def run(*args, **options):
        model = "--model", "mock", "--base-url", provider.url, "--season", "tiny"
        login = {"url": entrant.url, "token": entrant.token}
        return bashpar("run", "one", *model, *args, home=tmp_path, **login, **options)

    return run


def test_a_ranked_run_and_its_repeat(run_model, provider, quick_league):
    provider.script = solve_riddle
    done = run_model("--ranked", "--repeat", "--yes", "--json")
    played = json.loads(done.stdout)
    first, repeat = (
        quick_league.service.run_queries.get(each["run"]["id"])
        for each in (played, played["repeat"])
    )
    assert (first.to_par, repeat.to_par, repeat.repeat_of) == (-3, -3, first.id)
    assert played["tokens"]["output"] == first.reported_usage["output"] == 2 * USAGE.output
    assert first.usage is None


def test_a_failing_model_leaves_a_run_that_can_be_resumed(run_model, provider):
    provider.script = [
        Reply("OK."),
        Reply("\x1b[2J", call("bash", command="ls").calls),
        Reply(status=402),
    ]
    failed = run_model(check=False)
    assert "answered 402" in failed.stderr
    assert "\x1b" not in failed.stderr
    run_id = failed.stderr.partition("--resume ")[2].split()[0]
    provider.script = solve_riddle
    resumed = run_model("--resume", run_id)
    assert "one-shot" in resumed.stdout
    assert f"{3 * USAGE.output} output" in resumed.stdout


def test_a_model_that_cannot_be_used_opens_no_run(run_model, provider, entrant, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "meant-for-another-host")
    provider.script = [Reply(status=404, error="model_not_found")]
    failed = run_model("--ranked", "--yes", "--provider", "openai", check=False)
    assert "no run was opened" in failed.stderr
    assert "authorization" not in provider.asked[0].headers
    provider.script = [Reply("I have no tools.")]
    assert "no ranked run was opened" in run_model("--ranked", "--yes", check=False).stderr
    assert "one" in entrant.get("/v1/me?season=tiny", dict)["baseline_next"]


def test_only_its_entrant_reports_a_live_runs_tokens(entrant, quick_league):
    run = entrant.open_run("one", season="tiny")
    path = f"/v1/runs/{run.id}/reported-usage"
    entrant.post(path, {"input": 5}, dict)
    assert entrant.post(path, {"input": 2, "output": 1}, dict)["input"] == 7
    for count in (-1, 10**12):
        with pytest.raises(InvalidError):
            entrant.post(path, {"input": count}, dict)
    with pytest.raises(ForbiddenError):
        quick_league.entrant().post(path, {"input": 1}, dict)
    run.give_up("Enough.")
    with pytest.raises(ConflictError):
        entrant.post(path, {"input": 1}, dict)


def test_the_example_agent_clears_a_room(provider, tmp_path):
    provider.script = solve_riddle
    # It plays the newest season, which other tests change on a shared server.
    with League.embedded(tmp_path, sandbox=QUICKEST) as league:
        league.freeze()
        login = {"BASHPAR_URL": league.url, "BASHPAR_TOKEN": league.entrant().token}
        command = [sys.executable, ROOT / "examples/agent.py", provider.url, "mock", "one"]
        assert subprocess.check_output(command, env=os.environ | login).endswith(b" cleared -3\n")


def test_the_agents_folder_needs_only_the_standard_library():
    command = [sys.executable, "-S", "-B", "-m", "builtin", "--help"]
    assert b"--run-url" in subprocess.check_output(command, cwd=ROOT / "runner/bashpar/agents")


def test_a_small_context_opens_no_ranked_run(run_model, provider, entrant):
    def script(asked):
        counted = Usage(input=min(len(str(asked.items).split()), 4096))
        return Reply(calls=solve_riddle(asked).calls, usage=counted)

    provider.script = script
    refused = " ".join(run_model("--ranked", "--yes", check=False).stderr.split())
    assert "no ranked run was opened" in refused
    assert "read only 4,096" in refused
    assert "one" in entrant.get("/v1/me?season=tiny", dict)["baseline_next"]


def test_practice_on_ollamas_default_context_names_the_setting(run_model, provider):
    def script(asked):
        # Ollama cuts a prompt that passes its 4,096 tokens to half of that.
        tokens = len(str(asked.items).split())
        return Reply(
            calls=solve_riddle(asked).calls, usage=Usage(tokens if tokens < 4096 else 2050)
        )

    provider.script = script
    warned = " ".join(run_model().stderr.split())
    assert "Warning: the model's context is too small" in warned
    assert "OLLAMA_CONTEXT_LENGTH" in warned
