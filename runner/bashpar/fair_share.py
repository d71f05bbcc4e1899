"""Shares out something scarce, so that no entrant can use it up or keep another waiting long."""

import asyncio
import heapq
import itertools
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

NOBODY = ""
"""Whose the installation's own work is. It takes its turns as one more entrant would."""

_entrant: ContextVar[str] = ContextVar("entrant", default=NOBODY)


def current_entrant() -> str:
    return _entrant.get()


@contextmanager
def on_behalf_of(entrant: str) -> Iterator[None]:
    """Charge the block's turns to this entrant, and those of the tasks that it starts."""
    token = _entrant.set(entrant)
    try:
        yield
    finally:
        _entrant.reset(token)


@dataclass(order=True)
class _Bid:
    priority: float
    arrival: int
    size: int = field(compare=False)
    granted: asyncio.Future[None] = field(compare=False)


@dataclass
class _Account:
    held: int = 0
    bids: list[_Bid] = field(default_factory=list)
    """A heap."""


class FairShare:
    """A semaphore of `slots`, of which one entrant holds at most `each`: by default, half.

    The lowest priority goes first, then the entrant who holds least, then each in rotation.
    """

    def __init__(self, slots: int, *, each: int | None = None) -> None:
        self._free = slots
        self._each = each or slots // 2
        if not 0 < self._each < slots:
            raise ValueError("an entrant must be able to hold some of the slots, and never all")
        self._accounts: dict[str, _Account] = {}
        """Of those who hold or wait, by when they came or last gave a turn back."""
        self._arrivals = itertools.count()

    @asynccontextmanager
    async def turn(self, *, size: int = 1, priority: float = 0) -> AsyncIterator[None]:
        """Hold `size` slots for the current entrant, or all that one may hold if that is fewer."""
        entrant = current_entrant()
        granted = asyncio.get_running_loop().create_future()
        bid = _Bid(priority, next(self._arrivals), min(size, self._each), granted)
        account = self._accounts.setdefault(entrant, _Account())
        heapq.heappush(account.bids, bid)
        self._deal()
        try:
            await granted
            yield
        finally:
            if not granted.cancelled():
                account.held -= bid.size
                self._free += bid.size
                self._accounts[entrant] = self._accounts.pop(entrant, account)
            self._deal()

    def waiting(self) -> int:
        """Count the current entrant's turns that haven't begun, for refusing a long queue."""
        return len(self._accounts.get(current_entrant(), _Account()).bids)

    def _deal(self) -> None:
        while (entrant := self._next()) is not None:
            account = self._accounts[entrant]
            # Smaller bids wait behind one that doesn't fit yet, or they could starve it.
            if account.bids[0].size > self._free:
                return
            bid = heapq.heappop(account.bids)
            account.held += bid.size
            self._free -= bid.size
            bid.granted.set_result(None)

    def _next(self) -> str | None:
        claims = {}
        for entrant, account in list(self._accounts.items()):
            bids = account.bids
            while bids and bids[0].granted.cancelled():
                heapq.heappop(bids)
            if bids and account.held + bids[0].size <= self._each:
                claims[entrant] = (bids[0].priority, account.held)
            elif not bids and not account.held:
                del self._accounts[entrant]
        return min(claims, key=claims.__getitem__, default=None)
