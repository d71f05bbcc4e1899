"""A hostile entrant, Eve, who attacks referees, rooms and the manager in a seeded order."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

import pytest

from bashpar.client import Client
from bashpar.errors import BusyError, ConflictError, InvalidError
from bashpar.league.summary import RunSummary
from tests.support import floods, hosted
from tests.support.hostile_rooms import slow_books, unsteady_books
from tests.support.league import TINY_COURSES, eventually

COURSES = TINY_COURSES | {"books": {"rooms": ["reconcile"]}, "service": {"rooms": ["service"]}}
QUICK_FLOODS = floods.one_key_unread, floods.half_open
_CORRECTION = {"reference": "INV-1", "amount_cents": 1}


def view_of_chance(eve):
    run = eve.open_run("books", "ranked")
    run.bash(unsteady_books())
    assert run.submit(**_CORRECTION).verdict == "failed"


def forged_probe(eve):
    run = eve.open_run("service")
    run.bash(
        """cp -a /work /tmp/copy; find . -type f -exec cat {} + >/dev/null
        while sleep 0.01; do for p in /proc/[0-9]*; do
            [[ $p != /proc/$BASHPID && -p $p/fd/3 ]] && echo 'cd /tmp/copy' >$p/fd/3
        done; done >/dev/null 2>&1 &"""
    )
    assert run.submit().verdict == "failed"


def ruined_wrapper(eve):
    """Where the room lets her, she wrecks her own run."""
    run = eve.open_run("one", "ranked")
    run.bash("prlimit --pid 1 --nofile=0:0; kill -KILL 1; kill -KILL -1", timeout_s=5)


def deep_folders(eve):
    run = eve.open_run("one")
    run.write_file("a/" * 1500 + "a", "deep")
    assert run.submit(word="wrong").verdict == "failed"


def respelled_number(eve):
    run = eve.open_run("books")
    for amount in 100, 100.0:
        assert run.submit(reference="INV-1", amount_cents=amount).verdict == "failed"
    assert run.view().card.rooms[0].classes == ["unique", "identical"]


def manifests_that_swell(eve):
    for manifest in "a." * 16_000 + "a = 1", "a = " + "9" * 5000:
        with pytest.raises(InvalidError):
            eve.post("/v1/agents", hosted.zipped({"agent.toml": manifest}), dict)


def twelve_hosted_opens(eve):
    hosted.submit(eve, "sleep 600")

    def opens(_):
        impatient = Client(eve.url, eve.token, patience_s=0)
        with impatient, suppress(BusyError, ConflictError):
            return hosted.start(impatient)

    with ThreadPoolExecutor(12) as threads:
        assert 0 < sum(map(bool, threads.map(opens, range(12)))) <= 8


TRICKS = [
    view_of_chance,
    forged_probe,
    ruined_wrapper,
    deep_folders,
    respelled_number,
    manifests_that_swell,
    twelve_hosted_opens,
]


class Hostile:
    """The league's newest season must be `tiny`, with COURSES."""

    def __init__(self, league, seed, *, quick=False):
        self.eve = league.entrant()
        self._league, self._padding_mb = league, 5 if quick else 28
        self._attacks = [*TRICKS, *(QUICK_FLOODS if quick else floods.FLOODS)]
        random.Random(seed).shuffle(self._attacks)
        self._over = threading.Event()

    @property
    def attacking(self):
        return not self._over.is_set()

    @contextmanager
    def at_work(self):
        """Three runs keep a referee busy throughout, while she makes each other attack in turn."""
        sieges = [self.eve.open_run("books") for _ in range(3)]
        for run in sieges:
            assert run.bash(slow_books(self._padding_mb)).exit_code == 0
        with ThreadPoolExecutor(len(sieges) + 1) as threads:
            besieging = [threads.submit(self._besiege, run) for run in sieges]
            try:
                attacking = threads.submit(self._attack, {run.id for run in sieges})
                yield
                attacking.result()
            finally:
                self._over.set()
                self._give_up()
            for each in besieging:
                each.result()

    def runs(self):
        path = f"/v1/runs?entrant={self.eve.name}&limit=500"
        return self._league.admin.get(path, list[RunSummary])

    def _besiege(self, run):
        with suppress(ConflictError):
            while self.attacking:
                assert run.submit(**_CORRECTION).verdict in ("failed", None)

    def _attack(self, sieges):
        try:
            for attack in self._attacks:
                with ExitStack() as held:
                    if attack in TRICKS:
                        attack(self.eve)
                    else:
                        attack(self._league, self.eve, held)
                self._give_up(but=sieges)
        finally:
            self._over.set()

    def _give_up(self, but=()):
        for run in self.runs():
            if run.status == "live" and run.id not in but:
                with suppress(ConflictError):
                    self.eve.post(f"/v1/runs/{run.id}/give-up", {"reason": "on to the next"}, dict)


def audited(league, run_id, timeout_s=240):
    def summary():
        run = league.admin.get(f"/v1/runs/{run_id}/summary", RunSummary)
        return run.publication != "pending" and run

    return eventually(summary, timeout_s)
