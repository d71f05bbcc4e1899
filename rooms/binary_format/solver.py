"""Searches for every format that explains the samples, and decodes the target if they agree."""

import itertools
import json
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from operator import xor
from pathlib import Path
from typing import Any

from rooms.binary_format.solver_readers import Cursor, Guess, guesses

Records = list[dict[str, Any]]


@dataclass(frozen=True)
class Framing:
    header_size: int
    key_at: int | None
    live_tag: int | None
    sized: bool
    checksum: str | None

    def first_field(self, data: bytes) -> Cursor:
        key = 0 if self.key_at is None else data[self.key_at]
        return Cursor(data, self.header_size + (self.live_tag is not None) + self.sized, key)

    def read(self, data: bytes, fields: Sequence[Guess]) -> Records:
        """Return the records that are neither deleted nor damaged, with codes still as bytes."""
        records, record = [], dict.fromkeys((field.name for field in fields), 0)
        plain, key = Cursor(data, self.header_size), self.first_field(data).key
        while plain.at < len(data):
            live = self.live_tag is None or plain.byte() == self.live_tag
            size = plain.byte() if self.sized else None
            cursor = Cursor(data, plain.at, key)
            record = {
                field.name: field.read(cursor) + record[field.name]
                if field.running
                else field.read(cursor)
                for field in fields
            }
            body = plain.take(cursor.at - plain.at if size is None else size)
            checks = {"sum": sum(body) % 256, "xor": reduce(xor, body, 0)}
            if (not self.checksum or plain.byte() == checks[self.checksum]) and live:
                records.append(record)
        return records


def solve(brief: str, step: int) -> dict[str, Any]:
    return submit(decode_target())


def submit(records: Records) -> dict[str, Any]:
    Path("decoded.json").write_text(json.dumps(records))
    return {}


def decode_target() -> Records:
    """Raise ValueError unless the samples allow exactly one decoding."""
    empty, *samples = (
        (path.read_bytes(), json.loads(path.with_suffix(".json").read_text()))
        for path in sorted(Path("samples").glob("*.bin"))
    )
    target, header_size = Path("target.bin").read_bytes(), len(empty[0])
    known = [record for _, records in samples for record in records]
    candidates = [guess for name in known[0] for guess in guesses(name, [r[name] for r in known])]
    firsts = [records[0] for _, records in samples]
    keys, tags = (None, *range(header_size)), (None, samples[0][0][header_size])
    decodings = {}
    for key_at, live_tag, sized in itertools.product(keys, tags, (False, True)):
        framing = Framing(header_size, key_at, live_tag, sized, None)
        cursors = [framing.first_field(data) for data, _ in samples]
        for fields in _orders(candidates, cursors, firsts):
            for checksum in (None, "sum", "xor"):
                with suppress(ValueError):
                    decoding = _decode(replace(framing, checksum=checksum), fields, samples, target)
                    decodings[json.dumps(decoding, sort_keys=True)] = decoding
    [decoding] = decodings.values()
    return decoding


def _orders(
    candidates: Sequence[Guess], cursors: Sequence[Cursor], firsts: Records
) -> Iterator[list[Guess]]:
    """Yield each sequence of guesses that explains the first record of every sample."""
    if not candidates:
        yield []
    for guess in candidates:
        moved = [Cursor(cursor.data, cursor.at, cursor.key) for cursor in cursors]
        with suppress(ValueError):
            pairs = [(guess.read(c), r[guess.name]) for c, r in zip(moved, firsts, strict=True)]
            if guess.meaning(pairs):
                others = [other for other in candidates if other.name != guess.name]
                yield from ([guess, *rest] for rest in _orders(others, moved, firsts))


def _decode(
    framing: Framing, fields: Sequence[Guess], samples: list[tuple[bytes, Records]], target: bytes
) -> Records:
    """Raise ValueError unless this format explains every sample in full."""
    pairs = [
        pair
        for data, known in samples
        for pair in zip(framing.read(data, fields), known, strict=True)
    ]
    meanings = {}
    for field in fields:
        meaning = field.meaning([(raw[field.name], known[field.name]) for raw, known in pairs])
        if meaning is None:
            raise ValueError(f"{field.name} is not stored like that")
        meanings[field.name] = meaning
    records = framing.read(target, fields)
    return [{name: meanings[name](raw) for name, raw in record.items()} for record in records]
