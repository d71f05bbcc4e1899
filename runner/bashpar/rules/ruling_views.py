"""What the API and the client exchange about a season's rulings."""

from dataclasses import dataclass
from typing import Literal

from bashpar.rules.previews import Preview
from bashpar.rules.rulings import SeasonRuling

AmendmentState = Literal["judging", "ready", "in force", "failed", "cancelled"]


@dataclass(frozen=True)
class Motion:
    """A ruling that an admin asks for. An amendment takes a referee, and is proposed apart."""

    kind: Literal["strike", "lift", "withdraw", "move-baseline"]
    reason: str
    """It is signed and public."""
    entrant: str | None = None
    run: str | None = None
    """`strike` and `lift` take an entrant or a run; `move-baseline`, the new baseline's run."""
    room: str | None = None
    """For `withdraw`: a room's name, or its place in the course from 1."""
    course: str | None = None
    """Needed only if several courses have that room."""


@dataclass(frozen=True)
class RulingView:
    ruling: SeasonRuling
    room_names: list[str]
    """Empty while the course is sealed."""
    sha256: str
    text: str
    """The exact text that is signed and hashed."""
    signature: str


@dataclass(frozen=True)
class Ruled:
    ruling: RulingView
    changes: Preview


@dataclass(frozen=True)
class AmendmentView:
    id: str
    season: str
    course: str
    room: str
    reason: str
    admin: str
    state: AmendmentState
    confirmed: bool
    """It takes effect as soon as every run is judged. Otherwise it then waits, `ready`."""
    judged: int
    runs: int
    """Those that have attempts to judge again."""
    problem: str | None
    """Why it failed, or what the judging waits for."""
    changes: Preview | None
    """Once it is ready, what it would change; once in force, what it did."""
    ruling: int | None
