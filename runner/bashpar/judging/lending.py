"""Lends the files of a large snapshot to a referee's sandbox, which asks for each by its hash."""

import asyncio
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager

from bashpar.kit.snapshot import FILES_SOCKET
from bashpar.sandbox.sandbox import Sandbox
from bashpar.sandbox.streams import Acceptor

ReadFile = Callable[[str], Iterator[bytes]]
"""Raises KeyError for a hash that isn't the snapshot's."""

_DIGEST_BYTES = 64


@asynccontextmanager
async def lending(sandbox: Sandbox, read: ReadFile) -> AsyncIterator[None]:
    """Leaving the block ends the loan, and raises whatever the store raised meanwhile.

    To the referee a store's fault looks like its own crash, which would fail the attempt.
    """
    lent: ReadFile | None = read
    faults: list[Exception] = []

    async def send(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            digest = (await reader.readexactly(_DIGEST_BYTES)).decode(errors="replace")
            pieces = lent(digest) if lent else iter(())
            while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
                writer.write(piece)
                await writer.drain()
        except (KeyError, ConnectionError, asyncio.IncompleteReadError):
            return
        except Exception as error:
            faults.append(error)

    acceptor = Acceptor(send)
    try:
        await sandbox.listen(FILES_SOCKET, acceptor)
        yield
    finally:
        lent = None
        acceptor.hang_up()
    if faults:
        raise faults[-1]
