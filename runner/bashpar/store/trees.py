"""Snapshots of any size, kept as a listing and one blob for each file's content.

A listing is JSON Lines: a `Header`, then an `Entry` for each path, parents first. Its hash names
the snapshot. In a path, a backslash and bytes that aren't UTF-8 are written as `\\xNN`.
"""

import contextlib
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from hashlib import sha256
from typing import Annotated, Literal, Protocol, TypeVar

import msgspec
from msgspec import Meta

from bashpar.errors import InvalidError
from bashpar.kit import Node
from bashpar.store.blobs import Blobs

MAX_BYTES = 2 << 30
MAX_ENTRIES = 200_000
MAX_LISTING_BYTES = 128 << 20
_BLOCK_BYTES = 4096
_LINE_BYTES = 16 << 20
_SUMMARY_CHARACTERS = 48_000
_SHOWN_FILE_BYTES = 16_000
_NAME = r"(?!\.\.?(?:/|\Z))(?:[^/\\\0]|\\x(?:5c|[89a-f][0-9a-f]))+"
_PATH = re.compile(rf"(?!/(?:proc|sys|dev|\.bashpar)(?:/|\Z))(?:/{_NAME})+")
_Id = Annotated[int, Meta(ge=0, lt=2**32)]
_Text = Annotated[str, Meta(max_length=16_384)]


