"""Zip files: writing one as a stream, and reading one that anybody may have made.

Nothing is ever unpacked by its name, so a path in an archive never reaches the file system.
"""

import io
import re
import stat
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import IO, Any

from bashpar.audit.record import Signed
from bashpar.audit.report import DiffersError, shown

Member = tuple[str, Iterable[bytes]]

CHUNK_BYTES = 256 << 10
LINE_BYTES = 128 << 20
# At the level used here, deflate shrinks nothing by more than 230 to 1; at its best, by 1,030.
_MOST_EXPANSION = 300
_ANY_ARCHIVE_BYTES = 32 << 20
_SIGNATURE = re.compile(rb"[0-9a-f]{128}\n")
_DAMAGE = zipfile.BadZipFile, zlib.error, EOFError, NotImplementedError, OverflowError, ValueError


def document_members(name: str, document: Signed) -> list[Member]:
    return [
        (f"{name}.json", [document.body]),
        (f"{name}.sig", [f"{document.signature}\n".encode()]),
    ]


def stream_zip(members: Iterable[Member]) -> Iterator[bytes]:
    sink = _Sink()
    with zipfile.ZipFile(sink, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, pieces in members:
            with archive.open(name, "w", force_zip64=True) as member:
                for piece in pieces:
                    member.write(piece)
                    if len(sink.waiting) >= CHUNK_BYTES:
                        yield sink.take()
    yield sink.take()


class _Sink(io.RawIOBase):
    def __init__(self) -> None:
        self.waiting = bytearray()

    def write(self, data: Any) -> int:
        self.waiting += data
        return len(data)

    def take(self) -> bytes:
        taken, self.waiting = bytes(self.waiting), bytearray()
        return taken


class Archive:
    """Every method raises DiffersError, with the name of what it refuses."""

    def __init__(self, file: IO[bytes]) -> None:
        self._size = file.seek(0, io.SEEK_END)
        try:
            self._zip = zipfile.ZipFile(file)
        except (*_DAMAGE, OSError) as error:
            raise DiffersError(f"this is not a whole zip file: {error}") from None
        self.names = {member.filename for member in self._zip.infolist() if not member.is_dir()}

    def vet(self, limits: Mapping[str, int]) -> None:
        """Allow only plain files whose names match these patterns, each within its size."""
        seen: set[str] = set()
        room = _ANY_ARCHIVE_BYTES + _MOST_EXPANSION * self._size
        for member in self._zip.infolist():
            name, kind = member.orig_filename, stat.S_IFMT(member.external_attr >> 16)
            limit = next((limits[each] for each in limits if re.fullmatch(each, name)), None)
            room -= member.file_size
            if limit is None:
                problem = "no such path belongs here"
            elif kind not in (0, stat.S_IFDIR if member.is_dir() else stat.S_IFREG):
                problem = "it is a link or a special file"
            elif name in seen:
                problem = "it is there twice"
            elif member.file_size > limit or room < 0:
                problem = f"it unpacks to {member.file_size} bytes, as an archive bomb does"
            elif member.flag_bits & 1 or member.compress_type not in (0, zipfile.ZIP_DEFLATED):
                problem = "it is encrypted, or compressed by something other than deflate"
            else:
                seen.add(name)
                continue
            raise DiffersError(f"{shown(name)} is refused: {problem}")

    def chunks(self, name: str) -> Iterator[bytes]:
        with self._open(name) as member:
            while chunk := member.read(CHUNK_BYTES):
                yield chunk

    def read(self, name: str) -> bytes:
        # Asked for all at once, zipfile would inflate past the size that the archive declares.
        return b"".join(self.chunks(name))

    def lines_of(self, name: str) -> Iterator[bytes]:
        with self._open(name) as member:
            readline = io.BufferedReader(member, CHUNK_BYTES).readline  # type: ignore[type-var]
            while line := readline(LINE_BYTES):
                if len(line) == LINE_BYTES:
                    raise DiffersError(f"{name} has a line of over {LINE_BYTES >> 20} MB")
                yield line

    def document(self, name: str) -> Signed:
        body, signature = self.read(f"{name}.json"), self.read(f"{name}.sig")
        if not _SIGNATURE.fullmatch(signature):
            raise DiffersError(f"{name}.sig is not a signature")
        return Signed(body, signature.decode().strip())

    @contextmanager
    def _open(self, name: str) -> Iterator[IO[bytes]]:
        if name not in self.names:
            raise DiffersError(f"{name[:200]} is missing")
        try:
            with self._zip.open(name) as member:
                yield member
        except (*_DAMAGE, OSError) as error:
            raise DiffersError(f"{name} is damaged: {error}") from None
