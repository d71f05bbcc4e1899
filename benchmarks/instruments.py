"""Times an instrument's answer beside a `bash` call, in each shipped room that has one.

Run it from the repository's root, with a Docker engine: python -m benchmarks.instruments
"""

import os
import tempfile
from pathlib import Path
from statistics import median

from bashpar.content import shipped
from bashpar.formats.courses.pack import load_room, room_names
from benchmarks.race.alone import seconds_of
from tests.support.league import ServerProcess

CALLS, BATCH = 50, 20
TARGET = 3
"""The most `bash` calls' time that an answer may take."""


def time_room(run, name, example):
    """The calls take turns, so that a busy spell slows each kind alike."""
    kinds = [("bash", {"command": "echo hello"}), (name, example)]
    turns = [[seconds_of(run.call, *kind) for kind in kinds] for _ in range(CALLS)]
    bash, single = map(median, zip(*turns, strict=True))
    return bash, single, seconds_of(run.call, name, {"batch": [example] * BATCH})


def main():
    rooms = [load_room(shipped(), name) for name in room_names(shipped())]
    rooms = [room for room in rooms if room.manifest.instruments]
    courses = {
        room.name: {"rooms": [room.name], "dials": {room.name: {"scarcity": 10}}} for room in rooms
    }
    print(f"{'ms':16}{'bash':>8}{'answer':>8}{'ratio':>8}{f'batch of {BATCH}':>14}")
    ratios = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BASHPAR_HOME"] = f"{folder}/client"
        with ServerProcess(Path(folder) / "home", spares=0) as server:
            server.freeze(courses=courses)
            # Ended only when all are timed, since a run's audit would compete with the next.
            runs = [server.entrant().open_run(room.name) for room in rooms]
            for room, run in zip(rooms, runs, strict=True):
                ((name, instrument),) = room.manifest.instruments.items()
                bash, single, batch = time_room(run, name, instrument.example)
                ratios.append(single / bash)
                times = f"{bash * 1e3:8.2f}{single * 1e3:8.2f}{ratios[-1]:8.2f}{batch * 1e3:14.2f}"
                print(f"{room.name:16}{times}")
            for run in runs:
                run.give_up("timed")
    return max(ratios) > TARGET


if __name__ == "__main__":
    raise SystemExit(main())
