"""The numbers that a season may set. The defaults are season 1's."""

import math
from dataclasses import dataclass
from typing import Literal, get_args

from bashpar.errors import InvalidError

Enforcement = Literal["in-run", "at-scoring"]

_AT_LEAST_ONE = ("max_failures", "cap", "max_calls", "ranked_runs", "outage_seconds")
_AT_LEAST_ZERO = ("repeat_penalty", "par_allowance", "ledger_open_days")
_OPTIONAL_LIMITS = ("run_seconds", "idle_seconds")


@dataclass(frozen=True)
class Rules:
    enforcement: Enforcement = "in-run"
    """Whether a catastrophic room ends the run on the spot, or only scores the cap."""
    tweak_similarity: float = 0.85
    max_failures: int = 10
    """This many failed attempts in one room is catastrophic."""
    cap: int = 10
    """The worst that a room can score, and what an uncleared one does."""
    repeat_penalty: int = 2
    """Added for each attempt that is identical to an earlier one."""
    par_allowance: int = 2
    """Par is the minimal clear plus this."""
    run_seconds: int | None = 43_200
    idle_seconds: int | None = 3_600
    max_calls: int = 20_000
    ranked_runs: int = 10
    """For each entrant in a season. Repeats and void runs don't count."""
    ledger_open_days: int = 30
    repeat_window_hours: float = 24
    """How long a closing season still takes repeats."""
    outage_seconds: int = 21_600
    """A provider outage that lasts longer voids the run."""

    def __post_init__(self) -> None:
        if self.enforcement not in get_args(Enforcement):
            raise self._invalid("enforcement", "'in-run' or 'at-scoring'")
        limits = [name for name in _OPTIONAL_LIMITS if getattr(self, name) is not None]
        for least, names in ((1, [*_AT_LEAST_ONE, *limits]), (0, [*_AT_LEAST_ZERO])):
            for name in names:
                value = getattr(self, name)
                if type(value) is not int or value < least:
                    raise self._invalid(name, f"a whole number, {least} or more")
        if not (_is_number(self.tweak_similarity) and 0 < self.tweak_similarity <= 1):
            raise self._invalid("tweak_similarity", "above 0 and at most 1")
        if not (_is_number(self.repeat_window_hours) and self.repeat_window_hours >= 0):
            raise self._invalid("repeat_window_hours", "a number, 0 or more")

    def _invalid(self, name: str, wanted: str) -> InvalidError:
        return InvalidError(f"{name} must be {wanted}, not {getattr(self, name)!r}")


def _is_number(value: object) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


DEFAULT_RULES = Rules()
