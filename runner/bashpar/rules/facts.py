"""What the league's rules know of a run. The database and a season's export both supply it."""

from dataclasses import dataclass
from typing import Literal

Mode = Literal["practice", "ranked", "holdout"]
Publication = Literal["pending", "held", "published"]


@dataclass(frozen=True, kw_only=True)
class RunFacts:
    id: str
    entrant: str
    course: str
    mode: Mode
    number: int
    """Orders an entrant's runs by when they opened."""
    status: str
    """`live`, or how the run ended."""
    publication: Publication = "pending"
    """Pending until the replay audit ends, and held while a failed one waits for a ruling."""
    to_par: int | None = None
    cleared: tuple[bool, ...] = ()
    """For each room of the course, reached or not, whether its pass stands."""
    seconds: float = 0
    repeat_of: str | None = None
    tokens: int | None = None
    """Measured by the gateway."""
    reported_tokens: int | None = None
    """The entrant's own count, which never ranks."""
    cost_usd: float | None = None
    outage: bool = False
    abandoned: bool = False
    """Given up, or left until the idle limit ended it."""

    @property
    def void(self) -> bool:
        return self.status == "void"

    @property
    def counts(self) -> bool:
        """Whether this is one of the entrant's tries for a number. A repeat only confirms one."""
        return self.mode != "practice" and not self.void and self.repeat_of is None

    @property
    def correctable(self) -> bool:
        """Whether it has a published score, for an amendment or a withdrawal to change."""
        scored = self.publication == "published" and self.to_par is not None
        return scored and self.mode != "practice" and not self.void
