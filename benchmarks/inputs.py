"""Times what takes an upload, a room or a season, at a usual size and at ten times that.

Run it from the repository's root: python -m benchmarks.inputs
"""

import os
import random
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.race.alone import seconds_of
from tests.support import hosted
from tests.support.backends import QUICKEST
from tests.support.league import TINY, ServerProcess, bashpar, solve_room, tiny_course
from tests.support.worlds import freeze_tasks


def timings(server, scale):
    """Each name gives the usual size."""
    entrant, dice = server.entrant(), random.Random(scale)
    files = {f"lib/{number}.txt": dice.randbytes(5000).hex() for number in range(100 * scale)}
    courses = {f"c{number}": tiny_course("riddle", "tally") for number in range(3 * scale)}
    cluttered = entrant.open_run("one", season="tiny")
    cluttered.bash(f"head -c {scale}M /dev/urandom | split -b 10K -a 3 - clutter-")
    world = entrant.open_run("roam", season=freeze_tasks(server, roam={"goal": "level:20"}))
    check = "room", "check", "riddle", "--pack", TINY, "--seeds", 10 * scale
    features = {
        "season freeze, unproved: 3 courses": partial(server.freeze, f"x{scale}", courses=courses),
        "room check: 10 seeds": partial(bashpar, *check, home=server.home, sandbox=QUICKEST),
        "clearing a room: 100 files, 1 MB": partial(solve_room, cluttered),
        "agent submit: 100 files, 1 MB": partial(hosted.submit, entrant, "true", files),
        "a hosted run of that agent": partial(hosted.play, entrant),
        "the built-in world: 100 calls": lambda: [world.call("look") for _ in range(100 * scale)],
    }
    seconds = {name: seconds_of(feature) for name, feature in features.items()}
    world.give_up("timed")
    return seconds


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BASHPAR_HOME"] = f"{folder}/client"
        with ServerProcess(Path(folder) / "home", sandbox=QUICKEST) as server:
            server.freeze()
            timings(server, 2)  # The first use of a feature loads its code.
            usual, large = timings(server, 1), timings(server, 10)
    print(f"{'ms':40}{'usual':>8}{'× 10':>8}")
    for name in usual:
        print(f"{name:40}{usual[name] * 1000:8.0f}{large[name] * 1000:8.0f}")


if __name__ == "__main__":
    main()
