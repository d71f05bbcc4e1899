"""Samples one world's characters, with one read for all that are due together."""

import asyncio
from collections.abc import Callable, Mapping
from typing import Generic, TypeVar

from bashpar.errors import NotFoundError
from bashpar.rules.samples import Sample

RequestT = TypeVar("RequestT")

SAMPLE_KIND = "sample"
"""Of the ledger entry that holds one."""
_GATHER_SECONDS = 0.005


class CharacterGoneError(NotFoundError):
    """The character was deleted, which its player can do."""


class Judge(Generic[RequestT]):
    """`read` blocks, takes requests by guid, and is never called twice at once."""

    def __init__(self, read: Callable[[Mapping[int, RequestT]], Mapping[int, Sample]]) -> None:
        self._read = read
        self._due: dict[int, RequestT] = {}
        self._next: asyncio.Task[Mapping[int, Sample]] | None = None
        self._reading = asyncio.Lock()

    async def sample(self, guid: int, request: RequestT) -> Sample:
        """Raise CharacterGoneError, or whatever `read` raises."""
        self._due[guid] = request
        self._next = self._next or asyncio.create_task(self._read_all_due())
        samples = await asyncio.shield(self._next)
        if guid not in samples:
            raise CharacterGoneError("the character has been deleted")
        return samples[guid]

    async def _read_all_due(self) -> Mapping[int, Sample]:
        await asyncio.sleep(_GATHER_SECONDS)
        async with self._reading:
            due, self._due, self._next = self._due, {}, None
            return await asyncio.to_thread(self._read, due)
