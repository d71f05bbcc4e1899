"""Times `bashpar eval solver` beside `harbor run`, on twelve quick tasks.

    make bench BENCH_ARGS=task_evals

Each time is of one whole command. Our first also proves the tasks, and is shown by itself.
"""

import compileall
import json
import tempfile
import time
from pathlib import Path
from statistics import mean

from benchmarks.harbor_pack import TWELVE, Harbor, Job, write_pack
from tests.support.league import bashpar


def ours(home, pack, at_once):
    """The command ends once every run is graded again and signed."""
    began = time.time()
    command = "eval", "solver", "--pack", pack, "--jobs", at_once, "--json"
    cells = json.loads(bashpar(*command, home=home, sandbox="docker").stdout)["cells"]
    whole = time.time() - began
    listed = bashpar("runs", "list", "--limit", len(cells), "--json", home=home, sandbox="docker")
    runs = json.loads(listed.stdout)
    assert len(cells) == len(TWELVE)
    assert {it["run"] for it in cells} == {it["id"] for it in runs}
    assert {(it["status"], it["publication"]) for it in runs} == {("cleared", "published")}
    spans = [it["ended_at"] - it["opened_at"] for it in runs]
    return Job(max(it["ended_at"] for it in runs) - began, whole, spans)


def measure():
    """Yield the work, each contender's seconds, the one to compare with, and the goal."""
    # As Harbor is, and as any install is after its first command.
    compileall.compile_dir(Path(__file__).parents[1] / "runner", quiet=1)
    with tempfile.TemporaryDirectory() as name:
        home, harbor = Path(name, "home"), Harbor(Path(name, "harbor"))
        pack = write_pack(Path(name, "pack"), TWELVE)
        first = ours(home, pack, 2)
        harbor.run(next(pack.iterdir()))
        for at_once in 2, 8:
            # The machine's speed drifts, so ours is the mean of a turn before and a turn after.
            turns = [ours(home, pack, at_once)]
            peers = {"harbor": harbor.run(pack, at_once=at_once)}
            turns.append(ours(home, pack, at_once))
            peers["harbor's default"] = harbor.run(pack, at_once=at_once, init=False)
            work = f"an eval of 12 Harbor tasks, {at_once} at once"
            seconds = {name: job.to_verdicts for name, job in peers.items()}
            seconds["ours"] = mean(job.to_verdicts for job in turns)
            yield f"{work}, to its last verdict", seconds, "harbor", 0.5
            seconds = {name: job.whole for name, job in peers.items()}
            seconds |= {"ours": mean(job.whole for job in turns)}
            seconds |= {"ours the first time, with proofs": first.whole} if at_once == 2 else {}
            yield f"{work}, re-graded and signed", seconds, "harbor", 0.75
