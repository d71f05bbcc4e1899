import asyncio
import json
import os
import subprocess
import sys
from contextlib import aclosing

import httpx2
import pytest

from bashpar.agents.gateway.budget import Budget
from bashpar.agents.gateway.opening import Gateways
from bashpar.errors import ForbiddenError, InvalidError
from tests.support.gateway import request
from tests.support.league import bashpar, solve_course
from tests.support.provider import COST_USD, Call, Reply
from tests.support.uv import uv


@pytest.fixture
def exports(quick_league, provider, tmp_path):
    """A cleared run whose first call came from a metered model, and a run that is live."""
    entrant = quick_league.entrant()
    cleared, live = (entrant.open_run("two", season="tiny") for _ in range(2))
    provider.script = [Reply("Thinking."), Reply("Let me look.", [Call("bash", {"command": "ls"})])]

    async def ask_twice():
        run = quick_league.service.runs.live[cleared.id].run
        settings = {"models": ["mock"], "holdout": False, "outage_limit_s": 60}
        async with aclosing(Gateways(tmp_path)) as gateways:
            gateway = await gateways.open(
                run, sharer="ada", entrant=Budget("budget", 9), **settings
            )
            async with httpx2.AsyncClient(transport=httpx2.ASGITransport(gateway)) as http:
                for api in "chat", "messages":
                    path, body = request(api, stream=True)
                    await http.post(f"http://gateway{path}", json=body)
        async with run.paused("the provider is down"):
            await asyncio.sleep(0)

    quick_league.wait_for(ask_twice())
    cleared.bash("ls")
    with pytest.raises(InvalidError):
        cleared.call("teleport")
    cleared.bash(r"printf '\xff'; exit 3")
    solve_course(cleared)
    paths = [tmp_path / "cleared.json", tmp_path / "live.json"]
    login = {"url": entrant.url, "token": entrant.token}
    bashpar("trajectory", cleared.id, "-o", paths[0], home=tmp_path, **login)
    entrant.download(f"/v1/runs/{live.id}/trajectory", paths[1])
    return paths


def test_a_trajectory_tells_the_run(exports):
    cleared, live = (json.loads(path.read_text()) for path in exports)
    steps = cleared["steps"]
    assert [step["step_id"] for step in steps] == list(range(1, len(steps) + 1))
    assert [step["message"][:11] for step in steps if step["source"] == "user"] == [
        "Room 1 of 2",
        "Room 2 of 2",
    ]
    thinking, looking, refused, failing, *_ = (s for s in steps if s["source"] == "agent")
    assert (thinking["message"], "tool_calls" in thinking) == ("Thinking.", False)
    assert (looking["message"], looking["metrics"]["prompt_tokens"]) == ("Let me look.", 440)
    assert looking["tool_calls"][0]["arguments"] == {"command": "ls"}
    assert "clue.txt" in looking["observation"]["results"][0]["content"]
    assert refused["observation"]["results"][0]["extra"]["refused"] == "invalid"
    assert failing["observation"]["results"][0]["extra"]["exit_code"] == 3
    assert "ended as cleared" in steps[-1]["message"]
    assert cleared["final_metrics"]["total_cost_usd"] == 2 * COST_USD
    assert cleared["extra"]["card"]["to_par"] == -6
    assert (live["extra"]["card"]["status"], live["final_metrics"]) == ("live", {"total_steps": 2})


def test_a_trajectory_opens_with_its_ledger(quick_league):
    entrant = quick_league.entrant(tier="free")
    run = entrant.open_run("one", "ranked", season="tiny")
    with pytest.raises(ForbiddenError, match="ledger opens"):
        entrant.get(f"/v1/runs/{run.id}/trajectory", dict)


@pytest.mark.slow
def test_harbors_validator_accepts_it(exports, tmp_path):
    # The validator needs only pydantic, and none of what ties the rest of Harbor to Python 3.12.
    install = [uv(), "pip", "install", "--quiet", "--no-deps", "--python-version", "3.12"]
    subprocess.run([*install, "--target", tmp_path / "harbor", "harbor==0.26.0"], check=True)
    validator = [sys.executable, "-m", "harbor.utils.trajectory_validator"]
    environment = os.environ | {"PYTHONPATH": str(tmp_path / "harbor")}
    for path in exports:
        assert b"is valid" in subprocess.check_output([*validator, path], env=environment)
