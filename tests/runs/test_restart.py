"""A manager is killed, and the next one carries on."""

import time
from concurrent.futures import ThreadPoolExecutor

import docker

from bashpar.rules.ledger import verify_chain
from bashpar.rules.play import replay
from tests.support.league import ServerProcess, eventually, solve_course, solve_room


def containers_of(manager):
    found = docker.from_env().api.containers(all=True, filters={"name": f"bashpar-{manager}-"})
    return [each["Names"][0] for each in found]


def manager_of(server):
    (path,) = server.home.glob("managers/*.json")
    return path.stem


def test_a_killed_manager_costs_a_run_nothing(tmp_path, league):
    bystander = league.entrant().open_run("one", season="tiny")
    with ServerProcess(tmp_path / "home") as server:
        server.freeze()
        run = server.entrant().open_run("two", "ranked")
        solve_room(run)
        receipts = [run.submit(code="wrong"), run.bash("cat codes.txt")]
        killed = manager_of(server)
        assert len(containers_of(killed)) > 1
        with ThreadPoolExecutor() as threads:
            in_flight = threads.submit(run.bash, "echo once >>log; sleep 1; cat log")
            eventually(lambda: run.read_file("log").exit_code == 0)
            server.kill()
            killed_at = time.monotonic()
            time.sleep(1.5)
            server.start()
            gap_s = time.monotonic() - killed_at
            assert in_flight.result().output == "once\n"

        assert len(containers_of(killed)) == 1
        assert run.submit(code="wrong").verdict == "failed"
        view = solve_course(run).view()
        assert view.card.rooms[1].classes[:2] == ["unique", "identical"]
        entries = list(verify_chain(run.ledger()))
        assert replay(entries)[1].card() == view.card
        assert [entries[each.seq].hash for each in receipts] == [each.head for each in receipts]
        wall_s = (entries[-1].header.at - entries[0].header.at) / 1000
        assert view.card.seconds < wall_s - gap_s + 1
        successor = manager_of(server)

    assert containers_of(killed) == containers_of(successor) == []
    assert bystander.bash("echo untouched").output == "untouched\n"
    bystander.give_up("done")


def test_a_stopped_server_leaves_its_runs_for_the_next(tmp_path):
    with ServerProcess(tmp_path / "home", spares=0) as server:
        server.freeze()
        entrant = server.entrant()
        kept, lost = entrant.open_run("one"), entrant.open_run("one")
        kept.bash("echo kept >note")
        lost.bash("touch /tmp/lost")
        stopped = manager_of(server)
        server.process.terminate()
        server.process.wait()

        rooms = [docker.from_env().containers.get(name) for name in containers_of(stopped)]
        assert len(rooms) == 2
        marked = next(each for each in rooms if each.exec_run("ls /tmp/lost").exit_code == 0)
        marked.remove(force=True)
        server.start()
        assert kept.read_file("note").output == "kept\n"
        assert lost.view().status == "void"
        kept.give_up("done")
    assert containers_of(stopped) == []


def test_a_clean_restart_refunds_only_the_gap(tmp_path):
    with ServerProcess(tmp_path / "home", spares=0) as server:
        server.freeze()
        run = server.entrant().open_run("one")
        run.bash("true")
        thinking_s = 1.5
        time.sleep(thinking_s)
        server.process.terminate()
        server.process.wait()
        server.start()
        run.give_up("done")
        headers = {entry.header.kind: entry.header for entry in verify_chain(run.ledger())}
    assert headers["handover"].clock >= headers["result"].clock + thinking_s * 1000
    assert headers["resume"].clock == headers["handover"].clock


def test_another_manager_takes_the_calls_and_then_the_run(tmp_path, postgres_url):
    shared = {"database_url": postgres_url, "spares": 0}
    home = tmp_path / "home"
    with ServerProcess(home, **shared) as owner, ServerProcess(home, **shared) as replica:
        owner.freeze()
        entrant = owner.entrant()
        run = replica.client(entrant.token).run(entrant.open_run("two", "ranked").id)
        assert run.bash(r"printf '\0\377' | tee note").exit_code == 0
        owner.kill()
        assert run.bash("wc -c <note").output == "2\n"
        assert solve_course(run).view().to_par == -6
        assert replay(verify_chain(run.ledger()))[1].card().to_par == -6
