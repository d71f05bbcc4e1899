"""Snapshots, sources and large payloads, stored by their SHA-256.

Shared blobs are never removed. What may be deleted, which is a practice run or a version of an
agent, is an owner: it keeps its own copy of each blob that it stores, in a folder that nothing else
reads or writes. So a deletion needs no count of references, and can't race another's write.
"""

import contextlib
import itertools
import os
import re
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha256
from importlib.util import find_spec
from pathlib import Path

from bashpar.errors import InvalidError, UnavailableError
from bashpar.store.compact import expand, may_be_compact
from bashpar.store.storage import OWNED, Folder, Storage, make_folder

_LARGEST_COMPACT_CHUNKS = 64
_ABANDONED_S = 24 * 3600
_CANT_STORE = "a blob can't be stored"
_HASHERS = ThreadPoolExecutor(os.cpu_count(), "hasher")
_NAME = re.compile(rf"(?:{OWNED}/(?P<owner>[\w-]+)/)?(?P<digest>[0-9a-f]{{64}})")


class Batch:
    """Blobs that are written piece by piece, and become durable together. Close it afterwards."""

    def __init__(self, storage: Storage, owner: str | None) -> None:
        self._storage, self._folder = storage, _folder_of(owner)
        with _or_unavailable(_CANT_STORE):
            make_folder(storage.drafts)
            for left in storage.drafts.iterdir():
                with contextlib.suppress(FileNotFoundError):
                    if left.stat().st_mtime < time.time() - _ABANDONED_S:
                        shutil.rmtree(left, ignore_errors=True)
            self._drafts = Path(tempfile.mkdtemp(dir=storage.drafts))
        self._hash = sha256()

    def write(self, piece: bytes | memoryview) -> None:
        self._hash.update(piece)
        flags = os.O_WRONLY | os.O_CREAT | os.O_APPEND
        with (
            _or_unavailable(_CANT_STORE),
            open(os.open(f"{self._drafts}/open", flags, 0o600), "wb") as file,
        ):
            file.write(piece)

    def end_blob(self) -> str:
        """Return the hash of what was written since the last blob, which is at least one piece."""
        digest, self._hash = self._hash.hexdigest(), sha256()
        with _or_unavailable(_CANT_STORE):
            os.rename(f"{self._drafts}/open", f"{self._drafts}/{digest}")
        return digest

    def add(self, pieces: Iterable[bytes]) -> str:
        for piece in itertools.chain([b""], pieces):
            self.write(piece)
        return self.end_blob()

    def commit(self) -> None:
        with _or_unavailable(_CANT_STORE):
            self._storage.adopt(self._drafts, self._folder)

    def close(self) -> None:
        shutil.rmtree(self._drafts, ignore_errors=True)


