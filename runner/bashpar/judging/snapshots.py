"""Streaming a sandbox's files into the blob store, and from there into another sandbox.

Only a page is in memory at a time. What the wrapper says is checked: its entries are parsed as
data, and each file is stored under the hash of the bytes that really came.
"""

import asyncio
import contextlib
import itertools
import json
from collections.abc import (
    AsyncIterator,
    Awaitable,
    Callable,
    Collection,
    Iterable,
    Iterator,
    Sequence,
)
from typing import Any, TypeVar

import msgspec

from bashpar.sandbox.backend import STOCK_FOLDER, SandboxWreckedError
from bashpar.sandbox.sandbox import RefusedError, Sandbox
from bashpar.store.blobs import Batch, Blobs
from bashpar.store.trees import (
    MAX_BYTES,
    MAX_ENTRIES,
    MAX_LISTING_BYTES,
    Entry,
    Header,
    Tree,
    listing,
)

T = TypeVar("T")
Piece = tuple[Entry, int, int]
"""A file, an offset in it and a length."""

_PAGE_BYTES = 1 << 20
_PAGE_PIECES = 1000
_LONGEST_SNAPSHOT_S = 1800


class Root(msgspec.Struct, frozen=True):
    path: str
    whole: bool = True
    """If not, only what has changed since the sandbox started. That needs `track`."""
    exclude: list[str] = []
    """Patterns, as tar's --exclude takes them."""


CHANGES = (Root("/", whole=False),)


class Running(Header, frozen=True):
    idle: bool = False
    """An entrypoint has got as far as the command that it was given."""


class _Page(msgspec.Struct):
    entries: list[Entry]
    more: bool


async def track(sandbox: Sandbox) -> None:
    """Note which files exist, so that a snapshot can say which were deleted."""
    async for _ in _pages(sandbox, {"step": "track"}):
        pass


async def running(sandbox: Sandbox) -> Running:
    """Describe what runs in the background of a sandbox with a writable root."""
    return _parse((await _ask(sandbox, {"op": "daemons"}))[0], Running)


async def take(
    sandbox: Sandbox,
    blobs: Blobs,
    roots: Sequence[Root] = CHANGES,
    *,
    daemons: bool = False,
    previous: Tree | None = None,
    owner: str | None = None,
) -> Tree:
    """Store a snapshot, with every process stopped. Take one of a sandbox at a time.

    What `previous` holds isn't fetched again; it must have the same owner, or none.

    Raises:
        RefusedError: the files pass a limit, or kept changing. Nothing is stored.
    """

    async def describe() -> Header:
        seen = await running(sandbox) if daemons else Header()
        return Header(daemons=seen.daemons, listening=seen.listening)

    scan = {"step": "scan", "roots": msgspec.to_builtins(roots)}
    return await store(sandbox, blobs, describe, scan, previous, owner, MAX_BYTES)


async def store(
    sandbox: Sandbox,
    blobs: Blobs,
    describe: Callable[[], Awaitable[Header]],
    scan: dict[str, Any],
    previous: Tree | None,
    owner: str | None,
    max_bytes: int,
) -> Tree:
    """Like `take`, given what makes the header and the request that begins the listing."""
    known = await asyncio.to_thread(previous.blobs) if previous else set()
    scan = scan | {"max_bytes": max_bytes, "max_entries": MAX_ENTRIES}
    async with _batch(blobs, owner) as contents, _batch(blobs, owner) as lines:
        await sandbox.freeze(True)
        try:
            header = await describe()
            if len(text := b"".join(listing([header]))) > _PAGE_BYTES:
                raise RefusedError("the processes' arguments and variables come to more than 1 MB")
            await asyncio.to_thread(lines.write, text)
            size = count = listed = 0
            async for entries in _pages(sandbox, scan):
                text = b"".join(listing(entries))
                size += sum(each.size for each in entries)
                count, listed = count + len(entries), listed + len(text)
                if size > max_bytes or count > MAX_ENTRIES or listed > MAX_LISTING_BYTES // 2:
                    raise RefusedError("the files, or their names, pass the limits of a snapshot")
                await _fetch(sandbox, _new(entries, known), contents)
                await asyncio.to_thread(lines.write, text)
        finally:
            if not sandbox.link.failure:
                await sandbox.freeze(False)
        await asyncio.to_thread(contents.commit)
        digest = await asyncio.to_thread(lines.end_blob)
        await asyncio.to_thread(lines.commit)
    return Tree(blobs, digest, owner)


async def restore(
    sandbox: Sandbox,
    tree: Tree,
    entries: Iterable[Entry] | None = None,
    stocked: Collection[str] = (),
) -> None:
    """Lay a snapshot, or some entries of it, over a sandbox's files. May raise RefusedError.

    The entries are read in a thread, so they may come straight from the store. `stocked` is the
    `stock` of the sandbox's spec.
    """
    large: list[Entry] = []

    def small() -> Iterator[Entry]:
        for entry in tree.entries() if entries is None else entries:
            if entry.digest in stocked:
                large.append(entry)
            else:
                yield entry

    await _send(sandbox, tree, small())
    await _send(sandbox, tree, [each for each in large if not await _copy_stocked(sandbox, each)])
    await arrange(sandbox, ())


