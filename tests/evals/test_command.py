"""`bashpar eval`, with no server and no set-up."""

import json
import os
import signal
import subprocess
import sys
from functools import partial

import pytest

from tests.support.backends import QUICKEST
from tests.support.hosted import TOOLS
from tests.support.league import TINY, bashpar, eventually


def test_a_folder_of_rooms_is_played_with_no_set_up(tmp_path):
    agent = tmp_path / "agent"
    agent.mkdir()
    (agent / "agent.toml").write_text('name = "bot"\ncommand = "bash agent.sh"')
    (agent / "agent.sh").write_text(f"{TOOLS}solve")
    home = {"home": tmp_path / "home", "sandbox": QUICKEST}
    chosen = "--pack", TINY, "--room", "riddle", "--seeds", "1-2"
    report = json.loads(bashpar("eval", agent, "solver", *chosen, "--json", **home).stdout)

    assert [(each["name"], each["runs"]) for each in report["agents"]] == [
        ("bot@1", 2),
        ("solver", 2),
    ]
    assert report["agents"][0]["to_par"].keys() == {"mean", "low", "high"}
    (difference,) = report["differences"]
    assert difference["to_par"]["low"] < 0 < difference["to_par"]["high"]
    shown = bashpar("eval", "--show", report["id"], **home).stdout
    assert "bot@1 and solver can't be told apart" in shown
    assert "Too few runs" in shown
    assert "no season yet" in bashpar("board", check=False, **home).stderr


def test_two_folders_of_one_agent_keep_their_versions(host, ada, tmp_path):
    old, new = folders = tmp_path / "old", tmp_path / "new"
    for folder in folders:
        folder.mkdir()
        (folder / "agent.toml").write_text(f'name = "bot"\ncommand = "echo {folder.name}"')
    command = partial(bashpar, home=tmp_path, url=host.url, token=ada.token)

    def entered(*agents):
        chosen = "--season", "tiny", "--course", "one", "--seeds", 1, "--json"
        report = json.loads(command("eval", *agents, *chosen).stdout)
        return [each["name"] for each in report["agents"]]

    assert entered(old, new) == ["bot@1", "bot@2"]
    assert entered(old, new) == ["bot@1", "bot@2"]
    assert ada.nomination().agent == "bot@2"
    # Submitting an old folder is how an entrant goes back to it, so that does make a version.
    assert json.loads(command("agent", "submit", old, "--json").stdout)["version"] == 3


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGKILL])
def test_the_same_command_goes_on_after_an_interruption(tmp_path, stop):
    command = "eval", "solver", "--pack", TINY, "--room", "riddle", "--seeds", "1-12", "-j", "2"
    home = {"home": tmp_path, "sandbox": QUICKEST}
    with subprocess.Popen(
        [sys.executable, "-m", "bashpar", *command],
        env=os.environ | {"BASHPAR_HOME": str(tmp_path), "BASHPAR_SANDBOX": QUICKEST},
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as first:
        eval_id = next(line for line in first.stderr if line.startswith("Eval")).split()[1][:-1]
        eventually(lambda: len(list(tmp_path.glob("blobs/**/" + "[0-9a-f]" * 16))) > 1)
        first.send_signal(stop)
        assert stop == signal.SIGKILL or f"--resume {eval_id}" in first.stderr.read()
    report = json.loads(bashpar(*command, "--json", **home).stdout)
    runs = json.loads(bashpar("runs", "list", "--limit", 99, "--json", **home).stdout)
    assert report["id"] == eval_id
    assert [cell["status"] for cell in report["cells"]] == ["cleared"] * 12
    assert sorted(int(run["seed"]) for run in runs if run["status"] != "void") == [*range(1, 13)]
