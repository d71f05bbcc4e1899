"""Snapshots, sources and large payloads, stored by their SHA-256.

Shared blobs are never removed. What may be deleted, which is a practice run or a version of an
agent, is an owner: it keeps its own copy of each blob that it stores, in a folder that nothing else
reads or writes. So a deletion needs no count of references, and can't race another's write.
"""

import contextlib
import re
from collections.abc import Iterator
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol

from bashpar.errors import InvalidError, UnavailableError
from bashpar.home import sync_folder, write_private
from bashpar.store.compact import expand

_OWNED = "owned"
_NAME = re.compile(rf"(?:{_OWNED}/(?P<owner>[\w-]+)/)?(?P<digest>[0-9a-f]{{64}})")


class Storage(Protocol):
    """Raises OSError when it can't do as asked, and FileNotFoundError for a name that it lacks."""

    def put(self, name: str, content: bytes) -> None: ...
    def get(self, name: str) -> bytes: ...
    def names(self) -> Iterator[str]: ...
    def remove(self, folder: str) -> None: ...


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root

    def put(self, name: str, content: bytes) -> None:
        path = self._root / name
        if path.exists():
            return
        new_folders = [folder for folder in path.parents[:3] if not folder.exists()]
        for folder in reversed(new_folders):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            sync_folder(folder.parent)
        write_private(path, content)

    def get(self, name: str) -> bytes:
        return (self._root / name).read_bytes()

    def names(self) -> Iterator[str]:
        for folder in self._root, *self._root.glob(f"{_OWNED}/*"):
            with contextlib.suppress(FileNotFoundError):
                yield from (path.relative_to(self._root).as_posix() for path in folder.iterdir())

    def remove(self, folder: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            for path in (self._root / folder).iterdir():
                path.unlink(missing_ok=True)
            (self._root / folder).rmdir()


class Blobs:
    """Every method blocks, and raises UnavailableError when the store fails."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage

    def put(self, content: bytes, digest: str | None = None, owner: str | None = None) -> str:
        """Return the content's hash once the content is durable."""
        digest = digest or sha256(content).hexdigest()
        with _or_unavailable("a blob can't be stored"):
            self.storage.put(f"{_OWNED}/{owner}/{digest}" if owner else digest, content)
        return digest

    def get(self, digest: str, owner: str | None = None) -> bytes:
        """Return a shared blob or, failing that, the owner's."""
        with _or_unavailable(f"blob {digest}"):
            try:
                return _whole(self.storage.get(digest), digest)
            except FileNotFoundError:
                if owner is None:
                    raise
                return _whole(self.storage.get(f"{_OWNED}/{owner}/{digest}"), digest)

    def remove(self, owner: str) -> None:
        with _or_unavailable("blobs can't be removed"):
            self.storage.remove(f"{_OWNED}/{owner}")

    def dump(self) -> Iterator[tuple[str, bytes]]:
        """Yield each blob's name and content, apart from those that are deleted meanwhile."""
        with _or_unavailable("the blobs can't be read"):
            for found in filter(None, map(_NAME.fullmatch, self.storage.names())):
                with contextlib.suppress(*[FileNotFoundError] if found["owner"] else []):
                    stored = self.storage.get(found[0])
                    _whole(stored, found["digest"])
                    yield found[0], stored

    def load(self, name: str, content: bytes) -> None:
        """Store a blob under the name that `dump` gave it."""
        found = _NAME.fullmatch(name)
        if found is None:
            raise InvalidError(f"{name[:200]!r} is not the name of a blob")
        _whole(content, found["digest"])
        self.put(content, found["digest"], found["owner"])


def _whole(content: bytes, digest: str) -> bytes:
    """A ledger's payload may be stored compact, under the hash of its full form."""
    with contextlib.suppress(ValueError, TypeError):
        if sha256(payload := expand(content)).hexdigest() == digest:
            return payload
    if sha256(content).hexdigest() != digest:
        raise UnavailableError(f"blob {digest} is damaged; restore it from a backup")
    return content


@contextlib.contextmanager
def _or_unavailable(what: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise UnavailableError(f"{what}: {error.strerror or error}") from None


def open_blobs(home: Path, url: str | None) -> Blobs:
    if url is None:
        return Blobs(Folder(home / "blobs"))
    if not url.startswith("s3://"):
        raise InvalidError("BASHPAR_BLOB_URL must look like s3://bucket/prefix")
    if not find_spec("obstore"):
        raise InvalidError("BASHPAR_BLOB_URL needs bashpar's `s3` extra; install it")
    from bashpar.store.bucket import Bucket

    return Blobs(Bucket(url))
