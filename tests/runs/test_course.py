"""A course from its first room to its score."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from bashpar.errors import ConflictError, InvalidError, TooLargeError
from bashpar.kit import Snapshot
from bashpar.kit.worker import GATE_FEEDBACK
from bashpar.rules.entries import Judged, RoomOpened
from bashpar.rules.play import replay
from bashpar.rules.signatures import artifact_claim, is_signed
from tests.support.league import bashpar, eventually, solve_course, solve_room


def the_word(run):
    return run.bash("cat clue.txt").output.strip()[::-1]


def attempt(run, **args):
    try:
        return run.call("answer", args).verdict
    except ConflictError:
        return "refused"


@pytest.fixture(scope="module")
def cleared(league):
    return solve_course(league.entrant().open_run(season="tiny", seed=1))


def test_the_reference_solver_clears_the_course(cleared):
    view = cleared.view()
    assert (view.status, view.to_par, view.room) == ("cleared", -9, None)
    assert [room.par for room in view.card.rooms] == [3, 4, 3]


def test_the_score_recomputes_from_the_ledger_alone(cleared, tmp_path):
    path = tmp_path / "ledger.jsonl"
    path.write_bytes(b"".join(cleared.ledger()))
    card = json.loads(bashpar("score", path, "--json", home=tmp_path).stdout)
    assert (card["status"], card["to_par"]) == ("cleared", -9)

    path.write_bytes(path.read_bytes().replace(b"One more.", b"Two more."))
    refused = bashpar("score", path, home=tmp_path, check=False)
    assert refused.returncode == 1
    assert "payload doesn't match" in refused.stderr


def test_each_room_is_opened_by_the_signed_artifact_of_the_last(league, cleared):
    entries = league.ledger(cleared)
    passes = [each for each in entries if each.header.meta.get("outcome") == "cleared"]
    artifacts = [each.data(Judged).artifact for each in passes]
    rooms = [each.data(RoomOpened) for each in entries if each.header.kind == "room"]
    assert [room.artifact for room in rooms] == [None, *artifacts[:-1]]
    for index, (verdict, artifact) in enumerate(zip(passes, artifacts, strict=True)):
        claim = artifact_claim(cleared.id, index, entries[verdict.header.meta["call"]].hash)
        assert is_signed(league.service.signer.public_key, "artifact", claim, artifact)


def test_a_reply_is_a_receipt_for_what_the_ledger_holds(quick_league):
    run = quick_league.entrant().open_run("one", season="tiny")
    reply = run.bash("echo hi; exit 3")
    entry = quick_league.ledger(run)[reply.seq]
    assert (reply.output, reply.exit_code, entry.hash) == ("hi\n", 3, reply.head)
    assert entry.data(dict)["output"] == "hi\n"


def test_the_gate_reads_the_same_for_right_and_wrong_answers(quick_league):
    client = quick_league.entrant()
    word = the_word(client.open_run("one", season="tiny", seed=5))
    run = client.open_run("one", season="tiny", seed=5)
    run.bash(f"cat other.txt; echo {word[::-1]}")
    assert [run.submit(word=each).output for each in (word, "wrong")] == [GATE_FEEDBACK] * 2
    run.bash("wc -l clue.txt")
    assert run.submit(word=word + " ").verdict == "failed"
    assert run.submit(word=word).verdict == "cleared"


def test_a_room_has_its_own_container_and_goal(quick_league):
    run = quick_league.entrant().open_run("two", season="tiny")
    with pytest.raises(InvalidError, match="no tool 'enter'"):
        run.call("enter", {"code": "x"})
    run.bash("echo note >/tmp/note")
    assert solve_room(run).room.name == "tally"
    assert run.bash("cat /tmp/note").exit_code == 1


def test_a_goal_call_that_fails_its_schema_is_recorded_and_free(quick_league):
    run = quick_league.entrant().open_run("one", season="tiny")
    for args in {}, {"word": 1}, {"word": "x", "comment": "free text"}:
        with pytest.raises(InvalidError, match="no cost"):
            run.call("answer", args)
    with pytest.raises(TooLargeError, match="64 KB"):
        run.submit(word="x" * 70_000)
    solve_room(run)
    entries = quick_league.ledger(run)
    assert [each.header.kind for each in entries].count("refusal") == 4
    assert replay(entries)[1].card().to_par == run.view().to_par == -3


def test_different_work_makes_different_attempts(quick_league):
    run = quick_league.entrant().open_run("tool", season="tiny")
    run.read_file("factor.txt")
    for program in "echo 1", "read n; printf '%s\\n' $((n + 77))", "echo 1":
        run.write_file("tool.sh", program)
        assert run.submit().verdict == "failed"
    assert run.view().card.rooms[0].classes == ["unique", "unique", "identical"]


def test_many_goal_calls_at_once_never_make_an_eleventh_failure(league):
    run = league.entrant().open_run("two", season="tiny")
    (container,) = league.service.run_queries.get(run.id).containers.values()
    with ThreadPoolExecutor(25) as threads:
        verdicts = list(threads.map(lambda _: attempt(run, word="same"), range(25)))
    assert (verdicts.count("failed"), verdicts.count("refused")) == (10, 15)
    view = run.view()
    assert (view.status, view.to_par) == ("catastrophic", 20)
    assert [room.label for room in view.card.rooms] == ["broken loop", "not reached"]
    backend = league.service.sandboxes().backend
    eventually(lambda: league.wait_for(backend.fate(container)) == "gone")


def test_at_scoring_enforcement_lets_the_run_go_on(quick_league):
    season = quick_league.freeze("lenient", rules={"enforcement": "at-scoring"})
    run = quick_league.entrant().open_run("two", season=season)
    assert [attempt(run, word=str(n)) for n in range(12)] == ["failed"] * 12
    view = solve_course(run).view()
    assert (view.status, [room.to_par for room in view.card.rooms]) == ("cleared", [10, -3])


def test_a_key_has_one_effect_however_it_is_sent_again(quick_league):
    run = quick_league.entrant().open_run("one", season="tiny")
    append = {"command": "sleep 0.1; echo x >>log; wc -l <log"}
    with ThreadPoolExecutor(8) as threads:
        replies = list(threads.map(lambda _: run.call("bash", append, key="a"), range(8)))
    replies.append(run.call("bash", append, key="a"))
    assert {(each.seq, each.head, each.output) for each in replies} == {
        (replies[0].seq, replies[0].head, "1\n")
    }
    with pytest.raises(InvalidError, match="different call"):
        run.call("bash", {"command": "true"}, key="a")

    answer = {"word": the_word(run)}
    last, again = (run.call("answer", answer, key="b") for _ in range(2))
    assert last == again
    assert (again.verdict, again.status, run.view().to_par) == ("cleared", "cleared", -3)


def test_what_is_judged_is_what_is_kept_while_a_writer_runs(league):
    run = league.entrant().open_run("tool", season="tiny")
    run.bash('cat factor.txt; while :; do echo "echo $((++n))" >>tool.sh; done &\nsleep 0.05')
    run.bash("echo exit >tool.sh")
    run.submit()
    judged = league.ledger(run)[-1].data(Judged)
    run.give_up("done")
    kept = Snapshot.parse(league.service.blobs.get(judged.snapshot, run.id))
    (work,) = judged.work.values()
    assert kept.text("tool.sh")[:40_000] in work


def test_a_snapshot_that_is_too_large_is_a_failed_attempt(quick_league):
    run = quick_league.entrant().open_run("one", season="tiny")
    word = the_word(run)
    run.bash("truncate -s 1T sparse")
    reply = run.submit(word=word)
    assert (reply.verdict, reply.status) == ("failed", "live")
    assert "128 MB" in reply.output
    run.bash("rm sparse")
    assert run.submit(word=word).verdict == "cleared"


def test_a_referee_crash_on_the_entrants_state_fails_the_attempt(quick_league):
    run = quick_league.entrant().open_run("one", season="tiny")
    word = the_word(run)
    run.bash("touch crash-the-referee")
    reply = run.submit(word="x")
    assert (reply.verdict, reply.status) == ("failed", "live")
    assert word.encode() not in b"".join(run.ledger())
    assert "RuntimeError" in quick_league.service.run_queries.get(run.id).notice
