"""A run's evidence as one zip file. docs/bundle.md has the format."""

import contextlib
import io
import itertools
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from dataclasses import dataclass
from hashlib import sha256
from typing import IO

from bashpar.audit.archive import Archive, Member, document_members, stream_zip
from bashpar.audit.documents import Documents, Formats
from bashpar.audit.evidence import Evidence
from bashpar.audit.limits import Allowance
from bashpar.audit.report import Check, DiffersError
from bashpar.audit.run import audit_run
from bashpar.audit.trust import Trust
from bashpar.judging.referees import Referees
from bashpar.store import trees

DOCUMENTS = ("manifest", "record", "seed")
LEDGER = "ledger.jsonl"

_LIMITS = {
    r"(manifest|record|seed|rulings)\.json": 16 << 20,
    r"(manifest|record|seed|rulings)\.sig": 1 << 10,
    r"ledger\.jsonl": 64 << 30,
    r"blobs/": 0,
    r"blobs/[0-9a-f]{64}": trees.MAX_BYTES,
}
_HELD_BYTES = 256 << 20


class Bundle(Archive):
    """Raises DiffersError for an archive that holds what no bundle does."""

    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.vet(_LIMITS)

    def lines(self) -> Iterator[bytes]:
        return self.lines_of(LEDGER)

    def blob(self, digest: str) -> bytes:
        content = io.BytesIO()
        for piece in self.stream(digest):
            if content.write(piece) and content.tell() > _HELD_BYTES:
                raise DiffersError(f"blobs/{digest} is too large for what it is used as")
        return content.getvalue()

    def stream(self, digest: str) -> Iterator[bytes]:
        seen = sha256()
        for piece in self.chunks(f"blobs/{digest}"):
            seen.update(piece)
            yield piece
        if seen.hexdigest() != digest:
            raise DiffersError(f"blobs/{digest} doesn't match its hash")

    def strays(self, wanted: set[str]) -> set[str]:
        blobs = (name for name in self.names if name.startswith("blobs/"))
        return {name.removeprefix("blobs/") for name in blobs} - wanted


def write_bundle(
    evidence: Evidence, blobs: Iterable[str], *, ruled: bool = False
) -> Iterator[bytes]:
    """What the evidence reports as lost is left out, for the audit to name."""

    def what_is_left(pieces: Iterator[bytes]) -> Iterator[bytes]:
        with contextlib.suppress(DiffersError):
            yield from pieces

    def members() -> Iterator[Member]:
        for name in (*DOCUMENTS, "rulings") if ruled else DOCUMENTS:
            yield from document_members(name, evidence.document(name))
        yield LEDGER, what_is_left(evidence.lines())
        for digest in blobs:
            with contextlib.suppress(DiffersError):
                first = next(pieces := evidence.stream(digest), b"")
                yield f"blobs/{digest}", itertools.chain([first], what_is_left(pieces))

    return stream_zip(members())


@dataclass(frozen=True)
class BundleAuditor:
    formats: Formats
    referees: Callable[[], Referees]
    time_limit_s: float

    async def check(self, file: IO[bytes], trust: Trust) -> AsyncIterator[Check]:
        allowance = Allowance.for_strangers(self.time_limit_s)
        try:
            bundle = Bundle(file)
        except DiffersError as error:
            yield Check("archive", "failed", str(error))
            return
        yield Check("archive", "passed", f"{len(bundle.names)} plain files, within their limits")
        documents = Documents(bundle, trust, self.formats, allowance)
        async for check in audit_run(documents, self.referees):
            yield check
