"""Time a quick Harbor task from opening to verdict, and measure a snapshot of 1 GB.

Run it from the repository's root, with a Docker engine: python -m benchmarks.harbor_tasks
"""

import asyncio
import json
import resource
import tempfile
import time
from pathlib import Path
from statistics import median

from bashpar.formats.harbor.engine import Engine
from bashpar.formats.harbor.proof import prove
from bashpar.formats.harbor.task import read_task
from bashpar.packages import Packages, read_registries
from bashpar.sandbox.pool import Sandboxes
from bashpar.store.blobs import Blobs, Folder
from tests.support.backends import new_backend, run
from tests.support.harbor import EXAMPLES, new_task, unproven

REPEATS = 5
FILL = (
    "head -c 800M /dev/urandom >large; "
    "head -c 200M /dev/urandom | split --bytes 10k --suffix-length 4"
)


async def quick_task(engine, home):
    task = read_task(EXAMPLES / "busiest-hour")
    proof = await prove(engine, task, read_registries(home))
    assert proof.status == "proven", proof.detail
    rounds = []
    for _ in range(REPEATS):
        marks = [time.perf_counter()]
        with await engine.open(proof.pin) as room:
            marks.append(time.perf_counter())
            await engine.solve(task, room)
            marks.append(time.perf_counter())
            snapshot = await engine.snapshot(proof.pin, room)
            marks.append(time.perf_counter())
            assert (await engine.grade(proof.pin, snapshot)).passed
            marks.append(time.perf_counter())
        rounds.append([*map(float.__sub__, marks[1:], marks), marks[-1] - marks[0]])
    names = ("open_s", "solve_s", "snapshot_s", "grade_s", "all_s")
    return dict(zip(names, map(median, zip(*rounds, strict=True)), strict=True))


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
    with tempfile.TemporaryDirectory() as folder:
        store = Path(folder, "blobs")
        blobs = Blobs(Folder(store))
        engine = Engine(Sandboxes(new_backend("docker"), spares=1), blobs, Packages(blobs))
        try:
            # The snapshot is first, since the peak of memory can't be reset.
            print(json.dumps(await large_snapshot(engine, store)), flush=True)
            print(json.dumps(await quick_task(engine, Path(folder))))
        finally:
            await engine.sandboxes.close()
            await engine.packages.close()


if __name__ == "__main__":
    asyncio.run(main())
