"""Races bashpar against its peers on one Docker engine, taking turns, and prints each goal.

    make bench [BENCH_ARGS="calls start"] [BENCH_PYTHON=3.13]

Our server is `bashpar serve` with every default, so its ledger is durable throughout.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path
from statistics import median, quantiles

from bashpar.cli.output import print_table
from bashpar.cli.season import freeze_file
from bashpar.tables import Table
from benchmarks import export_audit, mcp_gateway
from benchmarks.evals import measure as measure_evals
from benchmarks.harbor_evals import measure as measure_task_evals
from benchmarks.harbor_tasks import beside_harbor
from benchmarks.race import alone
from benchmarks.race.hostile import verdicts_alone_and_beside_a_hostile_entrant
from benchmarks.race.peers import PEERS
from tests.support.league import League, ServerProcess

ROUNDS = 5
WITH_FLOOR = ("ours", "floor", "swe-rex")
SLOW_PEERS = ("inspect", "harbor", "docker-exec")


class Race:
    def __init__(self, stack):
        self.rows, self._stack, self._contenders = [], stack, {}
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        os.environ["BASHPAR_HOME"] = str(folder / "client")
        self.server = stack.enter_context(ServerProcess(folder / "home", spares=2))
        self.cold = stack.enter_context(ServerProcess(folder / "cold", spares=0))
        self.embedded = stack.enter_context(League.embedded(folder / "embedded", spares=0))
        for league in self.server, self.cold, self.embedded:
            freeze_file(league.admin, "season-1", seeds=0, quiet=True)
            league.freeze()
        self.client = self.server.entrant()
        self._image = self.embedded.service.seasons.get("tiny").manifest.image

    def turns(self, names, workload, rounds=ROUNDS, **options):
        """Return each contender's samples. The order turns round from one round to the next."""
        samples = {name: [] for name in names}
        for turn in range(rounds):
            for name in names[turn % len(names) :] + names[: turn % len(names)]:
                samples[name] += self._ask(name, workload, options)
        return samples

    def short_turns(self, names, rounds, workload="calls", **options):
        """Time work in one sandbox each. The machine's speed drifts within seconds."""
        for name in names:
            self._ask(name, workload, options)
        samples = self.turns(names, "more", rounds)
        for name in names:
            self._ask(name, "stop", {})
        return samples

    def medians(self, names, workload, rounds=ROUNDS, **options):
        return _medians(self.turns(names, workload, rounds, **options))

    def report(self, work, seconds, base, goal, ours="ours"):
        ratio = seconds[ours] / seconds[base]
        others = ", ".join(
            f"{name} {value * 1000:.4g}" for name, value in seconds.items() if name != ours
        )
        met = ratio <= goal
        self.rows.append((work, seconds[ours] * 1000, others, f"{ratio:.3g} × {base}", goal, met))
        print(*self.rows[-1], file=sys.stderr)

    def _ask(self, name, workload, options):
        if name not in self._contenders:
            self._contenders[name] = self._start(name)
            self._ask(name, "first_result", {})
        process = self._contenders[name]
        print(json.dumps([workload, options]), file=process.stdin, flush=True)
        return json.loads(process.stdout.readline())

    def _start(self, name):
        if name in PEERS:
            python, settings = os.environ["BASHPAR_PEERS_PYTHON"], [self._image]
            if name == "swe-rex":
                python = os.environ.get("BASHPAR_SWE_REX_PYTHON", python)
        elif name == "floor":
            python, settings = sys.executable, [self._image]
        else:
            client = (self.cold if name == "ours, no spare" else self.server).entrant()
            python, settings = sys.executable, [client.url, client.token]
        command = [python, "-m", "benchmarks.race.contender", name, *settings]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        return self._stack.enter_context(subprocess.Popen(command, text=True, **pipes))


def _medians(samples):
    return {name: median(each) for name, each in samples.items()}


def calls(race):
    for work, count, paced, goal in (
        ("back to back", 50, False, 0.5),
        ("with a pause", 10, True, 0.5),
    ):
        samples = race.short_turns(("ours", "swe-rex"), 80, count=count, paced=paced)
        samples |= race.short_turns(SLOW_PEERS, 6, count=5, paced=paced)
        race.report(f"one call, {work}", _medians(samples), "swe-rex", goal)


def loaded(race):
    with alone.other_runs(race.server.entrant()):
        samples = race.short_turns(WITH_FLOOR, 200, count=10, paced=True)
    p99 = {name: quantiles(each, n=100)[-1] for name, each in samples.items()}
    race.report("one call, 99th percentile, under load", p99, "swe-rex", 0.5)


