"""How much time and memory a stranger's bundle may take."""

import math
import time
from dataclasses import dataclass

TIME_LIMIT_S = 3600.0
_KEPT_BYTES = 256 << 20
_COMPARED_BYTES = 1 << 20


class OverLimitError(Exception):
    """The audit stops, with no finding either way. The message names the limit."""


@dataclass
class Allowance:
    """The server's own audit has no limits, as it may leave no run undecided."""

    seconds: float = math.inf
    kept_bytes: float = math.inf
    """Of the pinned sources, the rooms and the goal calls, which an audit keeps in memory."""
    compared_bytes: float = math.inf
    """Of one attempt. Comparing two takes quadratic time."""

    def __post_init__(self) -> None:
        self._deadline = time.monotonic() + self.seconds
        self._kept = 0

    @classmethod
    def for_strangers(cls, seconds: float) -> "Allowance":
        return cls(seconds, _KEPT_BYTES, _COMPARED_BYTES)

    def seconds_left(self) -> float:
        if (left := self._deadline - time.monotonic()) <= 0:
            raise self.out_of_time()
        return left

    def out_of_time(self) -> OverLimitError:
        return OverLimitError(f"it takes over {self.seconds:g} seconds; raise --time-limit")

    def keep(self, size: int) -> None:
        self._kept += size
        if self._kept > self.kept_bytes:
            raise OverLimitError(f"its sources and attempts take over {self.kept_bytes:,} bytes")

    def compare(self, size: int) -> None:
        if size > self.compared_bytes:
            raise OverLimitError(f"one of its attempts takes over {self.compared_bytes:,} bytes")
