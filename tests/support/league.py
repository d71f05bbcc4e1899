"""Real servers for tests, in a thread or in a process, and the tiny pack's season."""

import asyncio
import json
import os
import re
import secrets
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import tomlkit

from bashpar.cli.season import freeze_file
from bashpar.client import Client
from bashpar.formats.courses import scripted
from bashpar.formats.courses.pack import load_room, room_names
from bashpar.home import running_managers
from bashpar.rules.ledger import verify_chain
from bashpar.server import embedded_server
from bashpar.settings import Settings
from tests.support.services import free_port

TINY = Path(__file__).parent.parent / "packs/tiny"
TINY_ROOMS = {name: load_room(TINY, name) for name in room_names(TINY)}


def tiny_course(*rooms, **more):
    return {"rooms": list(rooms), "packs": [str(TINY)], **more}


TINY_COURSES = {
    "main": tiny_course("riddle", "tally", "doubler"),
    "one": tiny_course("riddle"),
    "two": tiny_course("riddle", "tally"),
    "tool": tiny_course("doubler"),
    "sealed": tiny_course("riddle", holdout=True),
}


def solve_room(run):
    return scripted.solve_room(run, TINY_ROOMS[run.room.name])


def solve_course(run):
    scripted.solve_course(run, TINY_ROOMS.values())
    return run


def eventually(condition, timeout_s=60):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.02)
    return value


def bashpar(*args, home, check=True, stdin=None, **environment):
    """Run the real command. Keyword arguments such as url= become BASHPAR_ variables."""
    done = subprocess.run(
        [sys.executable, "-m", "bashpar", *map(str, args)],
        env=_environment(home, environment),
        input=stdin or "",
        capture_output=True,
        text=True,
    )
    assert not check or done.returncode == 0, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def _environment(home, settings):
    named = {f"BASHPAR_{name.upper()}": str(value) for name, value in settings.items()}
    return {**os.environ, "BASHPAR_HOME": str(home), **named}


class League:
    """A server, and its operator's client as `admin`."""

    def __init__(self, home, url, operator_token):
        self.home, self.url = home, url
        self._clients = ExitStack()
        self.admin = self.client(operator_token)

    @classmethod
    @contextmanager
    def embedded(cls, home, **settings):
        """Start one in a thread of this process; `service` and `wait_for` reach inside it."""
        settings = Settings(**{"home": home, "sandbox": "docker", "spares": 1, **settings})
        with embedded_server(settings, duties=True) as embedded:
            league = cls(home, embedded.url, embedded.operator_token)
            league.service, league.server = embedded.service, embedded.server
            with league._clients:
                yield league
                league.wait_for(league.service.runs.stop(hand_over=False))

    def wait_for(self, coroutine):
        """Run a coroutine on the embedded server's loop."""
        return asyncio.run_coroutine_threadsafe(coroutine, self.server.loop).result()

    def client(self, token=None):
        return self._clients.enter_context(Client(self.url, token, patience_s=60))

    def entrant(self, name=None, role="entrant", tier="member"):
        """Invite someone new, and return their client, with their `name` on it."""
        name = name or f"{role}-{secrets.token_hex(4)}"
        invite = self.admin.post("/v1/invites", {"name": name, "role": role, "tier": tier}, dict)
        joined = self.client().post("/v1/join", {"code": invite["code"]}, dict)
        client = self.client(joined["token"])
        client.name = name
        return client

    def freeze(self, name="tiny", **table):
        """Freeze a season, without proving its rooms. The newest is the default for new runs."""
        path = self.home / f"{name}.toml"
        season = {"name": name, "isolation": "namespace", "courses": TINY_COURSES, **table}
        # A round of five seeds is ten runs for each entrant, so only the tests of rounds play them.
        season["rules"] = {"round_seeds": 0, **season.get("rules", {})}
        path.write_text(tomlkit.dumps(season))
        return freeze_file(self.admin, str(path), seeds=0, quiet=True)

    def ledger(self, run):
        return list(verify_chain(self.admin.lines("GET", f"/v1/runs/{run.id}/ledger")))


class ServerProcess(League):
    """`bashpar serve`, which can be killed and started again on the same port."""

    def __init__(self, home, **settings):
        self.home, self._port = home, free_port()
        self.url = f"http://127.0.0.1:{self._port}"
        self._settings = {"sandbox": "docker", "spares": 1, **settings}
        self._clients = ExitStack()
        self.log = home.with_name(f"{home.name}-{self._port}.log")

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self._clients.close()
        self.process.terminate()
        self.process.wait()

    def start(self):
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "bashpar", "serve", "--port", str(self._port)],
                env=_environment(self.home, self._settings),
                stdout=log,
                stderr=log,
            )
        self.admin = self.client(eventually(self._operator_token))
        self.admin.get("/healthz", dict)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def peak_mb(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) >> 10

    def _operator_token(self):
        assert self.process.poll() is None, self.log.read_text()
        cards = (json.loads(path.read_bytes()) for path in running_managers(self.home))
        return next((card["token"] for card in cards if card.get("url") == self.url), None)
