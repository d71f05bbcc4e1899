import json

import pytest

from bashpar.agents.hosted.logs import KEPT_BYTES
from bashpar.agents.hosted.shapes import LogPage
from bashpar.errors import ConflictError, ForbiddenError, InvalidError
from tests.support.hosted import ended, log_of, play, riddle_solver, set_policy, start, submit
from tests.support.league import eventually
from tests.support.provider import COST_USD, KEY, USAGE, Reply
from tests.support.worlds import freeze_tasks

FOREVER = "echo waiting; sleep 600"


def kinds(league, run):
    return [entry.header.kind for entry in league.ledger(run)]


def log_up_to(client, run, last_words):
    """Output travels apart from calls, so a run's end could cut it short. End it only after."""
    eventually(lambda: last_words in log_of(client, run))
    client.run(run.id).give_up("enough")
    return log_of(client, run)


def test_the_builtin_agent_clears_a_room_and_is_metered(host, ada):
    agent = submit(ada, harness="builtin", model="mock", effort="low")
    run = play(ada, mode="ranked")
    assert (run.status, run.to_par) == ("cleared", -3)
    assert run.tokens == 2 * USAGE.tokens
    assert run.cost_usd == pytest.approx(2 * COST_USD)
    assert run.agent["sha256"] == agent.sha256
    assert "> bash" in log_of(ada, run)
    eventually(lambda: ada.run(run.id).view().publication == "published")


def test_a_repeat_uses_the_version_that_played_first(ada):
    submit(ada, "solve")
    first = play(ada, mode="ranked")
    submit(ada, "exit 1")
    with pytest.raises(ConflictError, match="which was bot@1"):
        start(ada, name="bot@2", repeat_of=first.id)
    repeat = play(ada, repeat_of=first.id)
    assert (repeat.status, repeat.agent["version"]) == ("cleared", 1)


def test_an_agent_has_its_own_run_and_nothing_else(host, ada):
    other = ada.open_run("one", season="tiny")
    script = f"""
        env; echo "interfaces: $(tail -n+3 /proc/net/dev | cut -d: -f1 | xargs)"; ls /work
        for path in runs/{other.id} runs/$BASHPAR_RUN/ledger agents seasons; do
            curl -so /dev/null -w "%{{http_code}} " $BASHPAR_URL/v1/$path
        done
        curl -s $BASHPAR_MCP_URL -H 'accept: application/json, text/event-stream' \\
            -H 'content-type: application/json' \\
            -d '{{"jsonrpc":"2.0","id":1,"method":"tools/list"}}'
        post give-up '{{}}'; post calls '['; echo seen-enough; sleep 600
    """
    submit(ada, script, model="mock")
    log = log_up_to(ada, start(ada), "seen-enough")
    assert "interfaces: lo\nagent\n404 404 404 404 " in log
    assert '"name":"answer"' in log
    assert log.count('"code":"invalid"') == 2
    for secret in (KEY, ada.token, str(host.home), "clue.txt"):
        assert secret not in log
    other.give_up("done")


def test_an_agent_moves_raw_files_in_and_out_of_its_room(ada):
    script = """
        head -c 300000 /dev/urandom >/tmp/sent
        curl -sfT /tmp/sent "$BASHPAR_RUN_URL/files?path=a%20b" >/dev/null
        curl -sf "$BASHPAR_RUN_URL/files?path=a+b" | cmp - /tmp/sent && echo same
        curl -s "$BASHPAR_RUN_URL/files?path=absent"; echo seen-enough; sleep 600
    """
    submit(ada, script)
    assert 'same\n{"code":"not_found"' in log_up_to(ada, start(ada), "seen-enough")


def test_only_the_agent_makes_calls_and_only_its_owner_reads_its_log(host, ada):
    submit(ada, FOREVER)
    set_policy(host, max_live_runs=1)
    run = start(ada)
    eventually(lambda: "waiting" in log_of(ada, run))
    with pytest.raises(ForbiddenError, match="only from its own agent"):
        ada.run(run.id).bash("true")
    with pytest.raises(ForbiddenError):
        log_of(host.entrant(tier="unlimited"), run)
    with pytest.raises(ConflictError, match="limit of 1 live hosted runs"):
        start(ada)
    assert ada.run(run.id).give_up("enough").status == "gave_up"


def test_an_agent_that_stops_early_is_told_to_continue(ada):
    submit(ada, 'head -c 19; echo; [ "$BASHPAR_START" = 3 ] && solve; sleep 600 &')
    run = play(ada)
    assert run.status == "cleared"
    assert log_of(ada, run).count("The run is not over") >= 2


