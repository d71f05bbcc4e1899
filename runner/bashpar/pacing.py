"""Spaces out one entrant's heavy work while others are playing, and only then."""

import asyncio
import math
import time

PLAYING_S = 3.0
"""How long an entrant counts as playing after they were last seen."""


class Presence:
    """Remembers the two entrants who were seen last, which tells anyone whether they are alone."""

    def __init__(self) -> None:
        self._latest: str | None = None
        self._latest_at = self._another_at = -math.inf

    def saw(self, entrant: str) -> None:
        if entrant != self._latest:
            self._latest, self._another_at = entrant, self._latest_at
        self._latest_at = time.monotonic()

    def alone_in_s(self, entrant: str) -> float:
        seen_at = self._another_at if entrant == self._latest else self._latest_at
        return max(seen_at + PLAYING_S - time.monotonic(), 0)


class Pace:
    """Past `burst_s` of it, the entrant's heavy work takes at most `share` seconds a second."""

    def __init__(self, presence: Presence, entrant: str, *, share: float, burst_s: float) -> None:
        self._presence, self._entrant = presence, entrant
        self._share, self._burst_s = share, burst_s
        self._paid_at = -math.inf

    def charge(self, seconds: float) -> None:
        if self._presence.alone_in_s(self._entrant):
            self._paid_at = max(self._paid_at, time.monotonic()) + seconds / self._share

    def wait_s(self) -> float:
        """Return how long the next piece of heavy work must wait, as things stand."""
        owed_s = self._paid_at - time.monotonic() - self._burst_s / self._share
        return min(max(owed_s, 0), self._presence.alone_in_s(self._entrant))

    async def wait(self) -> None:
        while wait_s := self.wait_s():
            # The loop rounds a shorter sleep down to none, which would spin.
            await asyncio.sleep(max(wait_s, 0.001))
