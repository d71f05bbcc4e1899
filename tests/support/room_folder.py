"""A room laid out in a plain folder, so that its referee can be tested without a container."""

import contextlib
import importlib
import subprocess
import sys
import tomllib
from pathlib import Path

from bashpar.kit import Dice, Earlier, Node, Result, Snapshot, Submission, UnreadableError, failed
from bashpar.kit.instance import file_bytes

ROOMS = Path(__file__).parents[2] / "rooms"


def dials_at(room, level):
    dials = tomllib.loads((ROOMS / room / "room.toml").read_text())["dials"]
    return {name: dial[level] for name, dial in dials.items()}


class RoomFolder:
    """It has no evidence gate, probes or processes: only files and the room's program."""

    def __init__(self, room, folder, seed=1, level="default", **dials):
        generator = importlib.import_module(f"rooms.{room}.generator")
        self.instance = generator.generate(Dice(room, seed), dials_at(room, level) | dials)
        self.referee = importlib.import_module(f"referees.{room}")
        self.solver = importlib.import_module(f"rooms.{room}.solver")
        self.folder = folder
        self.earlier = []
        for path, file in self.instance.files.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(file_bytes(file))

    def work(self, solver=None, step=0):
        """Run a solver (the reference one by default) and return its arguments."""
        with contextlib.chdir(self.folder):
            return (solver or self.solver.solve)(self.instance.brief, step)

    def play(self, solver=None):
        """Return the outcome of each step."""
        steps = range(self.instance.minimal)
        return [self.attempt(**self.work(solver, step)).outcome for step in steps]

    def attempt(self, **args):
        nodes = {
            str(path.relative_to(self.folder)): Node("file", 0o644, path.read_bytes())
            for path in self.folder.rglob("*")
            if path.is_file()
        }
        submission = Submission(args, Snapshot(nodes, [], {}, []), self.earlier, self._results())
        try:
            verdict = self.referee.judge(self.instance, submission)
        except UnreadableError as error:
            verdict = failed(str(error))
        self.earlier.append(Earlier(args, verdict.outcome))
        return verdict

    def _results(self):
        if not self.instance.program:
            return []
        command = [sys.executable, "-IS", *self.instance.program.command[1:]]
        results = []
        for case in self.referee.suite(self.instance, Dice("attempt", len(self.earlier))):
            done = subprocess.run(
                command, cwd=self.folder, input=case.stdin, capture_output=True, text=True
            )
            results.append(Result(case, done.returncode, done.stdout, done.stderr))
        return results