async def arrange(sandbox: Sandbox, entries: Iterable[Entry]) -> None:
    """Make folders and links, and remove paths, without starting a process."""
    pieces = msgspec.to_builtins([(each, 0, 0) for each in entries])
    await _ask(sandbox, {"op": "tree", "step": "restore", "pieces": pieces, "last": True})


async def place(sandbox: Sandbox, path: str, mode: int, content: bytes) -> None:
    """Put a file of root's in the place of whatever has its path."""
    entry = {
        "path": path.replace("\\", "\\x5c"),
        "kind": "file",
        "mode": mode,
        "size": len(content),
    }
    for offset in range(0, len(content) or 1, _PAGE_BYTES):
        piece = content[offset : offset + _PAGE_BYTES]
        request = {"op": "tree", "step": "restore", "pieces": [(entry, offset, len(piece))]}
        await _ask(sandbox, request | {"last": True}, piece)


async def cut_links(sandbox: Sandbox, folder: str) -> None:
    """Remove the restored links that lead into a folder."""
    await _ask(sandbox, {"op": "tree", "step": "cut_links", "folder": folder})


async def _send(sandbox: Sandbox, tree: Tree, entries: Iterable[Entry]) -> None:
    pages, request = _filled_pages(tree, entries), {"op": "tree", "step": "restore", "last": False}
    while page := await asyncio.to_thread(next, pages, None):
        await _ask(sandbox, request | {"pieces": page[0]}, page[1])


async def _copy_stocked(sandbox: Sandbox, entry: Entry) -> bool:
    source = f"{STOCK_FOLDER}/{entry.digest}/{entry.digest}"
    request = {"op": "tree", "step": "copy", "source": source, "entry": msgspec.to_builtins(entry)}
    head, _ = await sandbox.link.request(request)
    return "error" not in head


def _new(entries: list[Entry], known: set[str]) -> Iterator[Entry]:
    for entry in entries:
        if entry.digest and entry.digest not in known:
            known.add(entry.digest)
            yield entry


def _in_pages(entries: Iterable[Entry]) -> Iterator[list[Piece]]:
    page: list[Piece] = []
    size = 0
    for entry in entries:
        for offset in range(0, entry.size or 1, _PAGE_BYTES):
            page.append((entry, offset, min(_PAGE_BYTES, entry.size - offset)))
            size += page[-1][2] + len(entry.path) + len(entry.target)
            if size >= _PAGE_BYTES or len(page) == _PAGE_PIECES:
                yield page
                page, size = [], 0
    if page:
        yield page


async def _fetch(sandbox: Sandbox, entries: Iterable[Entry], batch: Batch) -> None:
    for page in _in_pages(entries):
        pieces = [(entry.path, offset, size) for entry, offset, size in page]
        _, body = await _ask(sandbox, {"op": "tree", "step": "read", "pieces": pieces})
        await asyncio.to_thread(_store, page, memoryview(body), batch)


def _store(page: list[Piece], body: memoryview, batch: Batch) -> None:
    for entry, offset, size in page:
        piece, body = body[:size], body[size:]
        batch.write(piece)
        if len(piece) != size or (offset + size == entry.size and batch.end_blob() != entry.digest):
            raise RefusedError(f"{entry.path[:200]} changed while the room was stopped")


def _filled_pages(tree: Tree, entries: Iterable[Entry]) -> Iterator[tuple[Any, bytes]]:
    content: Iterator[bytes] = iter(())
    held = bytearray()
    for page in _in_pages(entries):
        body = bytearray()
        for entry, offset, size in page:
            if not offset:
                content = tree.content(entry)
            # Reading past the last piece is what has the store check the file's hash.
            for chunk in content if len(held) <= size else ():
                held += chunk
                if len(held) > size:
                    break
            body += held[:size]
            del held[:size]
        yield msgspec.to_builtins(page), bytes(body)


async def _pages(sandbox: Sandbox, request: dict[str, Any]) -> AsyncIterator[list[Entry]]:
    deadline = asyncio.get_running_loop().time() + _LONGEST_SNAPSHOT_S
    for step in itertools.chain([request], itertools.repeat({"step": "more"})):
        page = _parse((await _ask(sandbox, {"op": request.get("op", "tree"), **step}))[0], _Page)
        yield page.entries
        if not page.more:
            return
        if asyncio.get_running_loop().time() > deadline:
            raise RefusedError(f"copying the files took more than {_LONGEST_SNAPSHOT_S} s")


async def _ask(
    sandbox: Sandbox, request: dict[str, Any], body: bytes = b""
) -> tuple[dict[str, Any], bytes]:
    head, body = await sandbox.link.request(request, body)
    if "error" in head:
        raise RefusedError(str(head["error"]))
    return head, body


def _parse(head: dict[str, Any], kind: type[T]) -> T:
    return parse_json(json.dumps(head).encode(), kind)


def parse_json(text: bytes, kind: type[T]) -> T:
    try:
        return msgspec.json.decode(text, type=kind)
    except (ValueError, msgspec.ValidationError) as error:
        raise SandboxWreckedError(f"the wrapper sent nonsense: {error}") from None


@contextlib.asynccontextmanager
async def _batch(blobs: Blobs, owner: str | None) -> AsyncIterator[Batch]:
    batch = await asyncio.to_thread(blobs.batch, owner)
    try:
        yield batch
    finally:
        await asyncio.to_thread(batch.close)
