"""Faults under load. No acknowledged entry is lost, no attempt counts twice, no container is left,
and every published run audits.
"""

import os
import random
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress

import docker
import pytest

from bashpar.cli.audit import show_audit
from bashpar.client import Client
from bashpar.errors import ConflictError, UnavailableError
from bashpar.formats.courses.solvers import solver_args, solver_command
from bashpar.rules.ledger import verify_chain
from bashpar.store.database import Database
from tests.support.engine import restartable_engine
from tests.support.league import TINY_ROOMS, ServerProcess, eventually

pytestmark = pytest.mark.timeout(1500)


class Player:
    """Plays the course over and over, missing once in each room, and remembers every reply."""

    def __init__(self, server):
        self.client = Client(server.url, server.entrant().token, patience_s=300)
        self.replies = {}

    def play(self, stop):
        while not stop.is_set():
            # Opening is not repeatable, so a run whose opening was cut off is lost to its player.
            with suppress(UnavailableError, ConflictError):
                self._play_run(self.client.open_run("main", season="tiny"))
            time.sleep(0.1)

    def _play_run(self, run):
        replies = self.replies[run.id] = []

        def call(reply):
            replies.append(reply)
            if reply.status == "void":
                raise ConflictError
            return reply

        while run.live:
            room, source = run.room, TINY_ROOMS[run.room.name]
            for count in range(1, 6):
                assert call(run.bash("echo >>/tmp/n; wc -l </tmp/n")).output == f"{count}\n"
            assert call(run.submit(**source.manifest.goal.example)).verdict == "failed"
            for step in range(room.minimal):
                worked = call(run.bash(solver_command(source, room.brief, step)))
                call(run.submit(**solver_args(worked.exit_code, worked.output)))


@contextmanager
def under_load(server, count=3, *, may_void=False, database_url=None):
    server.freeze()
    players, stop = [Player(server) for _ in range(count)], threading.Event()
    with ThreadPoolExecutor(len(players)) as threads:
        playing = [threads.submit(player.play, stop) for player in players]
        try:
            eventually(lambda: all(any(player.replies.values()) for player in players))
            yield
            before = sum(len(player.replies) for player in players)
            eventually(lambda: sum(len(player.replies) for player in players) > before, 300)
        finally:
            stop.set()
        for each in playing:
            each.result()

    statuses = [status for player in players for status in check_runs(server, player)]
    assert "cleared" in statuses
    assert set(statuses) <= {"cleared", "gave_up", *(["void"] if may_void else [])}
    assert may_void == ("void" in statuses)
    server.process.terminate()
    server.process.wait()
    label = f"bashpar.installation={Database(server.home, database_url).installation.id}"
    assert docker.from_env().containers.list(all=True, filters={"label": label}) == []


def check_runs(server, player):
    key = server.admin.get("/v1/key", dict)["public_key"]
    listed = server.admin.get(f"/v1/runs?entrant={player.client.get('/v1/me', dict)['name']}", list)
    assert {each["id"] for each in listed} >= player.replies.keys()
    for run in (player.client.run(each["id"]) for each in listed):
        if run.id not in player.replies and run.live:
            run.give_up("its opening was cut off")
        assert (
            eventually(lambda r=run: r.view().publication.replace("pending", ""), 300)
            == "published"
        )
        entries, replies = list(verify_chain(run.ledger())), player.replies.get(run.id, [])
        assert [entries[reply.seq].hash for reply in replies] == [reply.head for reply in replies]
        if run.status == "cleared":
            assert [len(room.outcomes) for room in run.view().card.rooms] == [2, 3, 2]
        bundle = server.home.with_name("bundle.zip")
        server.admin.download(f"/v1/runs/{run.id}/bundle", bundle)
        assert show_audit(bundle, key=key) == 0
        yield run.status


@pytest.mark.parametrize(
    ("kills", "players"), [(2, 1), pytest.param(50, 3, marks=pytest.mark.slow)]
)
def test_killing_the_manager_at_random_moments(tmp_path, kills, players):
    dice = random.Random(1)
    with ServerProcess(tmp_path / "home") as server, under_load(server, players):
        for _ in range(kills):
            time.sleep(dice.uniform(0, 2.5))
            server.kill()
            server.start()
        # The engine may still be creating a container for the last manager that was killed.
        time.sleep(2)
        server.process.terminate()
        server.process.wait()
        server.start()


@pytest.mark.slow
def test_restarting_the_database(tmp_path, postgres_server, postgres_url):
    with (
        ServerProcess(tmp_path / "home", database_url=postgres_url) as server,
        under_load(server, database_url=postgres_url),
    ):
        for _ in range(3):
            time.sleep(2)
            postgres_server.restart()


@pytest.mark.slow
def test_restarting_the_engine(tmp_path, monkeypatch):
    with restartable_engine() as engine:
        monkeypatch.setenv("DOCKER_HOST", engine.url)
        with ServerProcess(tmp_path / "home") as server, under_load(server, may_void=True):
            time.sleep(2)
            engine.restart()
            # Containers that died with the engine wait for the reaper's next round.
            time.sleep(35)


@pytest.mark.slow
def test_a_full_disk(tmp_path):
    home = tmp_path / "home"
    home.mkdir()
    root = [] if os.geteuid() == 0 else ["sudo"]
    options = f"size=64m,mode=700,uid={os.geteuid()}"
    subprocess.run([*root, "mount", "-t", "tmpfs", "-o", options, "tmpfs", home], check=True)
    try:
        with ServerProcess(home) as server, under_load(server):
            for _ in range(2):
                with pytest.raises(OSError, match="No space"):
                    (home / "filler").write_bytes(bytes(64 << 20))
                time.sleep(8)
                (home / "filler").unlink()
                time.sleep(3)
            assert "No space" in server.log.read_text() or "is full" in server.log.read_text()
    finally:
        subprocess.run([*root, "umount", "--lazy", home], check=True)
