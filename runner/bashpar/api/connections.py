"""Keeps the server's descriptors for those who are using them.

Behind a proxy all clients share one address, so a connection belongs to whoever's token it last
carried, or else to the public.
"""

import asyncio
import resource
from collections import defaultdict
from collections.abc import Iterable
from typing import Any

from bashpar.serving.protocol import BoundedHttp

PUBLIC = "(public)"
"""The owner of requests without a token. No entrant's name has brackets, so none can clash."""
STALL_S = 30
MAX_CONNECTIONS = 1536
_WANTED_DESCRIPTORS = 65_536
_LIGHT_BYTES = 8 << 10
_MAX_HEAVY = 128


def raise_descriptor_limit() -> int:
    """Return the new limit. The usual 1,024 is only there for programs that use `select`."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if soft == resource.RLIM_INFINITY or soft >= _WANTED_DESCRIPTORS:
        return _WANTED_DESCRIPTORS
    wanted = min(_WANTED_DESCRIPTORS, _WANTED_DESCRIPTORS if hard < 0 else hard)
    resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))
    return wanted


class Connection(BoundedHttp):
    owner = PUBLIC
    unsent_bytes = 0
    """What was still unsent at the last sweep for stalled connections."""

    def __init__(self, roster: "Connections", **options: Any) -> None:
        super().__init__(**options)
        self._roster = roster

    @property
    def working(self) -> bool:
        """We owe it an answer, and wait for nothing from its client."""
        owed = self.cycle is not None and not self.cycle.response_complete
        return owed and not (self.awaited or self.flow.write_paused)

    @property
    def awaited(self) -> bool:
        """We are ready for more of a request."""
        if not self.receiving or self.flow.read_paused:
            return False
        # A client that asked leave to send its body waits for us, until we answer.
        return not (self.cycle and self.cycle.waiting_for_100_continue)

    def check_unfinished(self, added_bytes: int) -> None:
        super().check_unfinished(added_bytes)
        if self.request_bytes > _LIGHT_BYTES:
            self._roster.note_heavy(self)

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._roster.add(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._roster.remove(self)
        super().connection_lost(exc)


class Connections:
    def __init__(self, descriptors: int) -> None:
        # The other half is for containers, providers, the database and files.
        self.limit = min(MAX_CONNECTIONS, descriptors // 2)
        self._open: dict[Connection, None] = {}
        """An ordered set, with the oldest connection first."""
        self._heavy: dict[Connection, None] = {}
        """Those that buffered much of an unfinished request, which no share counts yet."""

    def __len__(self) -> int:
        return len(self._open)

    def add(self, connection: Connection) -> None:
        self._open[connection] = None
        if len(self._open) > self.limit:
            self._make_room(self._open)

    def note_heavy(self, connection: Connection) -> None:
        self._heavy[connection] = None
        if len(self._heavy) > _MAX_HEAVY:
            self._heavy = {
                each: None for each in self._heavy if each.awaited and each.request_bytes
            }
        if len(self._heavy) > _MAX_HEAVY:
            self._make_room(self._heavy)

    def remove(self, connection: Connection) -> None:
        self._open.pop(connection, None)
        self._heavy.pop(connection, None)

    async def drop_stalled(self) -> None:
        """Sweep all connections each second, since a timer for each request would slow calls."""
        while True:
            await asyncio.sleep(1)
            for connection in list(self._open):
                unsent = connection.transport.get_write_buffer_size()
                unread = 0 < unsent == connection.unsent_bytes
                connection.unsent_bytes = unsent
                connection.quiet_s = connection.quiet_s + 1 if unread or connection.awaited else 0
                if connection.quiet_s > STALL_S:
                    self._drop(connection)

    def _make_room(self, among: Iterable[Connection]) -> None:
        """Drop the oldest idle connections of the owner who has the most idle ones."""
        spare = defaultdict(list)
        for connection in among:
            if connection.owner == PUBLIC or not connection.working:
                spare[connection.owner].append(connection)
        # Several at a time, so that a flood doesn't cost a pass over all for each newcomer.
        most = max(spare.values(), key=len)
        for connection in most[: 1 + len(most) // 16]:
            self._drop(connection)

    def _drop(self, connection: Connection) -> None:
        self.remove(connection)
        connection.transport.abort()
