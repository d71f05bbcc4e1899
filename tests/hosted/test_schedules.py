import json
import secrets
import threading
import time

import pytest

from bashpar.errors import ConflictError, ForbiddenError, InvalidError, NotFoundError
from bashpar.rules.seeds import commitment, holdout_seed
from bashpar.scheduling import plan
from bashpar.scheduling.shapes import entries_table
from bashpar.store.tables.agents import ScheduleRow
from tests.support.hosted import (
    book,
    ended,
    finished,
    log_of,
    most_at_once,
    play,
    runs_of,
    show,
    start,
    submit,
)
from tests.support.league import bashpar, eventually
from tests.support.provider import COST_USD, USAGE, Reply
from tests.support.records import record_repeat
from tests.support.worlds import freeze_tasks


def live_run(league, schedule, other_than=None):
    def find():
        run = show(league.admin, schedule).entries[0].run
        return run and run.status == "live" and run.id != other_than and run

    run = eventually(find)
    eventually(lambda: "started" in log_of(league.admin, run))
    return run


def make_due(league, schedule):
    """Bring a later schedule forward, so that no test races its start. Return the new start."""
    with league.service.database.write() as session:
        starts_at = session.get_one(ScheduleRow, schedule.id).starts_at = time.time() + 0.5
    return starts_at


def played_as_listed(host, schedule):
    """A list without entries counts them apart, and must agree with them."""
    listed = host.admin.get(f"/v1/schedules?season={schedule.season}&entries=false", list)
    (own,) = (each for each in listed if each["id"] == schedule.id)
    shown = show(host.admin, schedule)
    assert (own["entries"], own["played"], own["total"]) == ([], shown.played, len(shown.entries))
    return own["played"]


def test_a_holdout_from_scheduling_to_retirement(host, provider):
    provider.configure(host.home, holdouts=True, budgets={"entrant_usd": 0})
    season = host.freeze(f"season-{secrets.token_hex(4)}")
    entrants = ada, bob, cat = [host.entrant(tier="unlimited") for _ in range(3)]
    submit(ada, harness="builtin", model="mock")
    submit(bob, "solve")
    submit(cat, """post give-up '{"reason": "too hard"}'""")
    schedule = book(host, "holdouts", "sealed", entrants, "in 1h", season, concurrency=2)
    submit(bob, "exit 1")
    retire = f"/v1/seasons/{season}/holdouts/sealed/retire"
    with pytest.raises(ConflictError, match="isn't over"):
        host.admin.post(retire, None, dict)

    starts_at = make_due(host, schedule)
    report = finished(host, schedule)
    assert [(each.run.to_par, each.run.confirmation) for each in report.entries] == [
        (-3, "official"),
        (-3, "official"),
        (10, "unconfirmed"),
    ]
    runs = runs_of(host, schedule)
    assert len(runs) == 6
    assert played_as_listed(host, schedule) == 3
    assert runs[0].opened_at >= starts_at
    assert most_at_once(runs) <= 2
    assert {run.agent["version"] for run in runs} == {1}
    assert report.entries[0].run.tokens == 2 * USAGE.tokens
    own = show(ada, schedule).entries[0].run
    assert (own.to_par, own.status, own.tokens) == (-3, "sealed", None)
    with pytest.raises(ForbiddenError):
        log_of(ada, own)
    with pytest.raises(ForbiddenError):
        start(bob, "sealed", season=season)

    secret = host.admin.post(retire, None, dict)["secret"]
    pinned = ada.get(f"/v1/seasons/{season}", dict)["manifest"]["courses"]["sealed"]
    assert commitment(secret) == pinned["holdout_commitment"]
    assert {run.seed for run in runs} == {holdout_seed(secret, "sealed", "")}
    assert "> answer" in log_of(ada, own)
    with pytest.raises(ConflictError, match="is retired"):
        book(host, "holdouts", "sealed", [ada], season=season)
    actions = {each["action"] for each in host.admin.get("/v1/admin/log", list)}
    assert {"schedule holdout", "retire holdout"} <= actions


