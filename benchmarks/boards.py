"""Time a board of 1,000 entrants with 10,000 runs behind it, and with 100,000.

Run it from the repository's root: python -m benchmarks.boards
"""

import random
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path
from statistics import median

from sqlalchemy import insert

from bashpar.league.boards import refresh_standing
from bashpar.rules.settings import DEFAULT_RULES
from bashpar.store.tables.core import RunRow
from tests.support.league import League
from tests.support.records import record_run

ENTRANTS = 1000
SIZES = (10_000, 100_000)
REPEATS = 21
PATHS = {
    "JSON, 100 rows": "/v1/seasons/tiny/boards/growth?limit=100",
    "JSON, all rows": "/v1/seasons/tiny/boards/growth",
    "CSV, all rows": "/v1/seasons/tiny/boards/growth?format=csv",
    "page": "/seasons/tiny/boards/growth",
}


def fill(league, runs, entrants=ENTRANTS, **rules):
    """Give each entrant an equal share of runs, of which every second one is a repeat."""
    league.freeze(rules={"ranked_runs": runs, **rules})
    dice, each = random.Random(runs), runs // entrants
    template = RunRow(
        season="tiny",
        format="course",
        course="main",
        mode="ranked",
        nonce="",
        seed="00" * 32,
        manager="",
        status="cleared",
        publication="published",
        cleared=[True] * 3,
    ).model_dump()
    for entrant in range(entrants):
        rows = [
            template
            | {
                "id": f"{serial:016x}",
                "entrant": f"entrant-{entrant}",
                "number": number,
                "serial": serial,
                "opened_at": serial,
                "repeat_of": None if number % 2 else f"{serial - 1:016x}",
                "to_par": dice.randint(-9, 30),
                "seconds": dice.uniform(60, 600),
            }
            for number, serial in enumerate(range(entrant * each + 1, (entrant + 1) * each + 1), 1)
        ]
        with league.service.database.write() as session:
            session.connection().execute(insert(RunRow), rows)
            refresh_standing(session, RunRow(**rows[0]), DEFAULT_RULES)


def time_fetch(league, path, *, changed):
    if changed:
        record_run(league, "tiny", f"entrant-{random.randrange(ENTRANTS)}")
    started = time.perf_counter()
    league.admin.download(path, league.home / "board")
    return time.perf_counter() - started


def main():
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        leagues = [
            stack.enter_context(League.embedded(folder / str(size), sandbox="auto", spares=0))
            for size in SIZES
        ]
        for league, size in zip(leagues, SIZES, strict=True):
            fill(league, size)
        print(f"The growth board of {ENTRANTS} entrants, in ms (median of {REPEATS})")
        print(f"{'runs':34} {SIZES[0]:>8} {SIZES[1]:>8} {'ratio':>6}")
        for name, path in PATHS.items():
            for changed in False, True:
                # In turns, so that a busy moment slows both alike.
                times = [
                    [time_fetch(league, path, changed=changed) for league in leagues]
                    for _ in range(REPEATS)
                ]
                small, large = (1000 * median(column) for column in zip(*times, strict=True))
                label = f"{name}, after a new run" if changed else name
                print(f"{label:34} {small:8.1f} {large:8.1f} {large / small:6.2f}")


if __name__ == "__main__":
    main()
