"""The line in which starts wait while the engine has no room for another container."""

import asyncio
import logging
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

from bashpar.fair_share import NOBODY, FairShare, current_entrant
from bashpar.sandbox.backend import NoRoomError

T = TypeVar("T")
logger = logging.getLogger(__name__)

RETRY_S = 0.5
WAIT_REASON = "waiting for room to start a container"

Waiting = Callable[[str], AbstractAsyncContextManager[object]]
"""Given a reason, and entered for as long as a start waits in line."""


@dataclass(frozen=True)
class _Claimant:
    ranked: bool
    waiting: Waiting


_NO_RUN = _Claimant(ranked=False, waiting=nullcontext)
_claimant = ContextVar("claimant", default=_NO_RUN)


@contextmanager
def starting_for(*, ranked: bool, waiting: Waiting) -> Iterator[None]:
    """Say what kind of run the block's containers are for, and those of the tasks it starts."""
    token = _claimant.set(_Claimant(ranked, waiting))
    try:
        yield
    finally:
        _claimant.reset(token)


def is_for_practice() -> bool:
    """A referee's sandbox isn't, whoever needs it first: it starts on nobody's behalf."""
    claimant = _claimant.get()
    return claimant is not _NO_RUN and not claimant.ranked and current_entrant() != NOBODY


class Line:
    """Ranked runs and judging go first. Within each class, entrants take turns."""

    def __init__(self, make_room: Callable[[], None]) -> None:
        self._make_room = make_room
        self._front = FairShare(2)
        self._waiting: Counter[bool] = Counter()
        """How many wait, by whether they are urgent."""

    def __len__(self) -> int:
        return self._waiting.total()

    async def through(self, attempt: Callable[[], Awaitable[T]], *, judging: bool) -> T:
        """Repeat the attempt until it raises no NoRoomError."""
        claimant = _claimant.get()
        urgent = judging or claimant.ranked
        if judging or not (self._waiting[True] if urgent else len(self)):
            try:
                return await attempt()
            except NoRoomError as error:
                logger.warning("%s: %s", WAIT_REASON, error)
        self._waiting[urgent] += 1
        self._make_room()
        try:
            async with claimant.waiting(WAIT_REASON):
                return await self._wait(attempt, urgent)
        finally:
            self._waiting[urgent] -= 1

    async def _wait(self, attempt: Callable[[], Awaitable[T]], urgent: bool) -> T:
        while True:
            async with self._front.turn(priority=not urgent):
                if urgent or not self._waiting[True]:
                    with suppress(NoRoomError):
                        return await attempt()
                await asyncio.sleep(RETRY_S)
