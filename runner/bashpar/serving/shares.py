"""Each entrant's share of the manager's memory and time. Past it, only their own requests wait.

A request takes from the pools in the order in which `Share` lists them, so none waits in a circle.
"""

import asyncio
import contextlib
import time
from collections import deque
from collections.abc import AsyncIterator
from contextvars import ContextVar
from typing import Self

from bashpar.errors import BusyError
from bashpar.pacing import Pace, Presence

SMALL_BYTES = 16 << 10
"""Anything up to this size goes uncounted, since the number of requests bounds it."""
_BULK_SHARE, _BULK_BURST_S = 0.15, 1.0
_MOST_S_A_BYTE = 0.03 / (1 << 20)


class Bulk:
    """Charges an entrant for the manager's CPU time while it holds their large data.

    The time can't be told apart from what others use meanwhile, so the charge stops at the most
    that so many bytes can cost.
    """

    def __init__(self, presence: Presence, entrant: str) -> None:
        self._pace = Pace(presence, entrant, share=_BULK_SHARE, burst_s=_BULK_BURST_S)
        self._held, self._most_s, self._since = 0, 0.0, 0.0

    def change(self, size: int) -> None:
        now = time.process_time()
        used_s = min(now - self._since, self._most_s)
        self._pace.charge(used_s)
        self._held, self._since = self._held + size, now
        self._most_s = self._most_s - used_s + max(size, 0) * _MOST_S_A_BYTE if self._held else 0

    async def wait(self) -> None:
        if self._pace.wait_s():
            await self._pace.wait()
            self._since = time.process_time()


class Pool:
    """Bytes, lent in the order of asking. What is larger than the pool has it to itself."""

    def __init__(self, megabytes: int, bulk: Bulk | None = None) -> None:
        self.capacity = megabytes << 20
        self.lent = 0
        self._bulk = bulk
        self._waiting: deque[tuple[int, asyncio.Future[None]]] = deque()

    def try_take(self, size: int) -> bool:
        if self._waiting or not self._fits(size):
            return False
        self._lend(size)
        return True

    async def take(self, size: int) -> None:
        granted = asyncio.get_running_loop().create_future()
        self._waiting.append((size, granted))
        self.give(0)
        try:
            await granted
            # The wait comes after the grant, or all who queue would pass it before any had paid.
            if self._bulk:
                await self._bulk.wait()
        except asyncio.CancelledError:
            self.give(0 if granted.cancelled() else size)
            raise

    def give(self, size: int) -> None:
        self._lend(-size)
        while self._waiting:
            wanted, granted = self._waiting[0]
            if not granted.cancelled():
                if not self._fits(wanted):
                    return
                self._lend(wanted)
                granted.set_result(None)
            self._waiting.popleft()

    @contextlib.asynccontextmanager
    async def borrowed(self, size: int) -> AsyncIterator[None]:
        await self.take(size)
        try:
            yield
        finally:
            self.give(size)

    def _lend(self, size: int) -> None:
        self.lent += size
        if size and self._bulk:
            self._bulk.change(size)

    def _fits(self, size: int) -> bool:
        return not self.lent or self.lent + size <= self.capacity


class Share:
    """Sizes are as sent. While they are worked on, the copies come to a few times as much."""

    def __init__(self, name: str, most_requests: int, presence: Presence) -> None:
        self.name, self.most_requests, self.requests = name, most_requests, 0
        self.presence, bulk = presence, Bulk(presence, name)
        self.bodies = Pool(24, bulk)
        """Holds requests' bodies until they are answered."""
        self.values = Pool(48, bulk)
        """Holds what those bodies decode to, beyond their text."""
        self.results = Pool(16, bulk)
        """Holds calls' results on their way from the sandbox to the ledger."""
        self.replies = Pool(64, bulk)
        """Holds replies until the caller has read them."""
        self.archives = Pool(32, bulk)
        """Holds built agents on their way into a container."""
        self.attempts = Pool(32)
        """What live runs remember of their rooms' attempts, in memory. Nothing waits for it."""


class Shares:
    def __init__(self, most_requests: int) -> None:
        self.most_requests = most_requests
        self._shares: dict[tuple[str, bool], Share] = {}
        self._presence = Presence()

    def of(self, entrant: str, *, holdout: bool = False) -> Share:
        """A holdout has its own share, or its agent could signal to its owner by filling theirs."""
        if (entrant, holdout) not in self._shares:
            self._shares[entrant, holdout] = Share(entrant, self.most_requests, self._presence)
        return self._shares[entrant, holdout]


class Loans:
    """What one request has borrowed. Inside the block, `current_loans` finds it."""

    __slots__ = ("_sizes", "_token", "open", "share")

    def __init__(self, share: Share) -> None:
        self.share, self.open = share, True
        self._sizes: dict[Pool, int] = {}

    def __enter__(self) -> Self:
        self._token = _current.set(self)
        self.share.presence.saw(self.share.name)
        return self

    def __exit__(self, *_: object) -> None:
        _current.reset(self._token)
        self.open = False
        while self._sizes:
            pool, size = self._sizes.popitem()
            pool.give(size)

    def size(self, pool: Pool) -> int:
        return self._sizes.get(pool, 0)

    def try_take(self, pool: Pool, size: int) -> bool:
        if taken := pool.try_take(size):
            self._sizes[pool] = self.size(pool) + size
        return taken

    async def take(self, pool: Pool, size: int) -> None:
        """Wait for a loan of this size, in place of any earlier one from the pool."""
        self.resize(pool, 0)
        await pool.take(size)
        if self.open:
            self._sizes[pool] = self.size(pool) + size
        else:
            pool.give(size)

    def resize(self, pool: Pool, size: int) -> None:
        """Make the loan match what is really held, without waiting."""
        if self.open:
            held, self._sizes[pool] = self.size(pool), size
            pool.give(held - size)


class CountedLoans(Loans):
    """The loans of a request that counts towards its entrant's limit of requests at once."""

    __slots__ = ()

    def __enter__(self) -> Self:
        share = self.share
        if share.requests >= share.most_requests:
            raise BusyError(f"the limit is {share.most_requests} requests at once for one entrant")
        share.requests += 1
        return super().__enter__()

    def __exit__(self, *_: object) -> None:
        self.share.requests -= 1
        super().__exit__()


_current: ContextVar[Loans | None] = ContextVar("loans", default=None)


def current_loans() -> Loans | None:
    """None outside a request, and in a task that has outlived the request that started it."""
    loans = _current.get()
    return loans if loans and loans.open else None
