"""Time the audit's pass over a 100,000-entry ledger, beside parsing and hashing its lines.

Run it from the repository's root: python -m benchmarks.ledger
"""

import hashlib
import json
import tempfile
import time
import tracemalloc
from pathlib import Path

from bashpar.audit.transcript import Transcript
from bashpar.rules.entries import Answered, Called, Noted, Opening, RoomOpened
from bashpar.rules.ledger import GENESIS, Entry, Header, seal
from bashpar.rules.settings import Rules

SIZES = (10_000, 100_000)
REPEATS = 7
TARGET = 2.0


def events(size):
    opening = Opening(
        season="bench",
        manifest_sha256=GENESIS,
        format="course",
        course="main",
        mode="practice",
        entrant="ada",
        number=0,
        serial=None,
        nonce="",
        repeat_of=None,
        seed_sha256=GENESIS,
        backend="docker",
        agent=None,
        rules=Rules(max_calls=size),
        rooms=["parser"],
    )
    yield "open", {}, opening
    yield "room", {"name": "parser", "minimal": 1}, RoomOpened(digest="", brief="", artifact=None)
    for seq in range(2, size - 2, 2):
        called = Called("bash", {"command": f"grep -n 'request {seq}' logs/*.log | head -3"})
        yield "call", {"tool": "bash", "goal": False, "room": 0}, called
        output = f"logs/api.log:{seq}:12:00:07 GET /orders request {seq} took 31 ms\n" * 3
        yield "result", {"call": seq}, Answered(output, 0, len(output))
    yield "resume", {}, Noted("another manager took over")
    yield "end", {"status": "gave_up"}, Noted("enough")


def write_ledger(path, size):
    head = GENESIS
    with path.open("wb") as file:
        for seq, (kind, meta, data) in enumerate(events(size)):
            payload, digest = seal(data)
            header = Header("0" * 16, seq, head, 1_800_000_000_000 + seq, seq, kind, meta, digest)
            entry = Entry.of(header, payload)
            head = entry.hash
            file.write(entry.line())


def parse_and_hash(lines):
    for line in lines:
        json.loads(line)
        hashlib.sha256(line).hexdigest()


def verify(lines):
    """The chain, every payload's hash, each line's layout, the order of play, and the score."""
    transcript = Transcript(lines)
    if transcript.mistake or transcript.play.card().to_par != Rules().cap:
        raise SystemExit(f"the ledger doesn't verify: {transcript.mistake}")


def cpu_seconds(function, path):
    with path.open("rb") as file:
        started = time.process_time()
        function(file)
        return time.process_time() - started


def peak_kb(path):
    tracemalloc.start()
    cpu_seconds(verify, path)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1024


def main():
    print("entries  parse and hash, s  verify, s  ratio  peak memory, KB")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "ledger.jsonl"
        for size in SIZES:
            write_ledger(path, size)
            pairs = [
                (cpu_seconds(parse_and_hash, path), cpu_seconds(verify, path))
                for _ in range(REPEATS)
            ]
            floor, ours = map(min, zip(*pairs, strict=True))
            print(
                f"{size:7}  {floor:17.3f}  {ours:9.3f}  {ours / floor:5.2f}  {peak_kb(path):15.0f}"
            )
    if ours > TARGET * floor:
        raise SystemExit(f"verifying takes more than {TARGET:g} times as long")


if __name__ == "__main__":
    main()