class Entry(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    path: _Text
    kind: Literal["file", "dir", "link", "fifo", "gone", "socket", "other", "unreadable"]
    """Only a seeded room has the last three, which are never restored."""
    mode: Annotated[int, Meta(ge=0, le=0o7777)] = 0
    uid: _Id = 0
    gid: _Id = 0
    mtime_ns: int = 0
    size: Annotated[int, Meta(ge=0, le=MAX_BYTES)] = 0
    digest: Annotated[str, Meta(pattern=r"\A[0-9a-f]{64}\Z")] | None = None
    target: _Text = ""
    inode: _Id = 0
    """Files with the same number, other than 0, are hard links to each other."""
    xattrs: dict[str, str] | None = None

    def __post_init__(self) -> None:
        if not _PATH.fullmatch(self.path):
            raise ValueError(f"{self.path[:200]!r} is not a path that a snapshot may hold")
        if (self.kind == "file") != bool(self.digest) or (self.size and not self.digest):
            raise ValueError(f"{self.path[:200]!r} must have content if it is a file, or else none")

    def is_under(self, folder: str) -> bool:
        return f"{self.path}/".startswith(f"{folder.rstrip('/')}/")

    def differs_from(self, other: "Entry") -> bool:
        """Times don't count."""
        return msgspec.structs.replace(self, mtime_ns=other.mtime_ns, inode=other.inode) != other


class Daemon(msgspec.Struct, frozen=True):
    argv: Annotated[list[str], Meta(min_length=1)]
    user: str
    env: dict[str, str] = {}
    program: str | None = None
    cwd: str | None = None


class Header(msgspec.Struct, frozen=True):
    version: Literal[1] = 1
    daemons: Annotated[list[Daemon], Meta(max_length=64)] = []
    listening: list[str] = []
    """TCP ports, and the paths of unix sockets."""


HeaderT = TypeVar("HeaderT", bound=Header)


class Source(Protocol):
    """Where blobs are read from: the store, or a bundle."""

    def stream(self, digest: str, owner: str | None = None) -> Iterator[bytes]: ...


@dataclass(frozen=True)
class Tree:
    """A stored snapshot. Every method blocks, and raises InvalidError if the listing is wrong."""

    source: Source
    digest: str
    owner: str | None = None

    def is_listing(self) -> bool:
        """A seeded room's small snapshot is one blob, which begins in another way."""
        return next(self.source.stream(self.digest, self.owner), b"").startswith(b'{"version":')

    def header(self) -> Header:
        return self.header_as(Header)

    def header_as(self, kind: type[HeaderT]) -> HeaderT:
        with _or_invalid():
            return msgspec.json.decode(next(self._lines(), b""), type=kind)

    def entries(self) -> Iterator[Entry]:
        decoder, size = msgspec.json.Decoder(Entry), 0
        with _or_invalid():
            for count, line in enumerate(itertools.islice(self._lines(), 1, None), start=1):
                size += (entry := decoder.decode(line)).size
                if count > MAX_ENTRIES or size > MAX_BYTES:
                    raise ValueError("it passes the limits of a snapshot")
                yield entry

    def content(self, entry: Entry) -> Iterator[bytes]:
        size = 0
        for piece in self.source.stream(entry.digest, self.owner) if entry.digest else ():
            size += len(piece)
            if size > entry.size:
                break
            yield piece
        if size != entry.size:
            raise InvalidError(f"a snapshot's listing has the wrong size for {entry.path[:200]!r}")

    def blobs(self) -> set[str]:
        """Return the hash of every blob that a copy of the snapshot needs."""
        return {self.digest, *(each.digest for each in self.entries() if each.digest)}

    def bytes_beyond(self, other: "Tree | None") -> int:
        """Count what storing this snapshot adds to another. Each blob takes whole disk blocks."""
        known = other.blobs() if other else set()
        sizes = {each.digest: each.size for each in self.entries() if each.digest}
        sizes[self.digest] = sum(map(len, self.source.stream(self.digest, self.owner)))
        new = (size for digest, size in sizes.items() if digest not in known)
        return sum(math.ceil(size / _BLOCK_BYTES) * _BLOCK_BYTES for size in new)

    def _lines(self) -> Iterator[bytes]:
        rest, size = b"", 0
        for piece in self.source.stream(self.digest, self.owner):
            *lines, rest = (rest + piece).split(b"\n")
            size += len(piece)
            if len(rest) > _LINE_BYTES or size > MAX_LISTING_BYTES:
                raise ValueError("it is too long")
            yield from lines


@contextlib.contextmanager
def _or_invalid() -> Iterator[None]:
    try:
        yield
    except (ValueError, msgspec.DecodeError, RecursionError) as error:
        raise InvalidError(f"a snapshot's listing can't be read: {error}") from None


def unescaped(text: str) -> bytes:
    """Return the bytes of a path or a link's target."""
    return re.sub(rb"\\x([0-9a-f]{2})", lambda it: bytes([int(it[1], 16)]), text.encode())


def listing(lines: Iterable[Header | Entry]) -> Iterator[bytes]:
    encoder, pending = msgspec.json.Encoder(), iter(lines)
    while page := list(itertools.islice(pending, 1000)):
        yield encoder.encode_lines(page)


def store_nodes(blobs: Blobs, folder: str, nodes: Mapping[str, Node]) -> Tree:
    """Store files and folders as the snapshot of a folder that root owns."""
    entries = [Entry(folder, "dir", 0o755)]
    with contextlib.closing(blobs.batch()) as batch:
        for name, node in sorted(nodes.items()):
            path = f"{folder}/{name}".replace("\\", "\\x5c")
            if node.kind == "file":
                digest = batch.add([node.content])
                entries.append(
                    Entry(path, "file", node.mode, size=len(node.content), digest=digest)
                )
            else:
                entries.append(Entry(path, "dir", node.mode))
        digest = batch.add(listing([Header(), *entries]))
        batch.commit()
    return Tree(blobs, digest)


def differences(old: Tree, new: Tree) -> Iterator[tuple[Entry | None, Entry | None]]:
    """Yield each path's two entries where they differ. None means that it is as in the image."""
    before = {each.path: each for each in old.entries()}
    for entry in new.entries():
        earlier = before.pop(entry.path, None)
        if earlier is None or entry.differs_from(earlier):
            yield earlier, entry
    yield from ((each, None) for each in before.values())


def summarise(tree: Tree, *, first: str = "/", ignored: re.Pattern[str]) -> dict[str, str]:
    """Describe the changes in under 64 KB, as an attempt's arguments.

    Keys say which files changed and values what they hold, so the same work gives the same
    arguments and a small edit gives similar ones. Files under `first` are the first to be shown
    whole, and those for which there is no space count by one hash together.
    """
    summary, space, rest = {}, _SUMMARY_CHARACTERS, None
    for is_first in True, False:
        for entry in tree.entries():
            if entry.is_under(first) != is_first or ignored.search(entry.path):
                continue
            key = f"{entry.path} {entry.kind} {entry.mode:o} {entry.uid}:{entry.gid}"
            key += f" {sorted(entry.xattrs.items())}" if entry.xattrs else ""
            value = entry.digest or entry.target
            if entry.digest and entry.size <= min(space, _SHOWN_FILE_BYTES) and not rest:
                with contextlib.suppress(UnicodeDecodeError):
                    value = b"".join(tree.content(entry)).decode()
            space -= len(encoded := msgspec.json.encode({key: value}))
            if space >= 0:
                summary[key] = value
            else:
                (rest := rest or sha256()).update(encoded)
    return summary | ({"other files": rest.hexdigest()} if rest else {})
