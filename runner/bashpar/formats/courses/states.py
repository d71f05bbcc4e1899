"""A seeded room's state, as a referee is given it.

A small state is one blob, which is one write to the disk. A large one is stored file by file, and
its referee is given the listing, and only those files that it reads.
"""

import asyncio
import contextlib
import tempfile
from collections.abc import Awaitable, Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from bashpar.formats.courses.room import Room
from bashpar.judging import snapshots
from bashpar.judging.lending import ReadFile
from bashpar.kit.packing import pack
from bashpar.sandbox.sandbox import SNAPSHOT_BYTES, RefusedError, Sandbox
from bashpar.store import trees
from bashpar.store.blobs import Blobs
from bashpar.store.storage import Folder
from bashpar.store.trees import Header, Tree

Take = Callable[[Tree | None, str | None], Awaitable[Tree]]
"""Stores a snapshot, given the one before it and the owner of its blobs."""

_TRIES = 3
"""A scan is repeated if a process is running, since it may only have been slow to stop."""


class RoomHeader(Header, frozen=True, kw_only=True):
    processes: list[dict[str, Any]]
    probes: dict[str, dict[str, Any]]
    trail: list[str]


@dataclass(frozen=True)
class State:
    packed: bytes
    files: ReadFile | None = None
    """Of a large state, which names its files by their hashes."""
    stored_as: str | None = None


def limit_bytes(room: Room) -> int:
    """Sparse files and hard links could otherwise make a snapshot far larger than its room."""
    if not room.file_by_file:
        return SNAPSHOT_BYTES
    return min(max(room.spec.limits.work_mb << 20, SNAPSHOT_BYTES), trees.MAX_BYTES)


async def capture(
    sandbox: Sandbox,
    room: Room,
    probes: Mapping[str, str],
    blobs: Blobs,
    make_room: Callable[[], Awaitable[object]] | None = None,
    keep: Callable[[Take], Awaitable[Tree]] = lambda take: take(None, None),
) -> State:
    """Run the probes, and copy the room with every process stopped. May raise RefusedError."""
    if not room.file_by_file:
        return State(await sandbox.snapshot(probes, make_room))
    request = await sandbox.probe(probes)
    with contextlib.suppress(RefusedError):
        return State(await sandbox.copy(request))
    if make_room:
        await make_room()

    async def describe() -> RoomHeader:
        return snapshots.parse_json(await sandbox.copy(request | {"files": False}), RoomHeader)

    scan = {"op": "list_work", "step": "scan", "tries": _TRIES}
    take = partial(snapshots.store, sandbox, blobs, describe, scan, max_bytes=limit_bytes(room))
    return await asyncio.to_thread(state_of, await keep(take))


def preserved_state(blobs: Blobs, digest: str, file_by_file: bool) -> State:
    """It blocks."""
    tree = Tree(blobs, digest)
    return state_of(tree) if file_by_file and tree.is_listing() else State(blobs.get(digest))


def state_of(tree: Tree) -> State:
    """It blocks."""
    header, nodes, targets, files = tree.header_as(RoomHeader), [], [], {}
    for entry in tree.entries():
        # As in a small state, a backslash stands for itself.
        path = entry.path.removeprefix("/work/").replace("\\x5c", "\\")
        node: dict[str, Any] = {"path": path, "kind": entry.kind, "mode": entry.mode}
        if entry.digest:
            files[entry.digest] = entry
            nodes.append(node | {"size": entry.size, "digest": entry.digest})
        else:
            targets.append(trees.unescaped(entry.target))
            nodes.append(node | {"size": len(targets[-1])})
    head = {"processes": header.processes, "probes": header.probes, "trail": header.trail}
    packed = pack({"nodes": nodes, **head}, targets)
    return State(packed, lambda digest: tree.content(files[digest]), tree.digest)


@contextlib.contextmanager
def scratch_blobs() -> Iterator[Blobs]:
    """A store for states that nobody keeps."""
    with tempfile.TemporaryDirectory(prefix="bashpar-") as folder:
        yield Blobs(Folder(Path(folder)))
