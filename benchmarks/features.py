"""Times what reads a whole run, at a usual size and at ten times that.

Run it from the repository's root: python -m benchmarks.features
"""

import os
import tempfile
from functools import partial
from pathlib import Path

from benchmarks.race.alone import seconds_of
from tests.support.backends import QUICKEST
from tests.support.league import ServerProcess, bashpar, eventually, solve_course

CALLS = (500, 5000)


def timings(folder, calls):
    folder.mkdir()
    with ServerProcess(folder / "home", sandbox=QUICKEST) as server:
        server.freeze()
        run = server.entrant().open_run("main", "ranked")
        for number in range(calls):
            run.write_file("notes.txt", f"call {number}\n" * 50)
        solve_course(run)
        command = partial(bashpar, home=server.home, sandbox=QUICKEST)

        def fetch(path, name):
            server.admin.download(f"/v1/{path}", folder / name)

        features = {
            "publication": lambda: eventually(lambda: run.view().publication == "published"),
            "HTTP: ledger": lambda: fetch(f"runs/{run.id}/ledger", "ledger.jsonl"),
            "HTTP: bundle": lambda: fetch(f"runs/{run.id}/bundle", "bundle.zip"),
            "HTTP: trajectory": lambda: fetch(f"runs/{run.id}/trajectory", "atif.json"),
            "HTTP: season export": lambda: fetch("seasons/tiny/export?images=false", "export.zip"),
            "runs show": lambda: command("runs", "show", run.id),
            "score": lambda: command("score", folder / "ledger.jsonl"),
            "audit": lambda: command("audit", folder / "bundle.zip"),
            "rerun --replay": lambda: command("rerun", folder / "bundle.zip", "--replay"),
            "backup": lambda: command("backup", folder / "backup.zip", "--no-images"),
            "restore": lambda: bashpar("restore", folder / "backup.zip", home=folder / "new"),
        }
        return {name: seconds_of(feature) for name, feature in features.items()}


def main():
    with tempfile.TemporaryDirectory() as folder:
        os.environ["BASHPAR_HOME"] = f"{folder}/client"
        usual, large = (timings(Path(folder) / str(calls), calls) for calls in CALLS)
    print(f"{'ms, for a run of':22}{CALLS[0]:>8}{CALLS[1]:>8} calls")
    for name in usual:
        print(f"{name:22}{usual[name] * 1000:8.0f}{large[name] * 1000:8.0f}")


if __name__ == "__main__":
    main()
