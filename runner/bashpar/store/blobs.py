"""Snapshots, sources and large payloads, stored by their SHA-256."""

from collections.abc import Iterator
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from bashpar.errors import InvalidError, UnavailableError
from bashpar.home import write_private


class Shelf(Protocol):
    """Raises OSError when it can't do as asked."""

    def put(self, digest: str, content: bytes) -> None: ...
    def get(self, digest: str) -> bytes: ...
    def digests(self) -> Iterator[str]: ...


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, digest: str, content: bytes) -> None:
        if not (self._root / digest).exists():
            write_private(self._root / digest, content)

    def get(self, digest: str) -> bytes:
        return (self._root / digest).read_bytes()

    def digests(self) -> Iterator[str]:
        return (path.name for path in self._root.glob("[0-9a-f]*"))


class Blobs:
    """Both methods block, and raise UnavailableError when the store fails."""

    def __init__(self, shelf: Shelf) -> None:
        self.shelf = shelf

    def put(self, content: bytes, digest: str | None = None) -> str:
        """Return the content's hash once the content is durable."""
        digest = digest or sha256(content).hexdigest()
        try:
            self.shelf.put(digest, content)
        except OSError as error:
            raise UnavailableError(f"a blob can't be stored: {error.strerror or error}") from None
        return digest

    def get(self, digest: str) -> bytes:
        try:
            content = self.shelf.get(digest)
        except OSError as error:
            raise UnavailableError(f"blob {digest}: {error.strerror or error}") from None
        if sha256(content).hexdigest() != digest:
            raise UnavailableError(f"blob {digest} is damaged; restore it from a backup")
        return content


def open_blobs(home: Path, url: str | None) -> Blobs:
    if url is None:
        return Blobs(Folder(home / "blobs"))
    if not url.startswith("s3://"):
        raise InvalidError("BASHPAR_BLOB_URL must look like s3://bucket/prefix")
    if not find_spec("obstore"):
        raise InvalidError("BASHPAR_BLOB_URL needs bashpar's `s3` extra; install it")
    from bashpar.store.bucket import Bucket

    return Blobs(Bucket(url))
