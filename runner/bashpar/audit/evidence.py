"""All that an audit sees of a run. The server's store and a bundle both supply it."""

from collections.abc import Iterable, Iterator
from types import SimpleNamespace
from typing import Protocol, cast

from bashpar.audit.record import Signed
from bashpar.seasons.course import Course
from bashpar.store.blobs import Blobs
from bashpar.store.storage import Storage
from bashpar.store.trees import Tree


class Evidence(Protocol):
    """Every method blocks, and raises DiffersError for a part that is missing or damaged."""

    def document(self, name: str) -> Signed:
        """Return `manifest`, `record`, `seed` or `rulings`, by its signature's purpose."""

    def lines(self) -> Iterator[bytes]:
        """Yield the ledger's lines."""

    def blob(self, digest: str) -> bytes:
        """Return the content that has this SHA-256."""

    def stream(self, digest: str) -> Iterator[bytes]:
        """Yield a blob of any size, in pieces. Damage is noticed after the last of them."""

    def strays(self, wanted: set[str]) -> set[str]:
        """Return the blobs that came with the run, other than these."""


def blobs_in(evidence: Evidence) -> Blobs:
    """Let the code that grades in play read the evidence's blobs and no others, and write none."""
    return Blobs(cast(Storage, SimpleNamespace(get=evidence.blob, read=evidence.stream)))


def run_blobs(
    course: Course,
    blobs: Blobs,
    attempts: Iterable[tuple[int, str | None, str | None]],
    whole: bool,
) -> Iterator[str]:
    """Name what a bundle holds for these attempts: each one's room, snapshot and outputs.

    Outputs can show the hidden suite, so they are withheld along with the seed and the tests.
    """
    graded = set()
    for room, snapshot, outputs in attempts:
        if outputs and whole:
            yield outputs
        if snapshot:
            yield snapshot
            if course.file_by_file and (tree := Tree(blobs, snapshot)).is_listing():
                yield from tree.blobs()
        if whole and room not in graded:
            graded.add(room)
            yield from course.grading_blobs(room, blobs)
