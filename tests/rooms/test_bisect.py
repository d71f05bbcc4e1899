import os
import re
import subprocess
import sys

import pytest

from bashpar.kit import Dice
from rooms.bisect.commands import COMMANDS
from tests.support.room_folder import RoomFolder


def run(room, *command, check=True):
    environment = {"PATH": os.environ["PATH"], "HOME": str(room.folder)}
    done = subprocess.run(
        command, cwd=room.folder / "repo", env=environment, capture_output=True, text=True
    )
    assert done.returncode == 0 or not check, done.stderr
    return (done.stdout + done.stderr).strip()


def output_at(room, commit, command):
    run(room, "git", "checkout", "-q", commit)
    script = re.search(r"python3 (\S+)", (room.folder / "repo/README.md").read_text())[1]
    return run(room, sys.executable, "-S", script, *command.split())


@pytest.mark.parametrize("level", ["low", "high"])
def test_git_finds_the_repository_sound_and_clean(tmp_path, level):
    room = RoomFolder("bisect", tmp_path, level=level)
    assert run(room, "git", "fsck", "--strict", "--full") == ""
    assert run(room, "git", "status", "--porcelain") == ""
    assert (
        run(room, "git", "rev-list", "--reverse", "main").split()
        == (room.instance.answer["commits"])
    )


def test_each_report_is_true_and_its_culprit_is_where_it_turns(tmp_path):
    room = RoomFolder("bisect", tmp_path, level="high")
    report = r"(BUG-\d+): `python3 \S+ (.+?)` should print `(.*?)`, but prints `(.*?)`"
    reports = re.findall(report, room.instance.brief)
    assert len(reports) == room.instance.minimal == 4
    for name, command, expected, found in reports:
        culprit = room.instance.answer["culprits"][name]
        commits = [room.instance.answer["commits"][0], f"{culprit}^", culprit, "main"]
        outputs = [output_at(room, commit, command) for commit in commits]
        assert outputs == [expected, expected, found, found]


@pytest.mark.parametrize("seed", range(5))
def test_the_tool_fails_to_start_at_some_commits_but_no_culprit_or_its_parent(tmp_path, seed):
    room = RoomFolder("bisect", tmp_path, seed, level="high")
    commits = room.instance.answer["commits"]
    unclosed = run(room, "git", "grep", "-l", "^print(.*(argument)$", *commits)
    unstartable = {commits.index(line.partition(":")[0]) for line in unclosed.split()}
    culprits = {commits.index(commit) for commit in room.instance.answer["culprits"].values()}
    assert unstartable
    assert not unstartable & {*culprits, *(index - 1 for index in culprits)}


@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command.name)
def test_rewording_never_changes_what_a_command_prints(command):
    dice = Dice(command.name)
    arguments = [command.argument(dice) for _ in range(50)]
    for meaning, spellings in enumerate(command.meanings):
        expected = [command.output(meaning, argument) for argument in arguments]
        for spelling in spellings:
            for parsing in command.parsings:
                module = {}
                exec(command.source(parsing, spelling, "data"), module)
                assert [str(module["run"](argument)) for argument in arguments] == expected


def test_reports_are_settled_in_any_order_and_only_once(tmp_path):
    room = RoomFolder("bisect", tmp_path)
    (first, one), (second, other) = room.instance.answer["culprits"].items()
    attempts = [(second, one), (second, other[:7]), (second, other), (first, one)]
    outcomes = [room.attempt(report=name, commit=commit).outcome for name, commit in attempts]
    assert outcomes == ["failed", "accepted", "failed", "cleared"]


def test_feedback_is_the_same_before_and_after_the_culprit(tmp_path):
    room = RoomFolder("bisect", tmp_path)
    report, culprit = next(iter(room.instance.answer["culprits"].items()))
    others = [commit for commit in room.instance.answer["commits"] if commit != culprit]
    assert len({room.attempt(report=report, commit=commit) for commit in others[::7]}) == 1


@pytest.mark.parametrize("seed", range(3))
def test_at_the_highest_dials_the_culprits_lie_far_back_behind_the_renames(tmp_path, seed):
    room = RoomFolder("bisect", tmp_path, seed, level="high")
    commits = room.instance.answer["commits"]
    latest = max(room.instance.answer["culprits"].values(), key=commits.index)
    assert latest in commits[:-50]
    then, now = (
        set(run(room, "git", "ls-tree", "--name-only", at).split()) for at in (latest, "main")
    )
    assert then & now == {"README.md"}
