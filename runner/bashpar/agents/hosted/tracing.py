"""Runs inside a build's container: finds the uploaded files that the build left alone.

`before` takes their paths on stdin. `after` removes those that nothing read, changed or moved,
and prints their positions in that list. Only the standard library is at hand.
"""

import json
import os
import sys
import time

STAMPS = "/tmp/.stamps"
_CLOCK_TICK_S = 0.02


def stamp(path: str) -> list[object] | None:
    try:
        found = os.lstat(path)
    except OSError:
        return None
    return [os.path.realpath(path), found.st_ino, found.st_atime_ns, found.st_ctime_ns]


def backdate(path: str) -> None:
    """The kernel notes a read only if the last one was before the last write."""
    os.utime(path, ns=(0, os.stat(path).st_mtime_ns))


def before() -> None:
    paths = json.load(sys.stdin)
    for path in paths:
        backdate(path)
    with open(paths[0], "rb") as first:
        first.read(1)
    notes_reads = os.stat(paths[0]).st_atime_ns != 0
    backdate(paths[0])
    with open(STAMPS, "w") as file:
        json.dump([(path, stamp(path)) for path in paths if notes_reads], file)
    time.sleep(_CLOCK_TICK_S)


def after() -> None:
    untouched = []
    if os.path.exists(STAMPS):
        with open(STAMPS) as file:
            for position, (path, earlier) in enumerate(json.load(file)):
                if stamp(path) == earlier and os.access(os.path.dirname(path), os.W_OK):
                    os.remove(path)
                    untouched.append(position)
    print(json.dumps(untouched))


if __name__ == "__main__":
    {"before": before, "after": after}[sys.argv[1]]()
