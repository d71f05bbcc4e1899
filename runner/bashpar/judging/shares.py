"""What all judging shares on one manager, and how much of each an entrant may hold."""

import os
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, nullcontext
from dataclasses import dataclass, field

from bashpar.fair_share import FairShare, current_entrant
from bashpar.pacing import Pace, Presence

_CORES = max(2, os.cpu_count() or 2)
_ENTRANTS_AT_FULL_SHARE = 3
_LONG_CALLS_SHARE, _BURST_S = 0.1, 5.0
"""Of the cores, for one entrant while others are being judged."""


def _share_of(each: int) -> FairShare:
    return FairShare(_ENTRANTS_AT_FULL_SHARE * each, each=each)


@dataclass(frozen=True)
class Shares:
    calls: FairShare = field(default_factory=lambda: _share_of(min(_CORES, 8)))
    """Calls of a referee or generator, each in a sandbox to itself."""
    containers: FairShare = field(default_factory=lambda: _share_of(min(_CORES, 8)))
    """Grading containers, and the rooms in which a referee is proved."""
    slices: FairShare = field(default_factory=lambda: FairShare(_CORES // 2 + 1, each=_CORES // 2))
    """A second of running, for a call that has had its first."""
    presence: Presence = field(default_factory=Presence)
    paces: dict[str, Pace] = field(default_factory=dict)
    large: FairShare = field(default_factory=lambda: FairShare(2, each=1))
    """Attempts whose snapshot or outputs take up much of the manager's memory."""
    copies: FairShare = field(default_factory=lambda: _share_of(2))
    """Snapshots that are being streamed into the store."""
    verifiers: FairShare = field(default_factory=lambda: _share_of(min(_CORES, 8)))
    """Containers that run a task's tests, which may take far longer than any other grading."""
    comparisons: FairShare = field(default_factory=lambda: _share_of(1))
    """Threads that classify an attempt."""

    def apart(self) -> "Shares":
        """Return shares with sandboxes of their own, on the same cores and in the same memory."""
        return Shares(
            slices=self.slices, presence=self.presence, paces=self.paces, large=self.large
        )

    def pace(self) -> Pace:
        """Return the pace of the current entrant's slices."""
        entrant = current_entrant()
        fresh = Pace(self.presence, entrant, share=_CORES * _LONG_CALLS_SHARE, burst_s=_BURST_S)
        return self.paces.setdefault(entrant, fresh)

    @asynccontextmanager
    async def headroom(self) -> AsyncIterator["Headroom"]:
        async with AsyncExitStack() as held:
            yield Headroom(self, held)


class Headroom:
    """One attempt's claim on the manager's memory. It starts small, and is given back whole."""

    def __init__(self, shares: Shares, held: AsyncExitStack) -> None:
        self._shares, self._held = shares, held
        self._large = False

    async def enlarge(self) -> None:
        """Wait until this attempt may hold more than SMALL_BYTES."""
        if not self._large:
            await self._held.enter_async_context(self._shares.large.turn())
            self._large = True

    def container(self) -> AbstractAsyncContextManager[None]:
        """A large attempt doesn't wait, since those in the containers may be waiting for it."""
        return nullcontext() if self._large else self._shares.containers.turn()
