"""What a referee is given, and what it returns."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from bashpar.kit.mistakes import require_list
from bashpar.kit.snapshot import Snapshot

Outcome = Literal["cleared", "accepted", "failed"]


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    feedback: str


def cleared(feedback: str = "The room is cleared.") -> Verdict:
    return Verdict("cleared", feedback)


def accepted(feedback: str) -> Verdict:
    """A needed step of a room whose minimal clear takes several."""
    return Verdict("accepted", feedback)


def failed(feedback: str) -> Verdict:
    return Verdict("failed", feedback)


@dataclass(frozen=True)
class Case:
    """One test of the entrant's program. Only stdin, args and files reach its container."""

    name: str
    expected: Any
    stdin: str | bytes = b""
    args: Sequence[str] = ()
    files: Mapping[str, str | bytes] = field(default_factory=dict)

    def __post_init__(self) -> None:
        require_list("Case.args", self.args)


@dataclass(frozen=True)
class Result:
    """What the entrant's program did on one case."""

    case: Case
    exit_code: int | None
    """None when it ran out of time, or was not run because an earlier case did."""
    stdout: str
    stderr: str


@dataclass(frozen=True)
class Earlier:
    args: Mapping[str, Any]
    outcome: Outcome


@dataclass(frozen=True)
class Submission:
    """One goal action that passed its schema and the evidence gate."""

    args: Mapping[str, Any]
    snapshot: Snapshot
    earlier: Sequence[Earlier] = ()
    """The attempts before it in this room."""
    results: Sequence[Result] = ()
    """One for each case of this attempt's suite, in a room with a program."""
