"""Times `bashpar audit` of a season's export on one core and on two.

Run it from the repository's root: python -m benchmarks.export_audit [RUNS]

It uses bubblewrap, whose sandboxes inherit the audit's cores. An engine's containers would not.
"""

import os
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.race.alone import seconds_of
from tests.support.hostile import audited
from tests.support.league import ServerProcess, bashpar, solve_course


def export_of(folder, runs):
    with ServerProcess(folder / "home", sandbox="bubblewrap") as server:
        server.freeze()

        def play(_):
            audited(server, solve_course(server.entrant().open_run("main", "ranked")).id)

        with ThreadPoolExecutor(4) as threads:
            list(threads.map(play, range(runs)))
        server.admin.download("/v1/seasons/tiny/export?images=false", folder / "export.zip")
    return folder / "export.zip"


def audit_seconds(export, count):
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:count])
    try:
        home = export.with_name("auditor")
        return seconds_of(lambda: bashpar("audit", export, home=home, sandbox="bubblewrap"))
    finally:
        os.sched_setaffinity(0, cores)


def measure(runs=200):
    """Return the seconds on one core and on two."""
    with tempfile.TemporaryDirectory() as folder:
        export = export_of(Path(folder), runs)
        return audit_seconds(export, 1), audit_seconds(export, 2)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["BASHPAR_HOME"]:
        one, two = measure(*map(int, sys.argv[1:]))
    print(f"one core {one:.1f} s, two cores {two:.1f} s: {one / two:.2f} times as fast (goal: 1.7)")
