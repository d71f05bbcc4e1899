"""Times a quick Harbor task beside Harbor, and measures a snapshot of 1 GB.

make bench BENCH_ARGS=task           # the task
python -m benchmarks.harbor_tasks    # the snapshot
"""

import asyncio
import json
import resource
import tempfile
import time
from pathlib import Path
from statistics import median

from bashpar.formats.harbor.engine import Engine
from bashpar.packages import Packages
from bashpar.sandbox.pool import Sandboxes
from bashpar.store.blobs import open_blobs
from benchmarks.harbor_pack import Harbor, solution, write_pack
from tests.support.backends import new_backend, run
from tests.support.harbor import new_task, unproven
from tests.support.league import ServerProcess, eventually

TURNS = 3
KINDS = {"uvx": "its tests install pytest", "bare": "nothing to install"}
FILL = (
    "head -c 800M /dev/urandom >large; "
    "head -c 200M /dev/urandom | split --bytes 10k --suffix-length 4"
)


def our_turn(client, course):
    began = time.perf_counter()
    played = client.open_run(course, season="tasks")
    played.bash(solution("total"))
    assert played.submit().output == "Passed."
    seconds = time.perf_counter() - began
    # Its audit is no part of the next turn's time.
    eventually(lambda: played.view().publication == "published")
    return seconds


def beside_harbor():
    """Yield the work, the median seconds from opening to verdict, whom to compare with, and the
    goal. Harbor's imports and its clearing up aren't counted, nor either side's first turn.
    """
    with tempfile.TemporaryDirectory() as name, ServerProcess(Path(name, "home"), spares=2) as ours:
        pack = write_pack(Path(name, "pack"), [("total", style) for style in KINDS])
        courses = {style: {"packs": [str(pack)], "rooms": [f"total-{style}"]} for style in KINDS}
        ours.freeze("tasks", courses=courses)
        client, harbor = ours.entrant(), Harbor(Path(name, "harbor"))
        for style, kind in KINDS.items():
            turns = [our_turn(client, style) for _ in range(1 + TURNS)]
            trials = harbor.run(pack / f"total-{style}", repeats=1 + TURNS).trials
            turns += [our_turn(client, style) for _ in range(TURNS)]
            seconds = {"ours": median(turns[1:]), "harbor": median(trials[1:])}
            yield f"a Harbor task to its verdict, {kind}", seconds, "harbor", 0.5


async def large_snapshot(engine, store):
    def stored_bytes():
        return sum(path.stat().st_size for path in store.iterdir() if path.is_file())

    pin, figures, snapshot = await unproven(engine, new_task()), {}, None
    with await engine.open(pin) as room:
        peak_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        for name, command in ("first", FILL), ("second", "echo more >>xaaaa"):
            await run(room, command, timeout_s=600)
            before, started = stored_bytes(), time.perf_counter()
            snapshot = await engine.snapshot(pin, room, snapshot)
            figures[f"{name}_s"] = time.perf_counter() - started
            figures[f"{name}_stored_mb"] = (stored_bytes() - before) / 2**20
    grown_kb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - peak_kb
    return figures | {"manager_grew_mb": grown_kb / 1024}


async def main():
    with tempfile.TemporaryDirectory() as home:
        blobs = open_blobs(Path(home), None)
        engine = Engine(Sandboxes(new_backend("docker"), spares=1), blobs, Packages(blobs))
        try:
            print(json.dumps(await large_snapshot(engine, Path(home, "blobs"))))
        finally:
            await engine.sandboxes.close()


if __name__ == "__main__":
    asyncio.run(main())
