"""A whole Inspect eval with the tiny riddle's work: a sandbox for each sample, and one command.

It runs on the peers' interpreter:  python -m benchmarks.race.inspect_eval IMAGE SAMPLES AT_ONCE
"""

import secrets
import sys
import tempfile
from pathlib import Path

from inspect_ai import Task, eval
from inspect_ai.dataset import Sample
from inspect_ai.scorer import includes
from inspect_ai.solver import solver
from inspect_ai.util import sandbox

from benchmarks.race.peers import inspect_compose


@solver
def read_the_clue():
    async def solve(state, generate):
        state.output.completion = (await sandbox().exec(["bash", "-c", "rev clue.txt"])).stdout
        return state

    return solve


def main(image, count, at_once):
    words = [secrets.token_hex(10) for _ in range(count)]
    samples = [
        Sample("Solve.", target=word, files={"clue.txt": f"{word[::-1]}\n"}) for word in words
    ]
    with tempfile.TemporaryDirectory() as folder:
        compose = inspect_compose(image, Path(folder))
        (log,) = eval(
            Task(samples, solver=read_the_clue(), scorer=includes(), sandbox=("docker", compose)),
            model="none",
            max_samples=at_once,
            max_sandboxes=at_once,
            log_dir=folder,
            display="none",
        )
    assert log.results, log.error
    assert log.results.scores[0].metrics["accuracy"].value == 1
    assert log.results.completed_samples == count


if __name__ == "__main__":
    main(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]))
