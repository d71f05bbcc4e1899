"""Compares long attempts in a process of its own.

A comparison takes quadratic time, and rapidfuzz keeps the interpreter's lock throughout, so in a
thread it would stop the server for every entrant.
"""

import os
import pickle
import subprocess
import sys
from collections.abc import Sequence

from rapidfuzz.distance import Indel

_QUICK_PAIRS_OF_CHARACTERS = 100_000_000
_FEW_EDITS = 500
_NICENESS = 10


def first_within(text: str, others: Sequence[tuple[str, int]]) -> int | None:
    """Return the index of the first of the others that is within its number of edits. It blocks."""
    if len(text) * sum(len(other) for other, _ in others) <= _QUICK_PAIRS_OF_CHARACTERS:
        return _search(text, others)
    # Most long attempts are a small change to the last one, which a narrow search finds quickly.
    if _search(text, [(others[0][0], min(others[0][1], _FEW_EDITS))]) == 0:
        return 0
    command = [sys.executable, "-P", __file__]
    done = subprocess.run(command, input=pickle.dumps((text, others)), stdout=subprocess.PIPE)
    # If it was killed, a pause is better than an attempt that is judged but never counted.
    if done.returncode:
        return _search(text, others)
    return int(done.stdout) if done.stdout else None


def _search(text: str, others: Sequence[tuple[str, int]]) -> int | None:
    for index, (other, most_edits) in enumerate(others):
        if Indel.distance(text, other, score_cutoff=most_edits) <= most_edits:
            return index
    return None


if __name__ == "__main__":
    os.nice(_NICENESS)
    if (found := _search(*pickle.load(sys.stdin.buffer))) is not None:
        print(found)