@pytest.mark.parametrize(
    ("script", "status", "reason"),
    [
        ("true", "gave_up", "the agent stopped 3 times before the end"),
        ("no-such-command", "wrecked", "the agent crashed 2 times"),
        ("kill -9 -1; kill -9 $$", "wrecked", "the agent crashed 2 times"),
        ("rm -rf /work/agent; exit 1", "wrecked", "the agent crashed 2 times"),
        ("prlimit --pid 1 --nofile=0:0; exit 1", "wrecked", None),
    ],
)
def test_nothing_that_an_agent_does_voids_its_run(host, ada, script, status, reason):
    set_policy(host, continues=2, restarts=1)
    submit(ada, script)
    run = play(ada)
    assert (run.status, run.to_par) == (status, 10)
    assert reason in (None, run.reason)


def test_only_the_end_of_a_long_log_is_kept(ada):
    submit(ada, rf"head -c {KEPT_BYTES + 99} /dev/zero; printf '\xff é end'; sleep 600")
    run = start(ada)
    eventually(lambda: log_of(ada, run).endswith("\0\ufffd é end"))
    ada.run(run.id).give_up("enough")
    page = ada.get(f"/v1/runs/{run.id}/agent-log", LogPage)
    assert page.next - page.dropped == KEPT_BYTES
    assert ada.get(f"/v1/runs/{run.id}/agent-log?offset={page.next - 3}", LogPage).text == "end"


def test_a_model_that_is_withdrawn_refuses_the_run_before_it_is_on_record(host, ada, provider):
    submit(ada, "solve", model="mock")
    provider.configure(host.home, models=["other"])
    with pytest.raises(InvalidError, match="no provider here offers"):
        start(ada, mode="ranked")
    assert ada.get(f"/v1/runs?entrant={ada.name}", list) == []


def test_an_entrants_budget_holds_across_runs(host, ada, provider):
    provider.configure(host.home, budgets={"run_usd": 0.008, "entrant_usd": 0.009})
    submit(ada, "while true; do ask; done", model="mock")
    runs = [play(ada), play(ada)]
    assert [run.status for run in runs] == ["out_of_budget"] * 2
    assert "the run's budget" in runs[0].reason
    assert "the entrant's budget" in runs[1].reason
    assert runs[1].cost_usd > 0
    assert sum(run.cost_usd for run in runs) <= 0.009


def test_live_runs_hold_their_share_of_the_budget_until_they_end(host, ada, provider):
    provider.configure(host.home, budgets={"run_usd": 5, "entrant_usd": 6})
    submit(ada, FOREVER, model="mock")
    holder = start(ada)
    with pytest.raises(ConflictError, match=r"\$5.00 is held by your live runs"):
        start(ada)
    ada.run(holder.id).give_up("enough")
    assert ada.run(start(ada).id).give_up("enough").status == "gave_up"


def test_an_outage_costs_no_play_time_and_gives_no_free_work(host, ada, provider):
    tick = "date +%s%3N >> /tmp/ticks"
    ticker = f"while true; do {tick}; sleep 0.02; done"
    script = f"""
        room '({ticker}) >/dev/null &' >/dev/null; ({ticker}) &
        room '{tick}' >/dev/null; {tick}; ask >/dev/null; room '{tick}' >/dev/null; {tick}
        room 'xargs < /tmp/ticks' | cut -d'"' -f10 | tr -d '\\\\n'; echo; xargs < /tmp/ticks
        echo ticked; sleep 600
    """
    submit(ada, script, model="mock")
    provider.down = 503
    run = start(ada)
    # The request, two probes that confirm the outage, and three that find it going on.
    eventually(lambda: len(provider.asked) >= 6)
    provider.down = None
    log = log_up_to(ada, run, "ticked")
    run = ended(ada, run)
    assert (run.outage, run.tokens) == (True, USAGE.tokens)
    pause, resume = (e.header for e in host.ledger(run) if e.header.kind in ("pause", "resume"))
    assert resume.clock == pause.clock
    lines = [line for line in log.splitlines() if line[:1].isdigit()]
    for ticks in ([int(tick) for tick in line.split()] for line in lines):
        assert ticks[0] < pause.at < resume.at <= ticks[-1]
        assert not [tick for tick in ticks if pause.at < tick < resume.at]
    assert len(lines) == 2


def test_an_agent_cannot_fake_an_outage(host, ada, provider):
    def fails_only_for_the_agent(asked):
        return riddle_solver(asked) if asked.items else Reply(status=500, error="api_error")

    provider.script = fails_only_for_the_agent
    submit(ada, "ask; ask; solve", model="mock")
    run = play(ada)
    assert (run.status, run.outage) == ("cleared", False)
    assert kinds(host, run).count("model_request") == 2
    assert "pause" not in kinds(host, run)


def test_a_hosted_agent_plays_a_world_task_from_its_shell(host, ada):
    season = freeze_tasks(host, errand={"goal": "level:5", "time_limit_seconds": 600})
    submit(ada, '[ "$BASHPAR_START" = 0 ] && standings || standings give-up "too far"')
    run = play(ada, "errand", season=season)
    assert (run.status, run.reason, run.result["met"]) == ("gave_up", "too far", False)
    answers = [json.loads(e.payload)["data"] for e in host.ledger(run) if e.header.kind == "result"]
    assert answers[0]["output"].strip() in log_of(ada, run)
