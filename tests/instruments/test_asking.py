"""Every way to an instrument shares one budget, which nothing overdraws."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from bashpar.errors import BashparError, InvalidError, TooLargeError
from bashpar.formats.courses.scripted import solve_course, solve_room
from tests.gateway.test_mcp import connected, names, text
from tests.support import hosted
from tests.support.bundles import outcome_of
from tests.support.gauge import COURSES, GAUGE
from tests.support.league import ServerProcess, eventually
from tests.support.provider import MockProvider, call


def ask(run, key=None, **args):
    return json.loads(run.call("compare", args, key=key).output)


def left(run):
    return ask(run, batch=[])["left"]


def test_a_budget_is_spent_by_questions_and_refilled_by_failures(lab):
    run = lab.entrant().open_run("gauge")
    assert "budget of questions is 4, and each failed attempt adds 3" in run.room.brief
    first = ask(run, key="once", to=0)
    assert (first["answer"]["below"], first["left"]) == (False, 3)
    assert ask(run, key="once", to=0) == first
    with pytest.raises(InvalidError, match="asks 4 questions, and compare has 3 left"):
        ask(run, batch=[{"to": 1}] * 4)
    batch = ask(run, batch=[{"to": 0}, {"to": 1 << 20}, {"to": 0}])
    assert ([each["below"] for each in batch["answers"]], batch["left"]) == ([0, 1, 0], 0)
    assert len({each["ticket"] for each in [first["answer"], *batch["answers"]]}) == 4
    run.submit(number=-1)
    assert left(run) == 3
    assert run.give_up("done").card.rooms[0].outcomes == ["failed"]


def test_a_refused_or_crashing_call_costs_nothing_and_tells_nothing(lab):
    run = lab.entrant().open_run("gauge")
    for args in ({}, {"to": "1"}, {"to": 1, "batch": []}, {"batch": 1}, {"batch": [{}]}):
        with pytest.raises(InvalidError, match="don't fit compare"):
            run.call("compare", args)
    with pytest.raises(TooLargeError):
        ask(run, to="x" * 70_000)
    with pytest.raises(InvalidError, match=r"batch\.1: the number isn't negative$"):
        ask(run, batch=[{"to": 1}, {"to": -1}])
    with pytest.raises(BashparError, match=r"^compare could not answer this call, which cost noth"):
        ask(run, batch=[{"to": 1}, {"to": -13}])
    assert left(run) == 4
    run.give_up("done")
    assert outcome_of(lab, run)["publication"] == "published"


def test_racing_calls_scripts_and_failures_never_overdraw(lab):
    client = lab.entrant()
    run = client.open_run("gauge")
    swarm = "for n in $(seq 6); do /tmp/ask.py compare '{\"to\": 5}' 2>/dev/null & done; wait"

    def try_once(number):
        own = lab.client(client.token).run(run.id)
        if number in (5, 11):
            own.submit(number=-number)
            return []
        try:
            return own.bash(swarm).output.splitlines() if number == 0 else [ask(own, to=5)]
        except InvalidError:
            return []

    with ThreadPoolExecutor(8) as threads:
        answers = sum(map(len, threads.map(try_once, range(20))))
    assert 4 <= answers == 10 - left(run)
    run.give_up("done")
    assert outcome_of(lab, run)["publication"] == "published"


def test_a_script_reaches_the_instruments_and_no_other_tool(lab):
    run = lab.entrant().open_run("gauge")
    batch = 'from ask import ask; print(ask("compare", batch=[{"to": 1}] * 2)["left"])'
    assert run.bash(f"cd /tmp; python3 -c '{batch}'").output == "2\n"
    assert json.loads(run.bash("""echo '{"to": 1}' | /tmp/ask.py compare""").output)["left"] == 1
    for words, complaint in {
        """name_it '{"number": 1}'""": "no instrument 'name_it'",
        """bash '{"command": "true"}'""": "no instrument 'bash'",
        """compare '{"to": NaN}'""": "isn't JSON",
        "compare []": "must be a JSON object",
        "": "usage",
    }.items():
        reply = run.bash(f"/tmp/ask.py {words}")
        assert (reply.exit_code, complaint in reply.output) == (2, True), reply.output
    assert run.give_up("done").card.rooms[0].outcomes == []


def test_a_room_that_comes_twice_has_its_own_dials_budget_and_score_each_time(lab):
    run = lab.entrant().open_run("twice", "ranked")
    assert left(run) == 20
    solve_room(run, GAUGE)
    assert left(run) == 4
    solve_course(run, [GAUGE])
    assert [(room.name, room.to_par) for room in run.view().card.rooms] == [
        ("gauge", -3),
        ("gauge", 4),
    ]
    assert outcome_of(lab, run)["publication"] == "published"
    page = b"".join(lab.client().lines("GET", "/seasons/tiny")).decode()
    assert ("budget <b>0</b>" in page, "budget <b>16</b>" in page) == (True, True)


async def test_both_mcp_endpoints_reach_an_instrument(lab):
    client = lab.entrant()
    run = client.open_run("twice")
    async with connected(client, f"/v1/runs/{run.id}/mcp") as own:
        assert (await names(own)).count("compare") == 1
        assert '"left": 19' in await text(own, "compare", to=1)
    async with connected(client, "/mcp") as general:
        assert "`compare`" in await text(general, "room", run=run.id)
        reply = await text(general, "submit", run=run.id, tool="compare", args={"to": 1})
    assert '"left": 18' in reply
    run.give_up("done")


def test_the_hosted_builtin_agent_asks_directly_and_by_script(lab):
    with MockProvider() as provider:
        provider.script = [
            call("compare", to=1),
            call("bash", command="""/tmp/ask.py compare '{"to": 1}'"""),
            call("give_up", reason="done"),
        ]
        provider.configure(lab.home)
        client = lab.entrant()
        hosted.submit(client, harness="builtin", model="mock")
        run = hosted.play(client, "gauge")
    assert [each.header.meta["used"] for each in lab.ledger(run) if "used" in each.header.meta] == [
        1,
        2,
    ]


def test_a_restart_refunds_nothing_and_a_script_asks_on_through_it(tmp_path):
    waiting = "/tmp/ask.py compare '{\"to\": 1}' >asked; until [ -e go ]; do sleep 0.05; done; "
    with ServerProcess(tmp_path / "home", spares=0) as server:
        server.freeze(courses=COURSES)
        run = server.entrant().open_run("twice")
        solve_room(run, GAUGE)
        run.submit(number=-1)
        ask(run, batch=[{"to": 1}] * 2)
        with ThreadPoolExecutor() as threads:
            script = threads.submit(run.bash, waiting + "/tmp/ask.py compare '{\"to\": 1}'", 200)
            eventually(lambda: "left" in run.read_file("asked").output)
            server.kill()
            server.start()
            run.write_file("go", "")
            assert json.loads(script.result().output)["left"] == 3
        run.give_up("done")
        assert outcome_of(server, run)["publication"] == "published"
