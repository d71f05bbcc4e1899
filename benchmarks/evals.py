"""Times `bashpar eval` on a trivial room: beside Inspect, and at ten times the size.

    make bench BENCH_ARGS=evals
    python -m benchmarks.evals --runs 50 --large 0      # Inspect needs BASHPAR_PEERS_PYTHON
    python -m benchmarks.evals --only ours --runs 5000 --large 0 --sandbox bubblewrap
    python -m benchmarks.evals --only inspect

Each time is of one whole command, from its start to its report, with the image built. Ours starts
on an empty data folder, and includes every run's audit.
"""

import argparse
import compileall
import contextlib
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import docker

from bashpar.cli.output import print_table
from bashpar.content import PACKAGE
from bashpar.sandbox import images
from bashpar.tables import Table
from tests.support.league import TINY

_SAMPLE_S = 0.1


@dataclass(frozen=True)
class Timing:
    output: bytes
    ms: float
    resident_mb: list[float]
    """At even steps through the command."""
    peak_mb: float


def timed(command, **options):
    began, resident, peak = time.perf_counter(), [], 0
    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(list(map(str, command)), stdout=output, **options) as process,
    ):
        while process.returncode is None:
            # What `wait4` reports would include this process's memory, from before the exec.
            status = Path(f"/proc/{process.pid}/status").read_text()
            if sizes := re.findall(r"Vm(?:HWM|RSS):\s+(\d+)", status):
                peak, now = (int(size) / 1000 for size in sizes)
                resident.append(now)
            with contextlib.suppress(subprocess.TimeoutExpired):
                process.wait(_SAMPLE_S)
        output.seek(0)
        timing = Timing(output.read(), (time.perf_counter() - began) * 1000, resident, peak)
    assert process.returncode == 0, timing.output
    return timing


def time_ours(runs, at_once, sandbox):
    chosen = "--pack", TINY, "--room", "riddle", "--seeds", f"1-{runs}", "-j", at_once
    command = sys.executable, "-m", "bashpar", "eval", "solver", *chosen, "--json"
    with tempfile.TemporaryDirectory() as home:
        timing = timed(command, env=os.environ | {"BASHPAR_HOME": home, "BASHPAR_SANDBOX": sandbox})
    report = json.loads(timing.output)
    assert [cell["status"] for cell in report["cells"]] == ["cleared"] * runs
    assert not report["void"]
    steps = len(timing.resident_mb)
    tenths = " ".join(f"{timing.resident_mb[steps * n // 10]:.0f}" for n in range(1, 10))
    memory = f"MB at each tenth: {tenths}; at most {timing.peak_mb:.0f}"
    print(f"ours, {runs:,} runs: {timing.ms / 1000:.1f} s; {memory}", file=sys.stderr)
    return timing


def time_inspect(samples, at_once):
    image = images.build(docker.from_env(), os.environ.get("BASHPAR_BASE_IMAGE"))
    module = os.environ["BASHPAR_PEERS_PYTHON"], "-m", "benchmarks.race.inspect_eval"
    timing = timed([*module, image, samples, at_once])
    print(f"inspect, {samples:,} samples: {timing.ms / 1000:.1f} s", file=sys.stderr)
    return timing


def measure(runs=500, large=5000, at_once=8, sandbox="docker", only=None):
    """Yield rows as `benchmarks.run` prints them."""
    if only == "inspect":
        time_inspect(runs, at_once)
        return
    # As the peers are, and as any install is after its first command.
    compileall.compile_dir(PACKAGE, quiet=1)
    time_ours(1, 1, sandbox)
    usual = time_ours(runs, at_once, sandbox)
    work = f"an eval of {runs:,} runs, {at_once} at once"
    if not only and os.environ.get("BASHPAR_PEERS_PYTHON"):
        yield _row(work, usual.ms, "inspect", time_inspect(runs, at_once).ms, 0.25)
    else:
        yield work, usual.ms, "", "", None, None
    if large:
        longer, base = time_ours(large, at_once, sandbox), f"{runs:,} runs"
        yield _row(f"an eval of {large:,} runs", longer.ms, base, usual.ms, 1.1 * large / runs)
        yield _row("the same: MB of the manager at most", longer.peak_mb, base, usual.peak_mb, 1.1)


def _row(work, figure, base, other, goal):
    ratio = figure / other
    return work, figure, f"{base} {other:,.0f}", f"{ratio:.3g} × {base}", goal, ratio <= goal


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--runs", type=int, default=500)
    parser.add_argument("--large", type=int, default=5000, help="0 leaves it out")
    parser.add_argument("-j", "--at-once", type=int, default=8)
    parser.add_argument("--sandbox", choices=("docker", "bubblewrap"), default="docker")
    parser.add_argument("--only", choices=("ours", "inspect"))
    if rows := list(measure(**vars(parser.parse_args()))):
        print_table(Table(("work", "ours, ms", "others, ms", "ratio", "goal", "met"), rows))


if __name__ == "__main__":
    main()
