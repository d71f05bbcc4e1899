"""What blobs need of the place that keeps them, and a local folder as such a place."""

import contextlib
import ctypes
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Protocol

from bashpar.home import sync_path, write_private, write_then_name

CHUNK_BYTES = 1 << 20
OWNED = "owned"
"""It holds a folder for each owner of blobs."""
_FILES_SYNCED_SINGLY = 32


class Storage(Protocol):
    """Raises OSError when it can't do as asked, and FileNotFoundError for a name that it lacks."""

    drafts: Path
    """A local folder for what is still being written."""

    def put(self, name: str, content: bytes) -> None: ...
    def put_then_name(self, folder: str, pieces: Iterable[bytes], name: Callable[[], str]) -> None:
        """Like `put`, but ask for the name as late as can be."""

    def adopt(self, drafts: Path, folder: str) -> None:
        """Make every file of a local folder durable in this one, under the name that it has."""

    def get(self, name: str) -> bytes: ...
    def read(self, name: str) -> Iterator[bytes]:
        """Open the blob at once, and return its pieces."""

    def names(self) -> Iterator[str]: ...
    def remove(self, folder: str) -> None: ...


class Folder:
    def __init__(self, root: Path) -> None:
        self._root = root
        self.drafts = root / "drafts"

    def put(self, name: str, content: bytes) -> None:
        path = self._root / name
        if path.exists():
            return
        make_folder(path.parent)
        write_private(path, content)

    def put_then_name(self, folder: str, pieces: Iterable[bytes], name: Callable[[], str]) -> None:
        make_folder(self._root / folder)
        write_then_name(self._root / folder, pieces, name)

    def adopt(self, drafts: Path, folder: str) -> None:
        target = self._root / folder
        make_folder(target)
        new = [name for name in os.listdir(drafts) if not os.path.exists(f"{target}/{name}")]
        if len(new) > _FILES_SYNCED_SINGLY:
            _sync_file_system(drafts)
        else:
            for name in new:
                sync_path(drafts / name)
        for name in new:
            os.rename(f"{drafts}/{name}", f"{target}/{name}")
        sync_path(target)

    def read(self, name: str) -> Iterator[bytes]:
        def pieces() -> Iterator[bytes]:
            with open(f"{self._root}/{name}", "rb", buffering=0) as file:
                yield b""
                yield from iter(lambda: file.read(CHUNK_BYTES), b"")

        next(opened := pieces())
        return opened

    def get(self, name: str) -> bytes:
        return (self._root / name).read_bytes()

    def names(self) -> Iterator[str]:
        for folder in self._root, *self._root.glob(f"{OWNED}/*"):
            with contextlib.suppress(FileNotFoundError):
                yield from (path.relative_to(self._root).as_posix() for path in folder.iterdir())

    def remove(self, folder: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            for path in (self._root / folder).iterdir():
                path.unlink(missing_ok=True)
            (self._root / folder).rmdir()


def make_folder(path: Path) -> None:
    if path.exists():
        return
    for folder in reversed([each for each in (path, *path.parents[:2]) if not each.exists()]):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        sync_path(folder.parent)


def _sync_file_system(path: Path) -> None:
    if sys.platform != "linux":
        os.sync()
        return
    folder = os.open(path, os.O_RDONLY)
    try:
        if ctypes.CDLL(None, use_errno=True).syncfs(folder):
            raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    finally:
        os.close(folder)