def test_a_latecomer_to_a_holdout_plays_the_same_seed(host):
    entrants = [host.entrant(), host.entrant()]
    for entrant in entrants:
        submit(entrant, "solve")
    schedules = [book(host, "holdouts", "sealed", [entrant]) for entrant in entrants]
    early, late = (finished(host, schedule).entries[0].run.seed for schedule in schedules)
    assert early == late is not None


def test_a_void_run_is_played_again_and_cancelling_voids_a_live_one(host, ada):
    submit(ada, "echo started; sleep 600")
    schedule = book(host, "holdouts", "sealed", [ada])
    first = live_run(host, schedule)
    host.wait_for(host.service.runs.live[first.id].run.end("void", "the engine went away"))
    live_run(host, schedule, other_than=first.id)
    host.admin.post(f"/v1/schedules/{schedule.id}/cancel", None, dict)
    eventually(lambda: runs_of(host, schedule)[-1].status != "live")
    assert [(run.status, run.reason) for run in runs_of(host, schedule)] == [
        ("void", "the engine went away"),
        ("void", "its schedule was cancelled"),
    ]
    assert show(ada, schedule).entries[0].state == "cancelled"


def test_an_entry_that_keeps_being_void_is_dropped(host, ada, monkeypatch):
    monkeypatch.setattr(plan, "REQUEUE_AFTER_S", (0,))
    submit(ada, "solve", model="mock")
    (host.home / "mock.key").unlink()
    schedule = book(host, "holdouts", "sealed", [ada])
    (entry,) = finished(host, schedule).entries
    assert entry.state == "failed"
    assert "mock.key" in entry.run.notice
    assert "mock.key" not in str(show(ada, schedule))
    assert [run.status for run in runs_of(host, schedule)] == ["void", "void"]
    assert played_as_listed(host, schedule) == 0


def test_a_provider_that_loses_its_approval_sees_no_holdout(host, ada, provider, monkeypatch):
    monkeypatch.setattr(plan, "REQUEUE_AFTER_S", ())
    submit(ada, harness="builtin", model="mock")
    schedule = book(host, "holdouts", "sealed", [ada], at="in 1h")
    provider.configure(host.home, holdouts=False)
    make_due(host, schedule)
    (entry,) = finished(host, schedule).entries
    assert (entry.state, entry.run, provider.asked) == ("failed", None, [])
    assert "approved for holdouts" in entry.problem


def test_mistakes_are_refused_when_scheduling(host, ada, provider):
    bob = host.entrant()
    submit(ada, "true", name="plain")
    submit(ada, "true", model="mock")
    provider.configure(host.home, holdouts=False)
    entries = [ada, bob, f"{ada.name}/plain@7", f"{ada.name}/plain", f"{ada.name}/plain@1"]
    causes = "(?s)approved for holdouts.*has submitted an agent.*no agent 'plain@7'.*entered twice"
    with pytest.raises(InvalidError, match=causes):
        book(host, "holdouts", "sealed", entries)
    with pytest.raises(InvalidError, match="is not a holdout"):
        book(host, "holdouts", "one", [ada])
    with pytest.raises(InvalidError, match="is a holdout"):
        book(host, "heats", "sealed", [ada])
    with pytest.raises(NotFoundError, match="did you mean 'sealed'"):
        book(host, "holdouts", "seald", [ada])
    with pytest.raises(ForbiddenError):
        ada.post("/v1/heats", {"course": "one", "at": "now"}, dict)
    later = book(host, "holdouts", "sealed", plain := entries[-1:], at="in 2 days")
    with pytest.raises(ConflictError, match=f"already, as {later.id}"):
        book(host, "holdouts", "sealed", plain, at="in 2 days")
    assert (later.state, runs_of(host, later)) == ("waiting", [])


