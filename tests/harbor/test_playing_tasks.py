"""A folder of Harbor tasks as a course: freezing it, the rules of a fixed room, and bundles."""

import json
import os
import zipfile

import pytest

from bashpar.client.rulings import make_ruling
from bashpar.errors import ConflictError, InvalidError
from bashpar.rules.ruling_views import Motion
from tests.support.harbor import CHECK_ANSWER, new_task, write_task
from tests.support.league import League, bashpar, eventually

TESTS_SAY = "only-in-the-tests"
SOLUTION_SAYS = "only-in-the-solution"
TIMED = "[agent]\ntimeout_sec = 600\n"


@pytest.fixture(scope="module")
def pack(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    test, solve = f"echo {TESTS_SAY}; {CHECK_ANSWER}", f"echo 42 >answer # {SOLUTION_SAYS}"
    write_task(folder / "answer", new_task(test, solve, TIMED))
    write_task(folder / "gpu", new_task())
    (folder / "gpu/task.toml").write_text("[environment]\ngpus = 1\n")
    # Larger than one attachment, and than any draft's share of a request.
    write_task(folder / "unsolved", new_task(solve="", tests={"data": os.urandom(9 << 20)}))
    return folder


@pytest.fixture(scope="module")
def league(tmp_path_factory, pack):
    with League.embedded(tmp_path_factory.mktemp("home")) as started:
        one = {"packs": [str(pack)], "rooms": ["answer"]}
        started.freeze("tasks", courses={"main": {"packs": [str(pack)]}, "one": one})
        yield started


def saved_bundle(client, run, path):
    client.download(f"/v1/runs/{run.id}/bundle", path)
    with zipfile.ZipFile(path) as archive:
        return b"".join(map(archive.read, archive.namelist()))


@pytest.fixture(scope="module")
def played(league):
    """A run that fails, repeats itself, and then clears its first room."""
    entrant = league.entrant()
    run = entrant.open_run("one", season="tasks")
    run.bash("echo 41 >answer")
    replies = [run.submit()]
    run.bash("touch answer")
    replies.append(run.submit())
    run.bash("echo 42 >answer")
    replies.append(run.submit())
    eventually(lambda: run.view().publication == "published")
    return entrant, run, replies


def test_the_agent_hears_only_pass_or_fail_and_attempts_are_compared_by_their_changes(played):
    _, run, replies = played
    assert [each.output for each in replies] == ["Failed.", "Failed.", "Passed."]
    assert run.view().card.rooms[0].classes[:2] == ["unique", "identical"]
    assert 0 < replies[0].left.seconds <= 600


def test_a_folder_goes_on_without_the_tasks_that_are_refused(league):
    pins = league.client().get("/v1/seasons/tasks", dict)["pins"]["main"]
    found = [(room["name"], room["status"]) for room in pins["rooms"]]
    assert found == [("answer", "proven"), ("unsolved", "unproven")]
    assert b"unproven" in b"".join(league.client().lines("GET", "/seasons/tasks"))


def test_a_named_task_that_cant_be_offered_stops_the_freeze(league, pack):
    def freeze(room, **more):
        league.freeze("other", courses={"main": {"packs": [str(pack)], "rooms": [room], **more}})

    with pytest.raises(InvalidError, match="gpu: it needs a GPU"):
        freeze("gpu")
    with pytest.raises(InvalidError, match="only proven tasks, and this is unproven: unsolved"):
        freeze("unsolved", holdout=True)
    with pytest.raises(InvalidError, match="did you mean 'answer'"):
        freeze("answr")


def test_a_task_ranks_only_in_a_holdout(league):
    with pytest.raises(ConflictError, match="only in a holdout"):
        league.entrant().open_run("one", "ranked", season="tasks")


def test_tests_go_only_to_staff_and_solutions_to_nobody(league, played, tmp_path):
    entrant, run, _ = played
    own = saved_bundle(entrant, run, tmp_path / "own.zip")
    whole = saved_bundle(league.admin, run, tmp_path / "whole.zip")
    assert TESTS_SAY.encode() in whole
    assert TESTS_SAY.encode() not in own
    assert SOLUTION_SAYS.encode() not in own + whole
    withheld = bashpar("audit", tmp_path / "own.zip", home=tmp_path, check=False)
    assert (withheld.returncode, "it needs the tests" in withheld.stdout) == (3, True)
    checks = json.loads(bashpar("audit", tmp_path / "whole.zip", "--json", home=tmp_path).stdout)
    assert [each["status"] for each in checks["checks"] if each["name"] == "verdict"] == [
        "passed"
    ] * 3


def test_an_agent_that_stops_before_any_attempt_has_one_made_for_it(league):
    run = league.entrant().open_run("one", season="tasks")
    run.bash("echo 42 >answer")
    with pytest.raises(InvalidError, match="takes no arguments"):
        run.submit(answer=42)
    assert (run.give_up("done").status, run.view().to_par) == ("cleared", -3)


def test_a_withdrawn_task_is_cleared_by_any_attempt(league, pack):
    courses = {"main": {"packs": [str(pack)], "rooms": ["answer", "unsolved"]}}
    season = league.freeze("withdrawn", courses=courses)
    make_ruling(league.admin, season, Motion("withdraw", "its tests are wrong", room="answer"))
    run = league.entrant().open_run("main", season=season, room="answer")
    assert "withdrawn" in run.room.brief
    assert run.submit().verdict == "cleared"
    eventually(lambda: run.view().publication == "published")
    assert league.admin.get(f"/v1/runs/{run.id}/audit", dict)["rulings"] == []
