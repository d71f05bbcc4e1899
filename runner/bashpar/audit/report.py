"""What an audit finds, one check at a time."""

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass
from typing import Literal

Status = Literal["passed", "failed", "not made", "ruled"]
Conclusion = Literal["passed", "failed", "not re-graded"]

REGRADE_CHECKS = ("re-grade", "instance", "instruments", "verdict", "re-run")
"""The checks that need a sandbox."""

_SHOWN_CHARACTERS = 120


class DiffersError(Exception):
    """The evidence isn't what it should be. The message names the first thing that differs."""


class NotMadeError(Exception):
    """A check can't be made. The message says what it needs."""


@dataclass(frozen=True)
class Check:
    name: str
    status: Status
    detail: str
    subject: str = ""
    """Which room, attempt or run, where there is a check of this name for each."""
    room: int | None = None
    recorded: str | None = None
    """The outcome that the ledger records, in a check of one attempt."""

    def __str__(self) -> str:
        return f"{self.name}{f' ({self.subject})' if self.subject else ''}: {self.detail}"


# Evidence is untrusted, so a value of the wrong shape is a finding and not a crash.
_FINDINGS = (
    *(DiffersError, NotMadeError),
    *(ArithmeticError, LookupError, RecursionError, TypeError, ValueError),
)


def make(name: str, examine: Callable[[], str], subject: str = "") -> Check:
    """Make a check. `examine` returns what it proved, or raises one of the two errors above."""
    try:
        return Check(name, "passed", examine(), subject)
    except _FINDINGS as error:
        return _finding(name, error, subject)


async def make_later(name: str, examining: Awaitable[str], subject: str) -> Check:
    try:
        return Check(name, "passed", await examining, subject)
    except _FINDINGS as error:
        return _finding(name, error, subject)


def _finding(name: str, error: Exception, subject: str) -> Check:
    if isinstance(error, NotMadeError):
        return Check(name, "not made", str(error), subject)
    detail = str(error) if isinstance(error, DiffersError) else f"malformed: {str(error)[:300]}"
    return Check(name, "failed", detail, subject)


def expect(what: str, *, expected: object, found: object) -> None:
    """Raise DiffersError, naming the first key or position at which the two differ."""
    if expected == found:
        return
    if isinstance(expected, dict) and isinstance(found, dict) and expected.keys() == found.keys():
        for key in expected:
            expect(f"{what}.{key}", expected=expected[key], found=found[key])
    if isinstance(expected, list) and isinstance(found, list) and len(expected) == len(found):
        for index, (left, right) in enumerate(zip(expected, found, strict=True)):
            expect(f"{what}[{index}]", expected=left, found=right)
    raise DiffersError(f"{what}: expected {shown(expected)}, found {shown(found)}")


def shown(value: object) -> str:
    text = repr(value)
    return text if len(text) <= _SHOWN_CHARACTERS else f"{text[:_SHOWN_CHARACTERS]}..."


def failures(checks: Iterable[Check]) -> list[Check]:
    return [check for check in checks if check.status == "failed"]


def conclude(checks: Iterable[Check]) -> Conclusion:
    found = {(check.name, check.status) for check in checks}
    if any(status == "failed" for _, status in found):
        return "failed"
    return "not re-graded" if ("re-grade", "not made") in found else "passed"
