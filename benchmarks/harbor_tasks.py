"""Times a quick Harbor task beside Harbor, and measures a snapshot of 1 GB.

make bench BENCH_ARGS=task           # the task
python -m benchmarks.harbor_tasks    # the snapshot
"""

import asyncio
import json
import os
import resource
import shutil
import tempfile
import time
from asyncio.subprocess import PIPE
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median

import tomlkit

from bashpar.formats.harbor.engine import Engine
from bashpar.formats.harbor.installs import split
from bashpar.formats.harbor.proof import prove
from bashpar.formats.harbor.task import read_task
from bashpar.packages import Packages, read_registries
from bashpar.sandbox import pins
from bashpar.sandbox.pool import Sandboxes
from bashpar.store.blobs import Blobs
from bashpar.store.storage import Folder
from tests.support.backends import new_backend, run
from tests.support.harbor import EXAMPLES, new_task, unproven

REPEATS = 5
FILL = (
    "head -c 800M /dev/urandom >large; "
    "head -c 200M /dev/urandom | split --bytes 10k --suffix-length 4"
)


async def our_turn(engine, task, pin):
    marks = [time.perf_counter()]
    with await engine.open(pin) as room:
        marks.append(time.perf_counter())
        await engine.solve(task, room)
        marks.append(time.perf_counter())
        snapshot = await engine.snapshot(pin, room)
        marks.append(time.perf_counter())
        assert (await engine.grade(pin, snapshot)).passed
        marks.append(time.perf_counter())
    return [*map(float.__sub__, marks[1:], marks), marks[-1] - marks[0]]


async def harbors_turn(harbor, folder):
    harbor.stdin.write(f"{folder}\n".encode())
    return json.loads(await harbor.stdout.readline())


def prepare_for_harbor(folder, image, network):
    """Spare it the build, and the ten seconds that it waits for a container with no init."""
    settings = tomlkit.parse((folder / "task.toml").read_text())
    settings["environment"]["docker_image"] = image
    (folder / "task.toml").write_text(tomlkit.dumps(settings))
    compose = {"services": {"main": {"init": True, "network_mode": network}}}
    (folder / "environment/docker-compose.yaml").write_text(json.dumps(compose))


async def quick_task(engine, harbor, home, installs):
    """Harbor runs a test script's installs each time, so the task is also timed with none."""
    folder = shutil.copytree(EXAMPLES / "busiest-hour", home / f"hour-{int(installs)}")
    if not installs:
        script, dockerfile = folder / "tests/test.sh", folder / "environment/Dockerfile"
        first, rest = split(script.read_text())
        steps = " && ".join(first.splitlines()[1:])
        dockerfile.write_text(f"{dockerfile.read_text()}RUN {steps}\n")
        script.write_text(rest)
    task = read_task(folder)
    proof = await prove(engine, task, read_registries(home))
    assert proof.status == "proven", proof.detail
    image = pins.find(engine.backend.client, proof.pin.room.image)
    prepare_for_harbor(folder, image, "host" if installs else "none")
    rounds = []
    for _ in range(1 + REPEATS):
        ours = await our_turn(engine, task, proof.pin)
        # Our clearing up is no part of Harbor's time.
        await asyncio.sleep(1)
        rounds.append([*ours, await harbors_turn(harbor, folder)])
    names = ("open", "solve", "snapshot", "grade", "ours", "harbor")
    return dict(zip(names, map(median, zip(*rounds[1:], strict=True)), strict=True))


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


@asynccontextmanager
async def new_engine():
    with tempfile.TemporaryDirectory() as folder:
        blobs = Blobs(Folder(Path(folder, "blobs")))
        engine = Engine(Sandboxes(new_backend("docker"), spares=1), blobs, Packages(blobs))
        try:
            yield engine, Path(folder)
        finally:
            await engine.sandboxes.close()
            await engine.packages.close()


async def beside_harbor():
    """Return the median seconds of each kind of task, after a round to warm up."""
    command = os.environ["BASHPAR_PEERS_PYTHON"], "-m", "benchmarks.race.harbor_trial"
    harbor = await asyncio.create_subprocess_exec(*command, stdin=PIPE, stdout=PIPE)
    try:
        async with new_engine() as (engine, home):
            return {
                "its tests install pytest": await quick_task(engine, harbor, home, installs=True),
                "nothing to install": await quick_task(engine, harbor, home, installs=False),
            }
    finally:
        harbor.stdin.close()
        await harbor.wait()


async def main():
    async with new_engine() as (engine, home):
        print(json.dumps(await large_snapshot(engine, home / "blobs")))


if __name__ == "__main__":
    asyncio.run(main())
