"""Time the site: its pages as runs, entrants, calls and evals grow, and tool calls under pages.

Run it from the repository's root: python -m benchmarks.pages [NAME]...,
where a NAME is board, entrants, film, evals or calls.
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path
from statistics import median, quantiles

from sqlalchemy import update

from bashpar.client import Client
from bashpar.store.tables.agents import ScheduleRow
from bashpar.store.tables.evals import EvalRow
from benchmarks import boards
from tests.support.finished_eval import finished_eval
from tests.support.league import League, ServerProcess, solve_course

ENTRANTS = (300, 3_000)
FILM_CALLS = (1_500, 15_000)
EVAL_RUNS, FIRST_VIEWS = (500, 5_000), 5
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


def evals(folder):
    with League.embedded(folder / "evals", sandbox="auto", spares=0) as league:
        league.freeze()
        service = league.service
        # Nothing is to be played, and the figures are worked out between timings.
        for loop in service.scheduler, service.figure_keeper:
            league.wait_for(loop.__aexit__())
        # Each view is of another eval, so each is a first view. The smallest compiles the page.
        sizes = [6, *EVAL_RUNS * FIRST_VIEWS]
        ids = [finished_eval(league, league.entrant(), runs) for runs in sizes]
        service.figure_keeper.refresh()

        def first_views(label):
            ms = [1000 * boards.time_fetch(league, f"/evals/{each}", changed=False) for each in ids]
            report(label, median(ms[1::2]), median(ms[2::2]))

        first_views("an eval's first view, 500 and 5,000 runs")
        for label, query in ("its later views", ""), ("one cell's runs", "?agent=a@1&room=riddle"):
            compare(label, [(league, f"/evals/{each}{query}") for each in ids[1:3]])
        with service.database.write() as session:
            session.exec(update(ScheduleRow).values(state="open"))
            session.exec(update(EvalRow).values(changes=2 * EvalRow.played))
        service.figure_keeper.refresh()
        with service.database.write() as session:
            session.exec(update(EvalRow).values(changes=EvalRow.changes + 1))
        first_views("a running one, after a run has ended")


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
