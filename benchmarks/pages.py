"""Time the site: its pages as runs, entrants, calls and evals grow, and tool calls under pages.

Run it from the repository's root: python -m benchmarks.pages [NAME]...,
where a NAME is board, entrants, film, evals or calls.
"""

import os
import random
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles

from sqlalchemy import insert

from bashpar.client import Client
from bashpar.rules.access import Viewer
from bashpar.rules.evals import EvalRequest
from bashpar.scheduling.evals.booking import book
from bashpar.store.tables.agents import ScheduledRunRow, ScheduleRow
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.evals import EvalRow
from benchmarks import boards
from tests.support.hosted import submit
from tests.support.league import League, ServerProcess, solve_course

ENTRANTS = (300, 3_000)
FILM_CALLS = (1_500, 15_000)
EVAL_RUNS = (500, 5_000)
ROUNDS, CALLS_A_ROUND = 5, 200


def compare(label, pages):
    """Fetch two (league, path) pairs in turns, so that a busy moment slows both alike."""
    times = [
        [boards.time_fetch(league, path, changed=False) for league, path in pages]
        for _ in range(boards.REPEATS)
    ]
    report(label, *(1000 * median(column) for column in zip(*times, strict=True)))


def report(label, small, large):
    print(f"{label:44} {small:7.1f} ms {large:7.1f} ms  ratio {large / small:.2f} (goal: 2)")


def board(folder):
    with ExitStack() as stack:
        leagues = []
        for size in boards.SIZES:
            league = League.embedded(folder / str(size), sandbox="auto", spares=0)
            leagues.append(stack.enter_context(league))
            boards.fill(leagues[-1], size)
        compare("growth board, 10,000 and 100,000 runs", [(league, "/") for league in leagues])


def entrants(folder):
    with ExitStack() as stack:
        leagues = []
        for count in ENTRANTS:
            league = League.embedded(folder / f"{count}-entrants", sandbox="auto", spares=0)
            leagues.append(stack.enter_context(league))
            leagues[-1].entrant("entrant-299")
            boards.fill(leagues[-1], 4 * count, count)
        here, run = "/seasons/tiny", f"/runs/{1:016x}"
        for label, path in (
            ("board, 300 and 3,000 entrants", "/"),
            ("its sixth page", f"{here}/boards/absolute?page=6"),
            ("its search", f"{here}/boards/absolute?q=entrant-299"),
            ("an entrant's page", f"{here}/entrants/entrant-299"),
            ("the list of runs", "/runs?season=tiny"),
            ("its search", "/runs?q=rant-29"),
            ("the season's page", here),
            ("a run's page", run),
            ("the admins' page", "/admin"),
        ):
            compare(label, [(league, path) for league in leagues])


