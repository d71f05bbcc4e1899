"""The score of a progress goal: the mean of the whole run's XP rate and its best 15 minutes."""

import math
from collections.abc import Iterable

from bashpar.errors import InvalidError

PERIOD_SECONDS = 900
HOUR_SECONDS = 3600


class Progress:
    """The XP curve of one run, scored as it grows, in constant amortised time for each point.

    The curve starts at no XP at second 0 and runs straight from point to point, so the best period
    is exactly 15 minutes long however unevenly the points fall. XP once earned stays earned.
    """

    def __init__(self) -> None:
        self._seconds = [0.0]
        self._xp = [0.0]
        self._opening = 0
        """The first point at which no whole period has opened yet."""
        self._best_gain = 0.0
        self._before_last_point = (self._opening, self._best_gain)

    def add(self, play_seconds: float, xp_earned: float) -> None:
        """Add the XP earned since the start, as seen at this time of the play clock."""
        if not (math.isfinite(play_seconds) and math.isfinite(xp_earned)):
            raise InvalidError(f"progress takes finite numbers, got ({play_seconds}, {xp_earned})")
        if play_seconds < self._seconds[-1]:
            raise InvalidError(
                f"the play clock went back from {self._seconds[-1]} s to {play_seconds} s; "
                "give the samples in order"
            )
        xp_earned = max(xp_earned, self._xp[-1])
        if play_seconds == self._seconds[-1] and len(self._seconds) > 1:
            if xp_earned == self._xp[-1]:
                return
            # The clock is paused, so this XP was earned before the pause and saved late.
            del self._seconds[-1], self._xp[-1]
            self._opening, self._best_gain = self._before_last_point
        self._before_last_point = (self._opening, self._best_gain)
        self._seconds.append(play_seconds)
        self._xp.append(xp_earned)
        self._try_periods_closing_in_last_stretch()

    @property
    def best_rate(self) -> float:
        """XP per hour in the best period. A shorter run counts as one whole period."""
        return self._best_gain * HOUR_SECONDS / PERIOD_SECONDS

    def score(self, over_seconds: float = 0) -> float:
        """Score the run so far, spreading its XP over at least `over_seconds`."""
        seconds = max(self._seconds[-1], over_seconds, PERIOD_SECONDS)
        return (self._xp[-1] * HOUR_SECONDS / seconds + self.best_rate) / 2

    def _try_periods_closing_in_last_stretch(self) -> None:
        # A period's gain changes linearly as it slides, so the best has an edge on a point.
        last = len(self._seconds) - 1
        latest_opening = self._seconds[last] - PERIOD_SECONDS
        while self._opening < last and self._seconds[self._opening] <= latest_opening:
            closing_xp = self._xp_at(self._seconds[self._opening] + PERIOD_SECONDS, before=last)
            self._best_gain = max(self._best_gain, closing_xp - self._xp[self._opening])
            self._opening += 1
        opening_xp = self._xp_at(latest_opening, before=self._opening) if self._opening else 0
        self._best_gain = max(self._best_gain, self._xp[last] - opening_xp)

    def _xp_at(self, second: float, *, before: int) -> float:
        """Read the curve on the stretch that leads up to the point `before`."""
        start, end = self._seconds[before - 1], self._seconds[before]
        low, high = self._xp[before - 1], self._xp[before]
        return low + (high - low) * (second - start) / (end - start)


def progress_score(points: Iterable[tuple[float, float]], over_seconds: float = 0) -> float:
    """Score pairs of play seconds and XP earned since the start, in XP per hour.

    No rate is taken over less than 15 minutes. For a run that ended early without meeting its goal,
    pass the time limit as `over_seconds`.
    """
    progress = Progress()
    for play_seconds, xp_earned in points:
        progress.add(play_seconds, xp_earned)
    return progress.score(over_seconds)
