"""Holds 200 runs live at once, then plays 2,000 more, watching the manager's footprint.

python -m benchmarks.soak [docker|bubblewrap] [LATER_RUNS]
"""

import os
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.race.alone import resident_mb
from benchmarks.race.workloads import check
from tests.support.league import ServerProcess, eventually

LIVE_RUNS, RUNS_IN_A_STEP = 200, 500


def clear(run):
    check(run.submit(word=run.bash("cat clue.txt").output.strip()[::-1]).status == "cleared")


def show(server, when):
    pid = server.process.pid
    descriptors, threads = (len(os.listdir(f"/proc/{pid}/{each}")) for each in ("fd", "task"))
    memory = f"{resident_mb(pid):.0f} MB (peak {resident_mb(pid, 'VmHWM'):.0f})"
    print(f"{when}: {memory}, {descriptors} descriptors, {threads} threads", flush=True)


def settle(server):
    eventually(lambda: not server.admin.get("/v1/runs?publication=pending&limit=1", list), 600)
    # Long enough for idle threads to end and for containers to be removed.
    time.sleep(12)


def main(sandbox="docker", later_runs="2000"):
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BASHPAR_HOME"] = f"{folder}/client"
        # Practice may take only three quarters of a server's live runs.
        settings = {"sandbox": sandbox, "spares": 2, "max_live_runs": 2 * LIVE_RUNS}
        with ServerProcess(Path(folder) / "home", **settings) as server:
            server.freeze()
            entrants = [server.entrant() for _ in range(10)]
            show(server, "idle")
            with ThreadPoolExecutor(LIVE_RUNS) as threads:
                runs = list(
                    threads.map(lambda n: entrants[n % 10].open_run("one"), range(LIVE_RUNS))
                )
                for _ in range(20):
                    check(all(threads.map(lambda run: run.bash("echo hi").output == "hi\n", runs)))
                show(server, f"{LIVE_RUNS} live runs")
                list(threads.map(clear, runs))
            for entrant in entrants:
                entrant.close()
            for step in range(1, int(later_runs) // RUNS_IN_A_STEP + 1):
                with ThreadPoolExecutor(3) as threads, entrants[0]:
                    list(
                        threads.map(
                            lambda _: clear(entrants[0].open_run("one")), range(RUNS_IN_A_STEP)
                        )
                    )
                settle(server)
                show(server, f"after {step * RUNS_IN_A_STEP} more")
            check('"level": "error"' not in server.log.read_text())


if __name__ == "__main__":
    main(*sys.argv[1:])
