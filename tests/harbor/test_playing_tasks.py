"""A folder of Harbor tasks as a course: freezing it, the rules of a fixed room, and bundles."""

import contextlib
import json
import os
import zipfile
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from bashpar.client.rulings import make_ruling
from bashpar.errors import ConflictError, ForbiddenError, InvalidError
from bashpar.formats.harbor import proof_cache
from bashpar.formats.harbor.format import HarborTasks
from bashpar.rules.ruling_views import Motion
from tests.audit import second_verifier
from tests.support import hosted
from tests.support.harbor import CHECK_ANSWER, new_task, write_task
from tests.support.league import League, ServerProcess, bashpar, eventually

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
        courses = {"main": {"packs": [str(pack)]}, "one": one, "finals": one | {"holdout": True}}
        started.freeze("tasks", courses=courses)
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
    assert run.write_file("answer", "42\n").exit_code == 0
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
    key = entrant.get("/v1/key", dict)["public_key"]
    assert second_verifier.verify(tmp_path / "whole.zip", key) == run.view().to_par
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


def test_admins_see_each_reward_and_what_the_tests_printed(league, played):
    entrant, run, _ = played
    shown = bashpar("runs", "grades", run.id, home=league.home).stdout
    assert shown.endswith(f"answer.3: passed; reward 1\n  {TESTS_SAY}\n")
    assert shown.startswith("answer.1: failed; reward 0\n")
    with pytest.raises(ForbiddenError):
        entrant.get(f"/v1/runs/{run.id}/grades", list)


def test_an_attempt_can_be_restored_and_compared(league, played):
    def rerun(*args):
        return bashpar("rerun", played[1].id, *args, home=league.home).stdout

    assert rerun("--attempt", "answer.1", "-c", "cat answer; ls /tests 2>&-; true") == "41\n"
    assert "--- answer.1/app/answer\n+++ answer.3/app/answer\n@@ -1 +1 @@\n-41\n+42" in rerun(
        "--diff", "1.1", "1.3"
    )


def test_a_second_freeze_neither_sends_nor_proves_a_task_again(league, pack, monkeypatch):
    monkeypatch.setattr(proof_cache, "prove", None)
    monkeypatch.setattr(HarborTasks, "read_attachments", None)
    league.freeze("again", ranked=False, courses={"main": {"packs": [str(pack)]}})


def let_time_run_out(league, run):
    async def advance():
        live = league.service.runs.live[run.id].run
        live.journal.clock.banked += 600
        live.game._start_timer()

    league.wait_for(advance())


def test_when_time_runs_out_the_work_is_graded_as_it_stands(league):
    run = league.entrant().open_run("main", season="tasks")
    assert run.submit().verdict == "failed"
    run.bash("echo 42 >answer")
    let_time_run_out(league, run)
    eventually(lambda: run.view().room.name == "unsolved")
    assert "This task is unproven" in run.room.brief
    assert run.view().left.seconds > 600
    # Ruining the room leaves nothing to grade, and is no way to a void run.
    run.bash("rm -rf /bin /usr /lib*")
    with contextlib.suppress(ConflictError):
        run.bash("true")
    eventually(lambda: run.view().publication == "published")
    assert (run.view().status, run.view().to_par) == ("wrecked", 10 - 1)


def test_time_that_runs_out_on_unchanged_work_ends_the_run(league):
    run = league.entrant().open_run("one", season="tasks")
    run.submit()
    let_time_run_out(league, run)
    eventually(lambda: not run.view().room)
    assert (run.status, run.view().card.rooms[0].outcomes) == ("out_of_time", ["failed"])


def test_a_snapshot_past_its_limit_fails_the_attempt_and_says_why(league):
    run = league.entrant().open_run("one", season="tasks")
    run.bash("echo 42 >answer; truncate -s 3G sparse")
    reply = run.submit()
    assert (reply.verdict, reply.output.split(":")[0]) == ("failed", "Failed. answer")
    assert "limit of 2048 MB" in reply.output
    run.give_up("done")
    eventually(lambda: run.view().publication == "published")


@pytest.mark.slow
def test_a_hosted_agent_ranks_in_a_holdout_that_exports_and_survives_a_backup(league, tmp_path):
    entrant = league.entrant()
    hosted.set_policy(league, continues=0)
    hosted.submit(entrant, "room 'echo 42 >answer; curl -s http://unlisted.invalid/ >got'")
    schedule = hosted.book(league, "holdouts", "finals", [entrant], season="tasks")
    runs = hosted.runs_of(league, hosted.finished(league, schedule))
    assert {(run.status, run.to_par) for run in runs} == {("cleared", -3)}
    eventually(lambda: {it.publication for it in hosted.runs_of(league, schedule)} == {"published"})
    got = bashpar("rerun", runs[0].id, "-c", "cat got", home=league.home).stdout
    assert "not among the recorded packages" in got

    export, backup, new = tmp_path / "export.zip", tmp_path / "backup.zip", tmp_path / "new"
    bashpar("season", "export", "tasks", "-o", export, "--sealed", "--no-images", home=league.home)
    assert "run " in bashpar("audit", export, home=tmp_path).stdout
    bashpar("backup", backup, "--no-images", home=league.home)
    bashpar("restore", backup, home=new)
    assert "cleared, as recorded" in bashpar("audit", runs[0].id, home=new).stdout


@pytest.mark.slow
def test_a_manager_that_takes_over_finishes_the_attempt_and_keeps_the_quota(tmp_path):
    test = f"sleep 2; {CHECK_ANSWER}"
    pack = write_task(tmp_path / "slow", new_task(test, solve="", toml=TIMED))
    with ServerProcess(tmp_path / "home", entrant_disk_mb=20) as server:
        server.freeze("tasks", courses={"main": {"packs": [str(pack)]}})
        run = server.entrant().open_run()
        run.bash("echo 41 >answer")
        run.submit()
        with ThreadPoolExecutor() as threads:
            seq, in_flight = run.view().seq, threads.submit(run.submit)
            eventually(lambda: run.view().seq > seq)
            server.kill()
            server.start()
            assert in_flight.result().verdict == "failed"
        assert run.view().card.rooms[0].classes == ["unique", "identical"]
        assert 0 < run.view().left.seconds < 600
        assert "bashpar: " in run.bash("curl -sS http://unlisted.invalid/").output
        run.bash("head -c 30000000 /dev/urandom >ballast")
        run.submit()
        eventually(lambda: run.view().publication == "published")
        assert (run.status, "disk quota" in run.view().reason) == ("out_of_budget", True)


@pytest.mark.slow
def test_the_reference_solver_plays_each_task_alone_and_stays_out_of_its_bundle(
    league, pack, tmp_path
):
    done = bashpar("eval", "solver", "--pack", pack, "--json", home=league.home, check=False)
    cells = {cell["room"]: cell for cell in json.loads(done.stdout)["cells"]}
    assert {room: cell["status"] for room, cell in cells.items()} == {
        "answer": "cleared",
        "unsolved": "gave_up",
    }
    assert "gpu: it needs a GPU" in done.stderr
    for cell in cells.values():
        run = SimpleNamespace(id=cell["run"])
        assert SOLUTION_SAYS.encode() not in saved_bundle(league.admin, run, tmp_path / "run.zip")
        assert "as recorded" in bashpar("audit", tmp_path / "run.zip", home=tmp_path).stdout