class Blobs:
    """Every method blocks, and raises UnavailableError when the store fails."""

    def __init__(self, storage: Storage) -> None:
        self.storage = storage

    def put(self, content: bytes, digest: str | None = None, owner: str | None = None) -> str:
        """Return the content's hash once the content is durable."""
        digest = digest or sha256(content).hexdigest()
        with _or_unavailable(_CANT_STORE):
            self.storage.put(_owned(owner, digest) if owner else digest, content)
        return digest

    def put_while_hashing(
        self, pieces: Iterable[bytes], find_digest: Callable[[], str], owner: str | None
    ) -> str:
        """Like `put`, but another thread finds the hash while the disk works."""
        digest = _HASHERS.submit(find_digest)
        with _or_unavailable(_CANT_STORE):
            self.storage.put_then_name(_folder_of(owner), pieces, digest.result)
        return digest.result()

    def get(self, digest: str, owner: str | None = None) -> bytes:
        """Return a shared blob or, failing that, the owner's."""
        with _or_unavailable(f"blob {digest}"):
            try:
                return _whole(self.storage.get(digest), digest)
            except FileNotFoundError:
                if owner is None:
                    raise
                return _whole(self.storage.get(_owned(owner, digest)), digest)

    def has(self, digest: str, owner: str) -> bool:
        with _or_unavailable(f"blob {digest}"):
            try:
                self.storage.read(_owned(owner, digest))
            except FileNotFoundError:
                return False
        return True

    def batch(self, owner: str | None = None) -> Batch:
        return Batch(self.storage, owner)

    def stream(self, digest: str, owner: str | None = None) -> Iterator[bytes]:
        """Yield what `get` returns, in pieces. Damage is noticed after the last of them."""
        with _or_unavailable(f"blob {digest}"):
            try:
                pieces = self.storage.read(name := digest)
            except FileNotFoundError:
                if owner is None:
                    raise
                pieces = self.storage.read(name := _owned(owner, digest))
            first = next(pieces, b"")
            if may_be_compact(first) and _hash(self.storage.read(name)) != digest:
                yield _whole(self.storage.get(name), digest)
                return
            seen = sha256()
            for piece in itertools.chain([first], pieces):
                seen.update(piece)
                yield piece
            if seen.hexdigest() != digest:
                raise _damaged(digest)

    def remove(self, owner: str) -> None:
        with _or_unavailable("blobs can't be removed"):
            self.storage.remove(f"{OWNED}/{owner}")

    def dump(self) -> Iterator[tuple[str, Iterator[bytes]]]:
        """Yield each blob's name and stored pieces, apart from those deleted meanwhile."""
        with _or_unavailable("the blobs can't be read"):
            for found in filter(None, map(_NAME.fullmatch, self.storage.names())):
                with contextlib.suppress(*[FileNotFoundError] if found["owner"] else []):
                    if _hash(self.storage.read(found[0])) != found["digest"]:
                        _whole(self.storage.get(found[0]), found["digest"])
                    yield found[0], self.storage.read(found[0])

    def load(self, blobs: Iterable[tuple[str, Iterable[bytes]]]) -> None:
        """Store blobs under the names that `dump` gave them."""
        for owner, group in itertools.groupby(blobs, lambda blob: _parse(blob[0])["owner"]):
            with contextlib.closing(self.batch(owner)) as batch:
                for name, stored in group:
                    digest, pieces = _parse(name)["digest"], iter(stored)
                    head = list(itertools.islice(pieces, _LARGEST_COMPACT_CHUNKS))
                    if head and may_be_compact(head[0]) and _expands_to(b"".join(head), digest):
                        self.put(b"".join(head), digest, owner)
                    elif batch.add(itertools.chain(head, pieces)) != digest:
                        raise _damaged(digest)
                batch.commit()


def _folder_of(owner: str | None) -> str:
    return f"{OWNED}/{owner}" if owner else ""


def _owned(owner: str, digest: str) -> str:
    return f"{OWNED}/{owner}/{digest}"


def _parse(name: str) -> re.Match[str]:
    if found := _NAME.fullmatch(name):
        return found
    raise InvalidError(f"{name[:200]!r} is not the name of a blob")


def _hash(pieces: Iterable[bytes]) -> str:
    seen = sha256()
    for piece in pieces:
        seen.update(piece)
    return seen.hexdigest()


def _expands_to(content: bytes, digest: str) -> bytes | None:
    """A ledger's payload may be stored compact, under the hash of its full form."""
    with contextlib.suppress(ValueError, TypeError, RecursionError):
        if sha256(payload := expand(content)).hexdigest() == digest:
            return payload
    return None


def _whole(content: bytes, digest: str) -> bytes:
    if sha256(content).hexdigest() == digest:
        return content
    if payload := _expands_to(content, digest):
        return payload
    raise _damaged(digest)


def _damaged(digest: str) -> UnavailableError:
    return UnavailableError(f"blob {digest} is damaged; restore it from a backup")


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

    return Blobs(Bucket(url, drafts=home / "drafts"))
