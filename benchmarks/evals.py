"""Times `bashpar eval` on a trivial room: beside Inspect, and at ten times the size.

    make bench BENCH_ARGS=evals
    python -m benchmarks.evals --runs 50 --large 0    # Inspect needs BASHPAR_PEERS_PYTHON

Each time is of one whole command, from its start to its report. Ours includes every run's audit.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from bashpar.cli.output import print_table
from bashpar.tables import Table
from tests.support.league import TINY, bashpar


def timed(command, **options):
    """Return a command's output, its seconds, and the most MB that it held."""
    began = time.perf_counter()
    with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, **options) as process:
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, output
    return output, time.perf_counter() - began, usage.ru_maxrss / 1024


def ours(home, runs, at_once):
    chosen = "--pack", TINY, "--room", "riddle", "--seeds", f"1-{runs}", "-j", at_once
    command = sys.executable, "-m", "bashpar", "eval", "solver", *chosen, "--json"
    settings = {"BASHPAR_HOME": str(home), "BASHPAR_SANDBOX": "docker"}
    output, seconds, peak_mb = timed(command, env=os.environ | settings)
    report = json.loads(output)
    assert [cell["status"] for cell in report["cells"]] == ["cleared"] * runs
    return report, seconds, peak_mb


def measure(runs=500, large=5000, at_once=8):
    """Yield rows as `benchmarks.run` prints them."""
    with tempfile.TemporaryDirectory() as folder:
        # The first eval builds the image, which Inspect is given too.
        first = Path(folder, "first")
        season = ours(first, 1, 1)[0]["progress"]["season"]
        shown = json.loads(bashpar("season", "show", season, "--json", home=first).stdout)
        _, seconds, peak_mb = ours(Path(folder, "small"), runs, at_once)
        work = f"an eval of {runs:,} runs, {at_once} at once"
        if python := os.environ.get("BASHPAR_PEERS_PYTHON"):
            sizes = shown["manifest"]["image"], runs, at_once
            _, peer, _ = timed([python, "-m", "benchmarks.race.inspect_eval", *sizes])
            yield _row(work, seconds * 1000, "inspect", peer * 1000, 0.25)
        else:
            yield work, seconds * 1000, "", "", None, None
        if large:
            _, longer, higher_mb = ours(Path(folder, "large"), large, at_once)
            base, goal = f"{runs:,} runs", 1.1 * large / runs
            yield _row(f"an eval of {large:,} runs", longer * 1000, base, seconds * 1000, goal)
            yield _row("the same: MB of the manager at most", higher_mb, base, peak_mb, 1.1)


def _row(work, figure, base, other, goal):
    ratio = figure / other
    return work, figure, f"{base} {other:,.0f}", f"{ratio:.3g} × {base}", goal, ratio <= goal


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--large", type=int, default=5000, help="0 leaves it out")
    parser.add_argument("-j", "--at-once", type=int, default=8)
    rows = list(measure(**vars(parser.parse_args())))
    print_table(Table(("work", "ours, ms", "others, ms", "ratio", "goal", "met"), rows))


if __name__ == "__main__":
    main()
