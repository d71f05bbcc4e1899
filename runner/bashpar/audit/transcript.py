"""One pass over a ledger: it verifies the chain, and keeps what the other checks need."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from hashlib import sha256
from typing import Any

import msgspec

from bashpar.audit.limits import Allowance
from bashpar.audit.report import DiffersError
from bashpar.formats.courses.instrument_checks import Reading
from bashpar.kit.judging import Outcome
from bashpar.rules.entries import Answered, Called, End, Judged, Noted, Opening, RoomOpened
from bashpar.rules.ledger import ChainError, Entry, verify_chain
from bashpar.rules.play import ANSWERS, Play, replay
from bashpar.rules.samples import Sample
from bashpar.rules.world_result import Tally, WorldRules

_KEPT = frozenset({"room", "verdict", "sample", "end"})
_NO_INSTRUMENT = ("bash", "read_file", "write_file", None)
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
    readings: list[Reading] = field(default_factory=list)


def work_digest(work: Mapping[str, str]) -> str:
    return sha256(msgspec.json.encode(work, order="sorted")).hexdigest()


class Transcript:
    """Its memory grows with the attempts, the questions and the receipts, and not with the ledger.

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
        task: WorldRules | None = None,
        marks: Iterable[int] = (),
        allowance: Allowance | None = None,
    ) -> None:
        self.visits: list[Visit] = []
        self.tally: Tally | None = None
        self.reason = ""
        self.hashes: dict[int, str | None] = dict.fromkeys(marks)
        """Of the entries at the marked positions."""
        self.mistake: str | None = None
        """Why no run can have left these entries, although they chain."""
        self._task, self._allowance = task, allowance or Allowance()
        self._goal_calls: dict[int, Entry] = {}
        self._instrument_calls: dict[int, Entry] = {}
        entries = self._chain(lines)
        try:
            self.opening, self.play = replay(self._keeping(entries))
        except ChainError as error:
            self.mistake = str(error)
            for _ in entries:
                pass

    @property
    def attempts(self) -> Iterator[Attempt]:
        return (attempt for visit in self.visits for attempt in visit.attempts)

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
            header = entry.header
            if header.kind == "call":
                if header.meta["goal"]:
                    self._goal_calls[header.seq] = entry
                elif self._task is None and header.meta.get("tool") not in _NO_INSTRUMENT:
                    self._allowance.keep(len(entry.payload or b""))
                    self._instrument_calls[header.seq] = entry
            elif header.kind in _KEPT or (
                header.kind in ANSWERS and header.meta["call"] in self._instrument_calls
            ):
                try:
                    self._keep(entry)
                except ChainError:
                    raise
                except (ArithmeticError, LookupError, TypeError, ValueError) as error:
                    problem = f"this `{header.kind}` is wrong: {error}"
                    raise ChainError(f"entry {header.seq}: {problem}") from None
            elif header.kind in ANSWERS and header.meta["call"] in self._goal_calls:
                refused = self._goal_calls.pop(header.meta["call"])
                self._allowance.keep(-len(refused.payload or b""))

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
        if kind == "room":
            self.visits.append(Visit(entry.data(RoomOpened), meta["minimal"]))
        elif kind == "verdict":
            self.visits[-1].attempts.append(_attempt(self._goal_calls.pop(meta["call"]), entry))
        elif kind in ANSWERS:
            self._keep_reading(self._instrument_calls.pop(meta["call"]), entry)
        elif kind == "end":
            msgspec.convert(meta["status"], End)
            self.reason = entry.data(Noted).reason
        elif self._task is None:
            raise ValueError("only a world task has samples")
        elif self.tally is None:
            self.tally = Tally(self._task, entry.data(Sample))
        else:
            self.tally.add(entry.data(Sample))

    def _keep_reading(self, call: Entry, answer: Entry) -> None:
        header, output = answer.header, answer.data(Answered).output
        # A call that was refused, or cut off by the run's end, told nothing and spent nothing.
        if header.kind == "refusal" or not output:
            self._allowance.keep(-len(call.payload or b""))
            return
        self._allowance.keep(len(output))
        called = call.data(Called)
        reading = Reading(
            call.header.seq, header.seq, called.tool, called.args, output, header.meta
        )
        self.visits[call.header.meta["room"]].readings.append(reading)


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