def test_a_heat_starts_every_entry_at_once_and_reports_each(host, ada, provider):
    both_live = threading.Event()
    season = freeze_tasks(host, errand={"goal": "zone:2", "world": {"speed": 60}})
    asking = "ask; standings travel to=2; sleep 600"
    submit(ada, asking, name="asks", model="mock", effort="low")
    submit(ada, "sleep 600", name="mute")
    provider.script = lambda _: Reply("Go.", hold=both_live)
    entries = [f"{ada.name}/asks", f"{ada.name}/mute"]
    heat = book(host, "heats", "errand", entries, season=season)
    eventually(lambda: len(runs_of(host, heat)) == 2)
    both_live.set()
    ada.run(show(ada, heat).entries[1].run.id).give_up("no")
    report = finished(host, heat)
    assert most_at_once(runs_of(host, report)) == len(runs_of(host, report)) == 2
    table = entries_table(show(host.client(), report))
    asks, mute = (dict(zip(table.columns, row, strict=True)) for row in table.rows)
    assert (asks["model"], asks["end"], mute["end"]) == ("mock · low", "cleared", "gave_up")
    assert asks["met after s"] > 0
    assert (asks["tokens"], asks["cost $"]) == (USAGE.tokens, pytest.approx(COST_USD))
    assert (mute["tokens"], mute["cost $"]) == (None, 0)


def test_a_heat_never_plays_an_entrants_baseline(host, ada):
    submit(ada, "sleep 600")
    ada.open_run("one", season="tiny").give_up("only practice")
    unpublished = ada.open_run("one", "ranked", season="tiny")
    with pytest.raises(ConflictError, match=f"become the baseline on one of {ada.name}"):
        book(host, "heats", "one", [ada])
    host.wait_for(host.service.runs.live[unpublished.id].run.end("void", "the engine went away"))
    eventually(lambda: unpublished.view().publication == "published")
    with pytest.raises(ConflictError, match="become the baseline"):
        book(host, "heats", "one", [ada])


def test_a_heat_on_a_course_keeps_the_repeat_for_itself_until_it_is_cancelled(host, ada):
    submit(ada, "solve", name="quick")
    submit(ada, "sleep 600", name="slow")
    baseline = ada.run(play(ada, name="quick", mode="ranked").id)
    eventually(lambda: baseline.view().publication == "published")
    record_repeat(host, baseline.id)
    heat = book(host, "heats", "one", [f"{ada.name}/quick", f"{ada.name}/slow"], concurrency=1)
    eventually(lambda: show(ada, heat).entries[1].run)
    first = show(ada, heat).entries[0].run
    with pytest.raises(ConflictError, match="its schedule makes its repeat"):
        start(ada, name="quick", repeat_of=first.id)
    host.admin.post(f"/v1/schedules/{heat.id}/cancel", None, dict)
    assert ended(ada, start(ada, name="quick", repeat_of=first.id)).status == "cleared"


def test_the_commands(host, ada, tmp_path):
    (tmp_path / "agent.toml").write_text('name = "bot"\nharness = "builtin"\nmodel = "mock"\n')
    login = {"home": tmp_path / "home", "url": host.url, "token": ada.token}
    assert "bot@1 is ready" in bashpar("agent", "submit", tmp_path, **login).stdout
    played = bashpar("agent", "run", "bot", "--course=one", "--season=tiny", **login).stdout
    for text in ("> bash", "riddle", "cleared", "920 tokens"):
        assert text in played
    arguments = "sealed", ada.name, "--at=now", "--season=tiny", "--wait", "--json"
    report = json.loads(bashpar("holdout", "schedule", *arguments, home=host.home).stdout)
    assert report["entries"][0]["run"]["confirmation"] == "official"
    assert "official" in bashpar("holdout", "show", report["id"], home=host.home).stdout
