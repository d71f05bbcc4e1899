"""The numbers that a season may set, and the version of the scorer that it pins.

A field's default is what a stored manifest or ledger means by leaving the field out, so it never
changes. To add a setting, give it the default that old seasons were played under, and put the
value for new seasons in DEFAULT_RULES.
"""

import sys
from dataclasses import dataclass, fields
from typing import Annotated, Literal, get_args

import msgspec
from msgspec import Meta

from bashpar.errors import InvalidError

NEWEST_SCORER = 2

Enforcement = Literal["in-run", "at-scoring"]
BaselineRule = Literal["first-run", "first-official"]
LeadBoard = Literal["growth", "absolute", "tokens"]
_Positive = Annotated[int, Meta(ge=1, description="a whole number, 1 or more")]
_Count = Annotated[int, Meta(ge=0, description="a whole number, 0 or more")]
_Limit = Annotated[_Positive | None, Meta(description="a whole number, 1 or more")]
_Seeds = Annotated[int, Meta(ge=0, le=100, description="a whole number from 0 to 100")]
_Share = Annotated[float, Meta(gt=0, le=1, description="above 0 and at most 1")]
_Hours = Annotated[float, Meta(ge=0, le=sys.float_info.max, description="a number, 0 or more")]


@dataclass(frozen=True)
class Rules:
    enforcement: Annotated[Enforcement, Meta(description="'in-run' or 'at-scoring'")] = "in-run"
    """Whether a catastrophic room ends the run on the spot, or only scores the cap."""
    tweak_similarity: _Share = 0.85
    max_failures: _Positive = 10
    """This many failed attempts in one room is catastrophic."""
    cap: _Positive = 10
    """The worst that a room can score, and what an uncleared one does."""
    repeat_penalty: _Count = 2
    """Added for each attempt that is identical to an earlier one."""
    par_allowance: _Count = 2
    """Par is the minimal clear plus this."""
    run_seconds: _Limit = 43_200
    idle_seconds: _Limit = 3_600
    max_calls: _Positive = 20_000
    ranked_runs: _Positive = 10
    """For each entrant; see `quota_per_course`. Repeats and void runs don't count."""
    ledger_open_days: _Count = 30
    repeat_window_hours: _Hours = 24
    """How long a closing season still takes repeats."""
    outage_seconds: _Positive = 21_600
    """A provider outage that lasts longer voids the run."""
    baseline: Annotated[BaselineRule, Meta(description="'first-official' or 'first-run'")] = (
        "first-run"
    )
    """The first official run, or a better ranked one before it; or else simply the first run."""
    lead_board: Annotated[LeadBoard, Meta(description="'growth', 'absolute' or 'tokens'")] = (
        "growth"
    )
    """The board that the site and `bashpar board` open with."""
    round_seeds: _Seeds = 0
    """The fresh seeds in each round of a holdout. With 0 there are no rounds, and one seed."""
    scorer: _Positive = 1
    """The version of the rules' logic. The properties below are all that it decides."""

    def __post_init__(self) -> None:
        require_known_scorer(self.scorer)
        for field in fields(self):
            value = getattr(self, field.name)
            try:
                msgspec.convert(value, field.type)
            except msgspec.ValidationError:
                wanted = get_args(field.type)[-1].description
                raise InvalidError(f"{field.name} must be {wanted}, not {value!r}") from None

    @property
    def numbers_by_value(self) -> bool:
        """Whether 100 and 100.0 are the same in an attempt."""
        return self.scorer >= 2

    @property
    def quota_per_course(self) -> bool:
        """Whether each course and task has `ranked_runs` of its own, or all share them."""
        return self.scorer >= 2


def require_known_scorer(scorer: object) -> None:
    if isinstance(scorer, int) and scorer > NEWEST_SCORER:
        raise InvalidError(
            f"the season pins scorer {scorer}, and this bashpar knows them only up to "
            f"{NEWEST_SCORER}; upgrade it"
        )


DEFAULT_RULES = Rules(baseline="first-official", round_seeds=5, scorer=NEWEST_SCORER)
"""Those of a season that is frozen today and sets nothing."""