def finished_eval(league, entrant, runs):
    """Put an eval of two agents on three rooms on record, with no play."""
    service, dice = league.service, random.Random(runs)
    request = EvalRequest(["a", "b"], "main", seeds=f"1-{runs // 6}", season="tiny")
    owner, season = Viewer(entrant.name, "entrant", "member"), service.seasons.get("tiny")
    eval_id = book(service.database, league.home, season, owner, request)
    ids = [f"{eval_id}{cell:08x}" for cell in range(runs // 6 * 6)]
    same = {"season": "tiny", "format": "course", "course": "main", "mode": "practice"}
    same |= {"nonce": "", "seed": "", "manager": "", "number": 0, "serial": None, "opened_at": 0}
    ended = {"status": "cleared", "publication": "published", "cleared": [True]}
    template = RunRow(**same, **ended, entrant=entrant.name, schedule=eval_id).model_dump()
    rows = [template | {"id": each, "to_par": dice.randint(-3, 10)} for each in ids]
    claims = [
        {"run": each, "schedule": eval_id, "entry": cell, "number": cell, "closed": True}
        for cell, each in enumerate(ids)
    ]
    with service.database.write() as session:
        session.get_one(ScheduleRow, eval_id).state = "done"
        session.get_one(EvalRow, eval_id).played = len(ids)
        session.connection().execute(insert(RunRow), rows)
        session.connection().execute(insert(ScheduledRunRow), claims)
    return eval_id


def evals(folder):
    with League.embedded(folder / "evals", sandbox="auto", spares=0) as league:
        league.freeze()
        # Nothing is to be played, so the queue stops.
        league.wait_for(league.service.scheduler.__aexit__())
        paths = []
        for runs in 6, *EVAL_RUNS:
            entrant = league.entrant()
            for name in "ab":
                submit(entrant, "solve", name=name)
            paths.append(f"/evals/{finished_eval(league, entrant, runs)}")
        # The smallest one starts the renderer, and compiles the page.
        boards.time_fetch(league, paths.pop(0), changed=False)
        first = (1000 * boards.time_fetch(league, path, changed=False) for path in paths)
        report("an eval's first view, 500 and 5,000 runs", *first)
        for label, query in ("its later views", ""), ("one cell's runs", "?agent=a@1&room=riddle"):
            compare(label, [(league, path + query) for path in paths])


def play(client, calls):
    run = client.open_run("main", season="tiny")
    for number in range(calls):
        run.write_file("notes.txt", f"call {number}\n")
    return solve_course(run)


def film(folder):
    with ServerProcess(folder / "film", sandbox="auto") as server:
        server.freeze()
        runs = [play(server.entrant(), calls) for calls in FILM_CALLS]
        for label, pages in (
            ("film, 1,500 and 15,000 calls", ["/film"] * 2),
            ("film's middle", [f"/film?at={calls}" for calls in FILM_CALLS]),
            ("a search that finds nothing", ["/film?q=nothing"] * 2),
            ("a filter that finds every call", ["/film?tool=write_file"] * 2),
            ("run's page", [""] * 2),
            ("two runs side by side", [f"/compare?to={run.id}" for run in runs]),
        ):
            paths = (f"/runs/{run.id}{page}" for run, page in zip(runs, pages, strict=True))
            compare(label, [(server, path) for path in paths])


def browse(url, token, *paths):
    """Fetch pages without a break until stopped, printing a dot for each."""
    with Client(url, token) as client:
        for path in cycle(paths):
            b"".join(client.lines("GET", path))
            print(end=".", flush=True)


@contextmanager
def browsing(server, paths, rates):
    """The reader has a process of its own, or it would slow the client that is being timed."""
    command = [sys.executable, "-m", "benchmarks.pages", "browse", server.url, server.admin.token]
    with subprocess.Popen([*command, *paths], stdout=subprocess.PIPE, bufsize=0) as reader:
        reader.stdout.read(1)
        started = time.perf_counter()
        try:
            yield
        finally:
            reader.terminate()
        rates.append(len(reader.stdout.readall()) / (time.perf_counter() - started))


def time_calls(run):
    times = []
    for _ in range(CALLS_A_ROUND):
        time.sleep(0.005)
        started = time.perf_counter()
        run.bash("echo hi")
        times.append(1000 * (time.perf_counter() - started))
    return times


def calls(folder):
    with League.embedded(folder / "calls", sandbox="auto", spares=0) as league:
        boards.fill(league, boards.SIZES[0])
    with ServerProcess(folder / "calls", sandbox="auto") as server:
        run = server.entrant().open_run("main", season="tiny")
        paths = "/", f"/runs/{run.id}/film", f"/runs/{run.id}", "/seasons/tiny", "/admin"
        quiet, busy, rates = [], [], []
        for _ in range(ROUNDS):
            quiet += time_calls(run)
            with browsing(server, paths, rates):
                busy += time_calls(run)
        run.give_up("timed")
    for label, times in ("no pages", quiet), (f"{median(rates):.0f} pages a second", busy):
        slow = quantiles(times, n=100)[94]
        print(f"{'a bash call, under ' + label:44} {median(times):7.2f} ms, p95 {slow:.2f} ms")


def main(*names):
    measures = {each.__name__: each for each in (board, entrants, film, evals, calls)}
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BASHPAR_HOME"] = f"{folder}/client"
        for name in names or measures:
            measures[name](Path(folder))


if __name__ == "__main__":
    if sys.argv[1:2] == ["browse"]:
        browse(*sys.argv[2:])
    else:
        main(*sys.argv[1:])
