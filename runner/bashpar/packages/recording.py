"""Replies kept in the blob store. A recording is a blob that lists them, and its hash is its pin.

A reply is always fetched whole and unconditionally, so it also answers a HEAD, a range or a
revalidation that a client thinks of only at replay.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from weakref import WeakValueDictionary

import httpx2
import msgspec

from bashpar.errors import InvalidError, NotFoundError
from bashpar.packages import indexes
from bashpar.packages.replies import Reply, Source
from bashpar.store.blobs import Blobs

PIECE_BYTES = 2 << 20
_NEVER_CHANGES = re.compile(
    r"\.(?:whl|metadata|tar\.gz|tgz|deb|apk)$(?<!APKINDEX\.tar\.gz)|/by-hash/"
)
"""A package's file. An index is always fetched anew, or it could name files that are gone."""


class Stored(msgspec.Struct, frozen=True):
    status: int
    headers: dict[str, str]
    pieces: list[str]

    def reply(self, blobs: Blobs) -> Reply:
        async def body() -> AsyncIterator[bytes]:
            for piece in self.pieces:
                yield await asyncio.to_thread(blobs.get, piece)

        return Reply(self.status, self.headers, body())


Fetched = dict[tuple[str, str], Stored]
"""By URL and `Accept` header."""


class Recording(msgspec.Struct, frozen=True):
    pip: str | None = None
    npm: str | None = None
    """The registries that were in use, which a replay must name again."""
    replies: dict[str, dict[str, Stored]] = {}
    """By URL, and then by the `Accept` header."""
    version: int = 1


def load(blobs: Blobs, pin: str) -> Recording:
    try:
        recording = msgspec.json.decode(blobs.get(pin), type=Recording)
    except msgspec.DecodeError as error:
        raise InvalidError(f"{pin} is not a recording of packages: {error}") from None
    if recording.version != 1:
        raise InvalidError(f"the recording {pin} needs a newer bashpar; upgrade")
    return recording


def blobs_of(blobs: Blobs, pin: str) -> list[str]:
    """List every blob that a replay needs, the recording's own first."""
    variants = load(blobs, pin).replies.values()
    pieces = {piece for each in variants for stored in each.values() for piece in stored.pieces}
    return [pin, *sorted(pieces)]


class Replayed:
    def __init__(self, recording: Recording, blobs: Blobs) -> None:
        self._recording, self._blobs = recording, blobs

    @asynccontextmanager
    async def get(self, url: httpx2.URL, accept: str) -> AsyncIterator[Reply]:
        replies = self._recording.replies
        if not (variants := replies.get(indexes.key(url))):
            raise NotFoundError(f"{str(url)[:200]} is not among the recorded packages")
        reply = (variants.get(accept) or variants[min(variants)]).reply(self._blobs)
        if indexes.is_project_page(url, reply):
            page, kind = await reply.read(indexes.PAGE_BYTES), reply.headers["content-type"]
            page = await asyncio.to_thread(indexes.narrow, page, kind, url, replies)
            reply = Reply.of(page, kind)
        yield reply


class Recorded:
    """The first reply for a URL stands, and is served from the store as a replay will serve it."""

    def __init__(
        self, upstream: Source, recording: Recording, blobs: Blobs, files: Fetched
    ) -> None:
        self._recording, self._blobs = recording, blobs
        self._upstream, self._files = upstream, files
        self._fetching: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    @asynccontextmanager
    async def get(self, url: httpx2.URL, accept: str) -> AsyncIterator[Reply]:
        replies, key = self._recording.replies, indexes.key(url)
        async with self._fetching.setdefault(key, asyncio.Lock()):
            if accept not in replies.get(key, ()):
                if not (stored := self._files.get((key, accept))):
                    async with self._upstream.get(url, accept) as reply:
                        stored = await self._keep(reply)
                if stored.status == 200 and _NEVER_CHANGES.search(url.path):
                    self._files[key, accept] = stored
                replies.setdefault(key, {})[accept] = stored
        yield replies[key][accept].reply(self._blobs)

    async def save(self) -> str:
        return await self._put(msgspec.json.encode(self._recording, order="sorted"))

    async def _keep(self, reply: Reply) -> Stored:
        pieces, rest, size = [], bytearray(), 0
        async for chunk in reply.body:
            rest += chunk
            size += len(chunk)
            while len(rest) >= PIECE_BYTES:
                pieces.append(await self._put(bytes(rest[:PIECE_BYTES])))
                del rest[:PIECE_BYTES]
        if rest:
            pieces.append(await self._put(bytes(rest)))
        return Stored(reply.status, reply.headers | {"content-length": str(size)}, pieces)

    async def _put(self, content: bytes) -> str:
        return await asyncio.to_thread(self._blobs.put, content)
