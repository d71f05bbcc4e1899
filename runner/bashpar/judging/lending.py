"""Lends the files of a large snapshot to a referee's sandbox, which asks for each by its hash."""

import asyncio
from collections.abc import Callable, Iterator

from bashpar.kit.snapshot import FILES_SOCKET
from bashpar.sandbox.sandbox import Sandbox
from bashpar.sandbox.streams import Acceptor

ReadFile = Callable[[str], Iterator[bytes]]
"""Raises KeyError for a hash that isn't the snapshot's."""

_DIGEST_BYTES = 64


class Lending:
    """Leaving its `with` block ends the loan, and raises whatever the store raised meanwhile.

    To the referee a store's fault looks like its own crash, which would fail the attempt.
    """

    def __init__(self, read: ReadFile) -> None:
        self._read: ReadFile | None = read
        self._acceptor = Acceptor(self._send)
        self._fault: Exception | None = None

    def __enter__(self) -> "Lending":
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self._read = None
        self._acceptor.hang_up()
        if self._fault and kind is None:
            raise self._fault

    async def offer(self, sandbox: Sandbox) -> None:
        await sandbox.listen(FILES_SOCKET, self._acceptor)

    async def _send(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            digest = (await reader.readexactly(_DIGEST_BYTES)).decode(errors="replace")
            pieces = self._read(digest) if self._read else iter(())
            while (piece := await asyncio.to_thread(next, pieces, None)) is not None:
                writer.write(piece)
                await writer.drain()
        except (KeyError, ConnectionError, asyncio.IncompleteReadError):
            return
        except Exception as error:
            self._fault = error
