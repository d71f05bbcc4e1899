"""Tells when heavy work that players wait for has the cores, so that audits can let it go first."""

import math
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager

_LULL_S = 0.25
"""A shorter pause is only that between two steps of a quick run."""


class Rush:
    def __init__(self, cores: int) -> None:
        # A piece of work keeps two cores busy: its container's, and the engine's or the manager's.
        self._enough, self._working = max(1, cores // 2), 0
        self._eased_at = -math.inf

    @contextmanager
    def joined(self) -> Iterator[None]:
        self._working += 1
        try:
            yield
        finally:
            if self._working == self._enough:
                self._eased_at = time.monotonic()
            self._working -= 1

    def is_on(self) -> bool:
        return self._working >= self._enough or time.monotonic() < self._eased_at + _LULL_S


RUSH = Rush(os.cpu_count() or 1)
"""There is one for the process, as the cores are the machine's."""
