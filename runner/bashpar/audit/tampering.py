"""Doctors a copy of a bundle, to show an audit catching it."""

import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

import msgspec

from bashpar.audit.archive import stream_zip
from bashpar.audit.bundle import LEDGER
from bashpar.errors import InvalidError
from bashpar.rules.ledger import GENESIS, Entry, seal, verify_chain


def rechain(entries: Iterable[Entry]) -> Iterator[Entry]:
    """Number and link the entries afresh, as a forger would."""
    head = GENESIS
    for seq, old in enumerate(entries):
        entry = Entry.of(msgspec.structs.replace(old.header, seq=seq, prev=head), old.payload)
        head = entry.hash
        yield entry


def rewritten(entry: Entry, meta: dict[str, object], data: dict[str, object]) -> Entry:
    """Return the entry with these keys of its meta and its payload replaced."""
    payload, digest = seal(entry.data(dict) | data)
    changes = {"meta": entry.header.meta | meta, "payload_sha256": digest}
    return Entry.of(msgspec.structs.replace(entry.header, **changes), payload)


def doctor(source: Path, target: Path) -> str:
    """Rewrite one entry and every hash after it, and say what was changed."""
    with zipfile.ZipFile(source) as bundle:
        members = {name: bundle.read(name) for name in bundle.namelist()}
    entries = list(verify_chain(members[LEDGER].splitlines()))
    failed = (each for each in entries if each.header.meta.get("outcome") == "failed")
    results = (each for each in entries if each.header.kind == "result")
    if entry := next(failed, None):
        change = "a failed attempt made a pass"
        forged = rewritten(entry, {"outcome": "cleared"}, {})
    elif entry := next(results, None):
        change, forged = "a tool's output replaced", rewritten(entry, {}, {"output": "doctored"})
    else:
        raise InvalidError(f"{source} has no attempt or result to doctor")
    entries[entry.header.seq] = forged
    members[LEDGER] = b"".join(each.line() for each in rechain(entries))
    target.write_bytes(b"".join(stream_zip((name, [members[name]]) for name in members)))
    return f"{change} at entry {entry.header.seq}, and every hash after it recomputed"
