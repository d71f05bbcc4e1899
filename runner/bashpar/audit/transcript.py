"""One pass over a ledger: it verifies the chain, and keeps what the other checks need."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import msgspec

from bashpar.audit.limits import Allowance
from bashpar.audit.report import DiffersError
from bashpar.kit.judging import Outcome
from bashpar.rules.entries import Called, End, Judged, Noted, Opening, RoomOpened
from bashpar.rules.ledger import ChainError, Entry, verify_chain
from bashpar.rules.play import ANSWERS, Play, replay

_ATTEMPT_BYTES = 1024
"""About what is kept of a verdict."""


@dataclass(frozen=True)
class Attempt:
    seq: int
    """Of its verdict."""
    call_hash: str
    tool: str
    args: dict[str, Any]
    outcome: Outcome
    work_sha256: str
    snapshot: str | None
    outputs: str | None
    artifact: str | None


@dataclass(frozen=True)
class Visit:
    """One room, as the ledger records it."""

    opened: RoomOpened
    minimal: int
    attempts: list[Attempt] = field(default_factory=list)


def work_digest(work: Mapping[str, str]) -> str:
    return sha256(msgspec.json.encode(work, order="sorted")).hexdigest()


class Transcript:
    """Its memory grows with the attempts and the receipts, and not with the ledger.

    Raises:
        DiffersError: The chain is broken.
        OverLimitError
    """

    opening: Opening
    play: Play
    last: Entry

    def __init__(
        self,
        lines: Iterable[bytes],
        read: Callable[[Entry], None],
        marks: Iterable[int],
        allowance: Allowance,
    ) -> None:
        self.visits: list[Visit] = []
        self.reason = ""
        self.hashes: dict[int, str | None] = dict.fromkeys(marks)
        """Of the entries at the marked positions."""
        self.mistake: str | None = None
        """Why no run can have left these entries, although they chain."""
        self._read, self._allowance = read, allowance
        self._goal_calls: dict[int, Entry] = {}
        entries = self._chain(lines)
        try:
            self.opening, self.play = replay(self._keeping(entries))
        except ChainError as error:
            self.mistake = str(error)
            for _ in entries:
                pass

    def _chain(self, lines: Iterable[bytes]) -> Iterator[Entry]:
        taken: list[bytes] = []

        def taking() -> Iterator[bytes]:
            for line in lines:
                self._allowance.seconds_left()
                taken.append(line)
                yield line

        entry, hashes = None, self.hashes
        try:
            for entry in verify_chain(taking()):
                # No hash covers what surrounds a header and its payload, so it has one spelling.
                if entry.payload is None or taken.pop() != entry.line() or taken:
                    problem = "it lacks its payload, or isn't laid out as the server writes it"
                    raise ChainError(f"entry {entry.header.seq}: {problem}")
                if entry.header.seq in hashes:
                    hashes[entry.header.seq] = entry.hash
                yield entry
        except ChainError as error:
            raise DiffersError(str(error)) from None
        if entry is None or taken:
            raise DiffersError("the ledger is empty, or ends with a blank line")
        self.last = entry

    def _keeping(self, entries: Iterator[Entry]) -> Iterator[Entry]:
        for entry in entries:
            self._charge(entry)
            # By the time that this resumes, `replay` has accepted the entry's place and meta.
            yield entry
            try:
                self._keep(entry)
                self._read(entry)
            except ChainError:
                raise
            except (ArithmeticError, LookupError, TypeError, ValueError) as error:
                problem = f"this `{entry.header.kind}` is wrong: {error}"
                raise ChainError(f"entry {entry.header.seq}: {problem}") from None

    def _charge(self, entry: Entry) -> None:
        header, size = entry.header, len(entry.payload or b"")
        if header.kind == "verdict":
            # Its meta isn't known to be sound yet.
            seq = header.meta.get("call")
            call = self._goal_calls.get(seq) if isinstance(seq, int) else None
            self._allowance.compare(size + len((call and call.payload) or b""))
            self._allowance.keep(_ATTEMPT_BYTES)
        elif header.kind == "room" or (header.kind == "call" and header.meta.get("goal")):
            self._allowance.keep(size)

    def _keep(self, entry: Entry) -> None:
        kind, meta = entry.header.kind, entry.header.meta
        if kind == "call" and meta["goal"]:
            self._goal_calls[entry.header.seq] = entry
        elif kind == "room":
            self.visits.append(Visit(entry.data(RoomOpened), meta["minimal"]))
        elif kind == "verdict":
            self.visits[-1].attempts.append(_attempt(self._goal_calls.pop(meta["call"]), entry))
        elif kind in ANSWERS and meta["call"] in self._goal_calls:
            self._allowance.keep(-len(self._goal_calls.pop(meta["call"]).payload or b""))
        elif kind == "end":
            msgspec.convert(meta["status"], End)
            self.reason = entry.data(Noted).reason


def _attempt(call: Entry, verdict: Entry) -> Attempt:
    called, judged = call.data(Called), verdict.data(Judged)
    return Attempt(
        seq=verdict.header.seq,
        call_hash=call.hash,
        tool=called.tool,
        args=called.args,
        outcome=verdict.header.meta["outcome"],
        work_sha256=work_digest(judged.work),
        snapshot=judged.snapshot,
        outputs=judged.outputs,
        artifact=judged.artifact,
    )
