"""What the payload of each kind of ledger entry holds. docs/bundle.md lists their metas too."""

from typing import Any, Literal, TypedDict

import msgspec

from bashpar.errors import InvalidError
from bashpar.rules.facts import Mode
from bashpar.rules.settings import Rules

MAX_REASON_CHARACTERS = 2000
IDLE_REASON = "no call came within the idle limit"

End = Literal[
    "cleared", "catastrophic", "gave_up", "out_of_time", "out_of_budget", "wrecked", "void", "died"
]


class Alone(TypedDict):
    """The one room of its course that a practice run plays."""

    index: int
    dials: dict[str, int]
    """Those that differ from the season's."""


class Opening(msgspec.Struct, frozen=True, kw_only=True):
    """`open`: all that a score needs besides the entries that follow."""

    season: str
    manifest_sha256: str
    format: str
    course: str
    mode: Mode
    entrant: str
    number: int
    """Among the entrant's runs of the season, from 1; 0 in practice."""
    serial: int | None
    """Among all the season's runs but practice, from 1."""
    nonce: str
    """The entrant's nonce; in practice, the seed that they named; in a holdout, empty."""
    repeat_of: str | None
    seed_sha256: str
    backend: str
    agent: dict[str, Any] | None
    rules: Rules
    rooms: list[str]
    alone: Alone | None = None
    rulings: int = 0
    """How many the season had when the run opened. It is played under their amendments."""

    def stored(self, manifest: bytes) -> dict[str, Any]:
        """Return the payload. Its rules are the manifest's own, without settings added since."""
        payload = msgspec.structs.asdict(self) | {"rules": msgspec.json.decode(manifest)["rules"]}
        if self.alone is None:
            del payload["alone"]
        if not self.rulings:
            del payload["rulings"]
        return payload


class RoomOpened(msgspec.Struct, frozen=True, kw_only=True):
    """`room`"""

    digest: str
    brief: str
    artifact: str | None
    """The chain artifact of the room before."""


class Called(msgspec.Struct, frozen=True, gc=False):
    """`call`"""

    tool: str
    args: dict[str, Any]


class Answered(msgspec.Struct, frozen=True, omit_defaults=True, gc=False):
    """`result`, or `refusal` for a call that failed its schema."""

    output: str
    exit_code: int | None = None
    size: int | None = None
    truncated: bool = False
    notice: str | None = None
    raw: bytes | None = None
    """The output's bytes, when they aren't UTF-8. If they were sent raw, `output` is empty."""


class Judged(msgspec.Struct, frozen=True, kw_only=True):
    """`verdict`: the result of a goal call."""

    output: str
    work: dict[str, str]
    snapshot: str | None
    """A blob's hash. None when no snapshot could be taken, which is a failed attempt."""
    outputs: str | None
    """The hash of what the entrant's program printed."""
    artifact: str | None


class Noted(msgspec.Struct, frozen=True):
    """`pause`, `resume` and `end`"""

    reason: str


def require_reason(reason: str) -> None:
    if not reason.strip() or len(reason) > MAX_REASON_CHARACTERS or "\0" in reason:
        raise InvalidError(f"a reason has 1 to {MAX_REASON_CHARACTERS} characters, and no NUL")
