"""All that an audit sees of a run. The server's store and a bundle both supply it."""

from collections.abc import Iterator
from typing import Protocol

from bashpar.audit.record import Signed


class Evidence(Protocol):
    """Every method blocks, and raises DiffersError for a part that is missing or damaged."""

    def document(self, name: str) -> Signed:
        """Return `manifest`, `record` or `seed`. Its name is also its signature's purpose."""

    def lines(self) -> Iterator[bytes]:
        """Yield the ledger's lines."""

    def blob(self, digest: str) -> bytes:
        """Return the content that has this SHA-256."""

    def strays(self, wanted: set[str]) -> set[str]:
        """Return the blobs that came with the run, other than these."""