def throughput(race):
    seconds = race.medians(("ours", "swe-rex"), "throughput", 3, boxes=32, seconds=4)
    race.report("time for each call over 32 runs", seconds, "swe-rex", 0.5)


def start(race):
    seconds = race.medians(("ours", "ours, no spare", "swe-rex"), "first_result", 9)
    slow = race.medians(SLOW_PEERS, "first_result", 3)
    cold = seconds.pop("ours, no spare")
    race.report("opening to first result", seconds | slow, "swe-rex", 0.05)
    race.report("the same with no spare", seconds | {"ours": cold}, "swe-rex", 0.6)


def course(race):
    ours, peer = [], []
    for seed in "abc":
        rooms = race.embedded.wait_for(alone.course_for_peers(race.embedded.service, seed))
        ours.append(alone.play_course(race.client, seed))
        peer += race.turns(("inspect",), "course_commands", 1, rooms=rooms)["inspect"]
    for work, samples in zip(
        ("judged", "re-graded and published"), zip(*ours, strict=True), strict=True
    ):
        seconds = {"ours": median(samples), "inspect": median(peer)}
        race.report(f"the whole course, {work}", seconds, "inspect", 0.25)


def task(race):
    for row in beside_harbor():
        race.report(*row)


def task_evals(race):
    for row in measure_task_evals():
        race.report(*row)


def large(race):
    for work, workload, size, goal in (
        ("writing and reading 5 MB, raw", "large_file", 5_000_000, 0.5),
        ("a call that prints 1 MB", "large_output", 1_000_000, 0.8),
    ):
        samples = race.short_turns(WITH_FLOOR, 30, workload, size=size, count=3)
        samples |= race.short_turns(SLOW_PEERS, 1, workload, size=size, count=3)
        race.report(work, _medians(samples), "swe-rex", goal)


def long_run(race):
    early, late = alone.early_and_late_calls(race.client)
    race.report("call 10,000", {"ours": late, "call 10": early}, "call 10", 1.2)


def rooms(race):
    laid, bare = race.embedded.wait_for(alone.laying_in(race.embedded.service, seeds=3))
    slowest = max(laid, key=laid.get)
    seconds = {"ours": laid[slowest], "a container's start": bare}
    race.report(f"generating and laying in {slowest}", seconds, "a container's start", 0.5)


def flood(race):
    growth = alone.growth_under_a_flood_mb(race.server, race.client)
    race.rows.append(("1 GB printed: MB that the manager grows", growth, "", "", 20, growth < 20))


def hostile(race):
    quiet, beside, peak_mb = verdicts_alone_and_beside_a_hostile_entrant()
    race.report("a verdict beside a hostile entrant", {"ours": beside, "alone": quiet}, "alone", 2)
    race.rows.append(("the same: MB of the manager at most", peak_mb, "", "", 500, peak_mb < 500))


def commands(race):
    login = {"BASHPAR_URL": race.client.url, "BASHPAR_TOKEN": race.client.token}
    typer, asking_help, board = alone.command_times(os.environ | login)
    for work, seconds, goal in ("bashpar --help", asking_help, 2), ("bashpar board", board, 4):
        race.report(work, {"ours": seconds, "import typer": typer}, "import typer", goal)


def gateway(race):
    ms = mcp_gateway.measure()
    seconds = {"ours": (ms["gateway", 200] - ms["direct", 200]) / 1000, "a call": ms["http"] / 1000}
    seconds["floor"] = (ms["floor", 200] - ms["direct", 200]) / 1000
    race.report("what the gateway adds to a 200 KB request", seconds, "a call", 0.5)


def export(race):
    one, two = export_audit.measure()
    seconds = {"ours": two, "one core": one}
    race.report("auditing 200 runs on two cores", seconds, "one core", round(1 / 1.7, 3))


def evals(race):
    race.rows += measure_evals()


EVENTS = (
    *(calls, throughput, start, course, task, task_evals, large),
    *(long_run, rooms, flood, commands, loaded, gateway, export, hostile),
)


ONLY_BY_NAME = (evals,)
"""These take half an hour."""


def main(chosen):
    with ExitStack() as stack:
        race = Race(stack)
        for event in *EVENTS, *ONLY_BY_NAME:
            if event.__name__ in chosen or (not chosen and event in EVENTS):
                event(race)
    print_table(Table(("work", "ours, ms", "others, ms", "ratio", "goal", "met"), race.rows))


if __name__ == "__main__":
    main(sys.argv[1:])
