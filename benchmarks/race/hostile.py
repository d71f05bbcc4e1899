"""An honest entrant's verdicts on season 1's course, alone and beside the tests' hostile one."""

import multiprocessing
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

from bashpar.cli.season import freeze_file
from bashpar.client import Client
from bashpar.formats.courses.scripted import solve_course
from benchmarks.race.alone import SOURCES
from benchmarks.race.workloads import check
from tests.support.hostile import COURSES, Hostile, audited
from tests.support.league import ServerProcess

_COURSES_ALONE = 6


def verdicts_alone_and_beside_a_hostile_entrant():
    """Return the two medians, and the manager's peak of memory in MB."""
    with (
        tempfile.TemporaryDirectory() as folder,
        ServerProcess(Path(folder) / "home", spares=2) as league,
        # In this process, the honest client would wait for the lock that Eve's threads hold.
        ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as apart,
    ):
        freeze_file(league.admin, "season-1", seeds=0, quiet=True)
        league.freeze(courses=COURSES)

        def play():
            run_id, seconds = apart.submit(_play, league.url, league.entrant().token).result()
            run = audited(league, run_id)
            check((run.publication, run.to_par) == ("published", -27))
            return seconds

        play()
        alone = [each for _ in range(_COURSES_ALONE) for each in play()]
        hostile, beside = Hostile(league, seed=1), []
        with hostile.at_work():
            while hostile.attacking:
                beside += play()
        return median(alone), median(beside), league.peak_mb()


def _play(url, token):
    seconds = []
    with Client(url, token, patience_s=60) as client:
        run = client.open_run("main", "ranked", season="season-1")
        submit = run.submit

        def timed(**args):
            began = time.perf_counter()
            reply = submit(**args)
            seconds.append(time.perf_counter() - began)
            return reply

        run.submit = timed
        solve_course(run, SOURCES.values())
    return run.id, seconds
