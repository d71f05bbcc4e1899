"""A failing model costs the hosted built-in agent no run, and wins its entrant nothing."""

import pytest

from bashpar.agents.hosted import harnesses, trials
from bashpar.errors import ConflictError
from bashpar.rules.usage import Usage
from tests.support.hosted import ended, log_of, riddle_solver, set_policy, start, submit
from tests.support.league import eventually
from tests.support.provider import Reply


def test_it_waits_for_its_model_with_the_clock_running(host, ada, provider):
    set_policy(host, restarts=0)
    provider.script = lambda _: Reply(status=402, error="no_credit")
    submit(ada, harness="builtin", model="mock")
    run = start(ada)
    eventually(lambda: "no_credit" in log_of(ada, run))
    provider.script = riddle_solver
    assert ended(ada, run).status == "cleared"
    assert "pause" not in [entry.header.kind for entry in host.ledger(run)]


def test_a_version_that_exits_is_started_again_past_the_limit(host, ada, monkeypatch):
    set_policy(host, restarts=0)
    crash = harnesses.File(b"raise SystemExit('not a reply')", False)
    monkeypatch.setattr(harnesses, "own_files", lambda _: {".bashpar/builtin/__main__.py": crash})
    submit(ada, harness="builtin", model="mock")
    run = start(ada)
    eventually(lambda: log_of(ada, run).count("exited with code 1") >= 2)
    assert ada.run(run.id).give_up("enough").status == "gave_up"


def test_the_same_upload_gets_the_new_code_after_an_upgrade(ada, monkeypatch):
    def version():
        return submit(ada, harness="builtin", model="mock").version

    assert [version(), version()] == [1, 1]
    newer = {".bashpar/builtin/__main__.py": harnesses.File(b"print('newer')", False)}
    monkeypatch.setattr(harnesses, "own_files", lambda _: newer)
    assert [version(), version()] == [2, 2]


def small_context(asked):
    return Reply("OK.", usage=Usage(input=min(len(str(asked.items).split()), 4096)))


@pytest.mark.parametrize(
    ("script", "cause"),
    [(small_context, "context of mock is too small"), (lambda _: Reply(status=401), "answers 401")],
    ids=["context", "key"],
)
def test_a_model_that_cannot_play_opens_no_ranked_run(ada, provider, monkeypatch, script, cause):
    provider.script = script
    submit(ada, harness="builtin", model="mock")
    monkeypatch.setattr(trials, "KEPT_S", 0)
    with pytest.raises(ConflictError, match=cause):
        start(ada, mode="ranked")

    monkeypatch.setattr(trials, "KEPT_S", 300)
    provider.reset(riddle_solver)
    with pytest.raises(ConflictError, match=cause):
        start(ada, mode="ranked")
    assert not provider.asked

    monkeypatch.setattr(trials, "KEPT_S", 0)
    assert ended(ada, start(ada, mode="ranked")).status == "cleared"
