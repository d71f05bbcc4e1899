"""The timings that need more of our server than a sandbox."""

import base64
import io
import subprocess
import sys
import tarfile
import threading
import time
from contextlib import contextmanager
from pathlib import Path
from statistics import median

from bashpar.content import shipped
from bashpar.formats.courses.layout import RoomInstance, generate, lay_in
from bashpar.formats.courses.pack import load_room, room_names
from bashpar.formats.courses.scripted import solve_course
from bashpar.formats.courses.solvers import solver_command
from bashpar.rules.seeds import practice_seed, room_seed
from benchmarks.race.workloads import ECHO, check
from tests.support import league as tiny
from tests.support.league import eventually

SOURCES = {name: load_room(shipped(), name) for name in room_names(shipped())}


def seconds_of(work, *args, **options):
    began = time.perf_counter()
    work(*args, **options)
    return time.perf_counter() - began


def play_course(client, seed):
    """Return the time to the last verdict, and to the run's publication after its re-grade."""
    began = time.perf_counter()
    run = client.open_run("main", seed=seed, season="season-1")
    solve_course(run, SOURCES.values())
    played = time.perf_counter() - began
    check(eventually(lambda: (view := run.view()).publication != "pending" and view).to_par == -27)
    return played, time.perf_counter() - began


async def course_for_peers(service, seed):
    """Return the rooms of this seed as archives, with the commands that solve them."""
    rooms = []
    for index, room in enumerate(service.seasons.get("season-1").courses["main"].rooms):
        own_seed = room_seed(practice_seed("main", seed), index)
        layout = await generate(RoomInstance(service.referees(), room, own_seed))
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w:gz") as tar:
            for path, node in layout.nodes.items():
                member = tarfile.TarInfo(path)
                member.size, member.mode = len(node.content), node.mode
                tar.addfile(member, io.BytesIO(node.content))
        steps = range(layout.minimal)
        rooms.append(
            {
                "archive": base64.b64encode(archive.getvalue()).decode(),
                "setup": layout.setup,
                "commands": [solver_command(SOURCES[room.name], layout.brief, n) for n in steps],
            }
        )
    return rooms


async def laying_in(service, seeds):
    """Return each room's time to generate and lay in, and the time to start a bare container."""
    times, starts = {}, []
    for room in service.seasons.get("season-1").courses["main"].rooms:
        async with service.referees().warm_sandboxes.lend(room.code):
            pass
        for seed in range(seeds):
            began = time.perf_counter()
            with await service.sandboxes().take(room.spec) as sandbox:
                started = time.perf_counter()
                instance = RoomInstance(service.referees(), room, f"bench {seed}")
                await lay_in(sandbox, await generate(instance))
                times.setdefault(room.name, []).append(time.perf_counter() - started)
                starts.append(started - began)
            await service.sandboxes().backend.destroy(sandbox.name)
    return {name: median(samples) for name, samples in times.items()}, median(starts)


@contextmanager
def other_runs(client):
    """Keep runs starting, being graded and being audited on our server."""
    stop = threading.Event()

    def play():
        while not stop.is_set():
            tiny.solve_course(client.open_run("main", season="tiny"))

    thread = threading.Thread(target=play)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


def early_and_late_calls(client):
    """Time calls 10 to 210 of one run in turn with calls 10,000 to 10,200 of another."""
    young, old = (client.open_run("one", season="tiny") for _ in range(2))
    for run, calls in (young, 9), (old, 9999):
        for _ in range(calls):
            run.bash(ECHO)
    pairs = [(seconds_of(young.bash, ECHO), seconds_of(old.bash, ECHO)) for _ in range(200)]
    for run in young, old:
        run.give_up("timed")
    eventually(lambda: old.view().publication == "published")
    return [median(samples) for samples in zip(*pairs, strict=True)]


def resident_mb(pid, field="VmRSS"):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def growth_under_a_flood_mb(server, client):
    run, pid = client.open_run("one", season="tiny"), server.process.pid
    Path(f"/proc/{pid}/clear_refs").write_text("5")  # Resets the peak.
    before = resident_mb(pid)
    check(run.bash("yes | head -c 1G").size == 1 << 30)
    growth = resident_mb(pid, "VmHWM") - before
    run.give_up("timed")
    return growth


def command_times(environment):
    """Return the time of importing Typer, of `--help`, and of a command that asks the server."""
    program = str(Path(sys.executable).with_name("bashpar"))
    commands = [
        [sys.executable, "-c", "import typer"],
        [program, "--help"],
        [program, "board", "--season", "tiny"],
    ]
    options = {"env": environment, "check": True, "stdout": subprocess.DEVNULL}
    rounds = [[seconds_of(subprocess.run, each, **options) for each in commands] for _ in range(15)]
    return [median(samples) for samples in zip(*rounds, strict=True)]
