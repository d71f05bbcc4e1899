"""Time a search of many calls beside `grep`, and a tool call with and without indexing behind it.

Run it from the repository's root: python -m benchmarks.search [--calls 1000000]
"""

import argparse
import os
import random
import statistics
import subprocess
import tempfile
import time
from contextlib import closing
from pathlib import Path

from sqlalchemy import insert
from sqlmodel import delete, func, select

from bashpar.rules.entries import Answered, Called
from bashpar.rules.ledger import GENESIS, Entry, Header, seal
from bashpar.store.database import Database
from bashpar.store.tables.core import LedgerRow, RunRow
from bashpar.store.tables.search import SearchBacklogRow, SearchSegmentRow
from tests.support.backends import QUICKEST
from tests.support.league import ServerProcess, eventually

CALLS_A_RUN = 250
REPEATS = 9
TIMED_CALLS = 3000
TARGET_RATIO, TARGET_SLOWING = 0.1, 0.05
NEEDLE = "cat /proc/1/environ"
SOURCE = Path(os.__file__).with_name("argparse.py").read_text().splitlines()


def exchange(dice):
    """Make a command and its output, as an agent that reads logs and code might."""
    if dice.random() < 0.5:
        first = dice.randrange(len(SOURCE))
        last = first + dice.randint(1, 30)
        return f"sed -n {first},{last}p app.py", "\n".join(SOURCE[first:last])
    request = f"{dice.getrandbits(48):012x}"
    lines = [
        f"logs/api.log:{dice.randrange(99999)}: GET /orders/{dice.randrange(9999)} "
        f"request {request} took {dice.randrange(900)} ms"
        for _ in range(dice.randint(1, 12))
    ]
    return f"grep -n {request} logs/*.log", "\n".join(lines)


def ledger_of(run, exchanges):
    head = GENESIS
    for number, (command, output) in enumerate(exchanges):
        meta = {"tool": "bash", "goal": False, "room": 0}
        call = "call", meta, Called("bash", {"command": command})
        result = "result", {"call": 2 * number}, Answered(output, 0, len(output))
        for seq, (kind, meta, data) in enumerate([call, result], start=2 * number):
            payload, digest = seal(data)
            header = Header(run, seq, head, 1_800_000_000_000 + seq, seq, kind, meta, digest)
            yield (entry := Entry.of(header, payload))
            head = entry.hash


def fill(database, folder, calls):
    """Store the runs, and write their ledgers as files. Return an id that one call mentions."""
    dice, runs = random.Random(0), [f"{number:016x}" for number in range(calls // CALLS_A_RUN)]
    for number, run in enumerate(runs):
        exchanges = [exchange(dice) for _ in range(CALLS_A_RUN)]
        if number == 0:
            exchanges[7] = NEEDLE, "Permission denied"
            request = next(text.split()[2] for text, _ in exchanges if text.startswith("grep"))
        entries = list(ledger_of(run, exchanges))
        (folder / f"{run}.jsonl").write_bytes(b"".join(map(Entry.line, entries)))
        place = {"season": "tiny", "format": "course", "course": "one", "mode": "practice"}
        who = {"entrant": f"entrant {number % 50}", "number": 0, "serial": None, "manager": ""}
        ended = {"status": "gave_up", "publication": "published", "opened_at": time.time()}
        rows = [
            {"run": run, "seq": each.header.seq, "kind": each.header.kind}
            | {"header": each.header_bytes, "payload": each.payload}
            for each in entries
        ]
        with database.write() as session:
            session.add(RunRow(id=run, nonce="", seed="", **place, **who, **ended))
            session.connection().execute(insert(LedgerRow), rows)
    return runs, request


def set_backlog(database, runs):
    with database.write() as session:
        session.exec(delete(SearchBacklogRow))
        session.add_all(SearchBacklogRow(run=run) for run in runs)


def total(database, column):
    with database.read() as session:
        return session.exec(select(column)).one()


def median_ms(work):
    times = []
    for _ in range(REPEATS):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times) * 1000


def compare_with_grep(server, folder, request):
    """Return the worst ratio. A common text gets its first page, where grep lists every file's."""
    print(f"{'text':24}{'search, ms':>12}{'grep, ms':>10}{'ratio':>7}")
    ratios = []
    for text in NEEDLE, request, "no such text is here", "ArgumentError":

        def search(text=text):
            return [each for each, _ in zip(server.admin.search(text), range(50), strict=False)]

        def grep(text=text):
            done = subprocess.run(["grep", "-rFc", text, folder], capture_output=True, text=True)
            return sum(int(line.rpartition(":")[2]) for line in done.stdout.splitlines())

        if len(search()) != min(50, grep()):
            raise SystemExit(f"the search and grep disagree about {text!r}")
        ours, theirs = median_ms(search), median_ms(grep)
        ratios.append(ours / theirs)
        print(f"{text:24}{ours:12.1f}{theirs:10.1f}{ours / theirs:7.3f}")
    return max(ratios)


def slowing(server, database, runs):
    """Return what a backlog adds to the mean time of a call.

    Calls alternate between this server and one with nothing to index, so both meet the same load.
    """
    with ServerProcess(server.home.with_name("idle"), sandbox=QUICKEST) as idle:
        idle.freeze()
        seconds = {each.entrant().open_run("one"): 0.0 for each in (server, idle)}
        segments = total(database, func.count(SearchSegmentRow.id))
        set_backlog(database, runs)
        eventually(lambda: total(database, func.count(SearchSegmentRow.id)) > segments)
        for _ in range(TIMED_CALLS // 10):
            for run in seconds:
                began = time.perf_counter()
                for _ in range(10):
                    run.bash("true")
                seconds[run] += time.perf_counter() - began
    indexed = total(database, func.count(SearchSegmentRow.id)) - segments
    busy, quiet = (each / TIMED_CALLS * 1000 for each in seconds.values())
    print(f"a call takes {quiet:.2f} ms, and {busy:.2f} ms while {indexed} stretches are indexed")
    return busy / quiet - 1


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=1_000_000)
    calls = parser.parse_args().calls
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["BASHPAR_HOME"] = f"{scratch}/client"
        (folder := Path(scratch, "ledgers")).mkdir()
        server = ServerProcess(Path(scratch, "home"), sandbox=QUICKEST)
        with server, closing(Database(server.home)) as database:
            server.freeze()
            runs, request = fill(database, folder, calls)
            began = time.perf_counter()
            set_backlog(database, runs)
            eventually(lambda: not total(database, func.count(SearchBacklogRow.run)), 3600)
            seconds = time.perf_counter() - began
            index_mb = total(database, func.sum(func.length(SearchSegmentRow.bloom_filter))) / 1e6
            ledgers_mb = sum(path.stat().st_size for path in folder.iterdir()) / 1e6
            began = time.perf_counter()
            list(server.admin.search(NEEDLE))
            print(f"{calls:,} calls, {ledgers_mb:.0f} MB of ledgers, {index_mb:.1f} MB of index")
            print(f"indexed in {seconds:.0f} s; first search {time.perf_counter() - began:.2f} s")
            ratio = compare_with_grep(server, folder, request)
            added = slowing(server, database, runs)
            print(f"indexing adds {added:+.1%} to a tool call")
    if ratio > TARGET_RATIO or added > TARGET_SLOWING:
        raise SystemExit(f"the targets are a ratio of {TARGET_RATIO} and {TARGET_SLOWING:.0%}")


if __name__ == "__main__":
    main()
