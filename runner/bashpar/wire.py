"""What the API and the client exchange about a run. Plain dataclasses keep the client light."""

from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class OpenRequest:
    course: str = "main"
    """A course or a world task."""
    mode: Literal["practice", "ranked"] = "practice"
    seed: str | int | None = None
    """Practice only. A random one by default."""
    nonce: str | None = None
    """Ranked only: the entrant's share of the seed."""
    repeat_of: str | None = None
    season: str | None = None
    """The open one by default."""
    room: str | None = None
    """Practice only: play this room alone. NAME:2 is its second appearance in the course."""
    dials: dict[str, int] | None = None
    """For that room, in place of the season's."""


@dataclass(slots=True)
class CallRequest:
    tool: str
    args: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    input_schema: dict[str, Any]
    goal: bool = False
    """Each call of it is one Ƀash."""


@dataclass(frozen=True)
class RoomView:
    name: str
    brief: str
    tools: list[Tool]
    index: int = 0
    minimal: int | None = None


@dataclass(slots=True)
class Left:
    calls: int
    seconds: int | None
    """None when there is no time cap."""
    idle_seconds: int | None


@dataclass(frozen=True)
class RoomCard:
    name: str
    to_par: int | None
    """None until the room is finished."""
    label: str
    par: int | None = None
    """None for a room that wasn't reached."""
    outcomes: list[str] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    cleared: bool = False
    seconds: float | None = None


@dataclass(frozen=True)
class Scorecard:
    status: str
    to_par: int | None
    """None for a void run or a world task."""
    seconds: float
    rooms: list[RoomCard]


@dataclass(frozen=True)
class SignedReceipt:
    """The server's signed word for a run's ledger, up to a verdict or the end."""

    seq: int
    head: str
    mode: str
    manifest_sha256: str
    signature: str


@dataclass(frozen=True)
class RunView:
    id: str
    season: str
    manifest_sha256: str
    course: str
    mode: str
    status: str
    """`live`, or how the run ended."""
    to_par: int | None
    card: Scorecard
    seq: int
    head: str
    room: RoomView | None = None
    left: Left | None = None
    reason: str | None = None
    seed: str | None = None
    """The name of a practice run's seed."""
    publication: str = "pending"
    result: dict[str, Any] | None = None
    """A world task's."""
    signed: list[SignedReceipt] | None = None
    """The receipt of the run's end."""


@dataclass(slots=True)
class CallReply:
    seq: int
    head: str
    """With `seq`, a receipt: the hash of the ledger entry that holds this result."""
    output: str
    exit_code: int | None
    truncated: bool
    size: int | None
    """Of the whole output in bytes, also what was cut off."""
    notice: str | None
    """What the manager adds: that the command was killed, or its output cut."""
    verdict: str | None
    status: str
    room: RoomView | None
    """The next room, when this call opened it."""
    left: Left | None
    signed: list[SignedReceipt] | None = field(default=None, kw_only=True)
    """The receipts of a verdict, and of the run's end if it has come."""

    @property
    def text(self) -> str:
        """The reply as a person or a model should read it."""
        lines = [self.output.removesuffix("\n")] if self.output else []
        if self.exit_code:
            lines.append(f"[exit code {self.exit_code}]")
        if self.notice:
            lines.append(f"[{self.notice}]")
        if self.verdict:
            lines.append(f"[verdict: {self.verdict}]")
        if self.status != "live":
            lines.append(f"[the run is over: {self.status}]")
        return "\n".join(lines)


@dataclass(frozen=True)
class NominationRequest:
    agent: str
    """NAME@VERSION, or NAME for whichever version is the newest when a round starts."""


@dataclass(frozen=True)
class Nomination:
    nominated: str | None
    """With none, the latest submission plays."""
    agent: str
    """The NAME@VERSION that would play now."""
    unfit: str | None = None
    """Why a holdout would leave that agent out."""


@dataclass(frozen=True)
class DiskUsage:
    quota_bytes: int
    used_bytes: int
    """Also counts what has been deleted, until its space is free."""
    practice_runs: int
    practice_bytes: int
    """Their ledgers, snapshots and agents' logs."""
    agent_bytes: int
    """Uploads and builds."""

    def __str__(self) -> str:
        return f"{self.used_bytes / 1e6:,.1f} MB of {self.quota_bytes / 1e6:,.1f} MB"


@dataclass(frozen=True)
class Person:
    """A row of a list of people to invite."""

    row: int
    name: str
    role: str = ""
    tier: str = ""
    surplus: bool = False
    """The row had more cells than its header, so the others may be misplaced."""


@dataclass(frozen=True)
class Match:
    """A ledger entry that holds the text that was searched for."""

    run: str
    entrant: str
    season: str
    course: str
    mode: str
    seq: int
    kind: str
    """`call` for a command or other arguments, and else the kind of its answer."""
    excerpt: str


@dataclass(frozen=True)
class SearchPage:
    matches: list[Match]
    next: str | None
    """Send it as `after` to go on, even if this page is empty. None once all is searched."""
