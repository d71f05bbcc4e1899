"""Where a live run stands."""

import asyncio
import contextlib
from collections.abc import Iterator
from typing import Literal, get_args

Last = Literal["ending", "voiding", "leaving"]
"""`leaving` lets the run go, still live, for another manager to take up."""


_LAST = frozenset(get_args(Last))


class Phase:
    """From `opening` a run goes to `playing`, at times to `waiting` and back, and to a last phase.

    It waits between rooms and during a pause. Calls that arrive then, or while it opens, are held.
    """

    def __init__(self) -> None:
        self.name: Literal["opening", "playing", "waiting"] | Last = "opening"
        self._waits = 0
        self._settled = asyncio.Event()

    @property
    def over(self) -> bool:
        return self.name in _LAST

    def play(self) -> None:
        self._change("waiting" if self._waits else "playing")

    def finish(self, last: Last) -> None:
        self._change(last)

    @contextlib.contextmanager
    def waiting(self) -> Iterator[None]:
        self._count_waits(+1)
        try:
            yield
        finally:
            self._count_waits(-1)

    async def settled(self) -> None:
        """Return once the run is playing, or over."""
        await self._settled.wait()

    def _count_waits(self, step: int) -> None:
        self._waits += step
        if self.name != "opening":
            self.play()

    def _change(self, name: Literal["playing", "waiting"] | Last) -> None:
        if self.over:
            return
        self.name = name
        if name == "waiting":
            self._settled.clear()
        else:
            self._settled.set()
