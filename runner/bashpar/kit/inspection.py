"""The part of `room check` that needs an instance's secrets, and so runs beside its referee."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from typing import Any

from bashpar.kit.dice import Dice
from bashpar.kit.instance import Gzipped, Instance, file_bytes
from bashpar.kit.judging import Case
from bashpar.kit.snapshot import Snapshot, matching

MAX_FILES = 2000
# Anything shorter can turn up in a room by chance.
_TELLING_BYTES = 16


def findings(
    seed: str, instance: Instance, suites: Sequence[Sequence[Case]], untouched: Snapshot
) -> dict[str, Any]:
    """Return hashes of what must be repeatable, and the mistakes that show without playing."""
    visible = b"\0".join(_visible(instance, untouched))
    return {
        "instance": instance.digest(),
        "answer": _hash(json.dumps(instance.answer, sort_keys=True)),
        "suites": _hash(repr(suites)),
        "mistakes": [
            *_gate_mistakes(instance, untouched),
            *_leaks(seed, instance, suites, visible),
        ],
    }


def _gate_mistakes(instance: Instance, untouched: Snapshot) -> Iterator[str]:
    paths = untouched.matching(["*"])
    if len(paths) > MAX_FILES:
        yield f"the room has {len(paths)} files; the trail can watch at most {MAX_FILES}"
    for group in instance.evidence:
        if not matching(paths, group):
            yield f"the gate can never open: no file matches the evidence {list(group)}"


def _leaks(
    seed: str, instance: Instance, suites: Sequence[Sequence[Case]], visible: bytes
) -> Iterator[str]:
    key = Dice(seed, "instance").key
    if any(secret in visible for secret in (seed.encode(), key, key.hex().encode())):
        yield "the seed is in the room"
    # A lone value may rightly stand among its decoys; a whole record of them may not.
    if isinstance(instance.answer, dict | list):
        dumps = (json.dumps(instance.answer), repr(instance.answer))
        if any(len(dump) >= _TELLING_BYTES and dump.encode() in visible for dump in dumps):
            yield "the whole answer is in the room"
    for case in (case for suite in suites for case in suite):
        inputs = [file_bytes(each) for each in (case.stdin, *case.args, *case.files.values())]
        if sum(map(len, inputs)) >= _TELLING_BYTES and all(each in visible for each in inputs):
            yield f"the hidden case {case.name!r} is in the room"
    if suites and not all(suites):
        yield "the suite is empty"
    elif suites and suites[0] == suites[1]:
        yield "two attempts get the same suite; draw the cases from the dice that suite() is given"


def _visible(instance: Instance, untouched: Snapshot) -> Iterator[bytes]:
    texts = [instance.brief, instance.setup, *instance.probes.values(), *untouched.nodes]
    texts += [file.text for file in instance.files.values() if isinstance(file, Gzipped)]
    texts += [word for process in untouched.processes for word in process.argv]
    yield from (text.encode() for text in texts)
    yield from (node.content for node in untouched.nodes.values())


def _hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()
