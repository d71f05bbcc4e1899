"""The one place that decides who may see which part of a run, and who may do what."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from bashpar.errors import ForbiddenError, UnauthorizedError
from bashpar.rules.facts import Mode

Role = Literal["entrant", "auditor", "admin"]
Tier = Literal["free", "member", "unlimited"]
Power = Literal["compete", "oversee", "administer"]
Part = Literal[
    "total",  # The total score and the hashes.
    "film",  # Tool names, timing, attempt classes, verdicts, and the card room by room.
    "room",  # The brief and tools of the room being played.
    "ledger",  # With it go the film's arguments and results, and the snapshots.
    "seed",
    "bundle",  # The whole of it, which holds both the ledger and the seed.
    "give_up_reason",
    "agent_log",
]

DAY_SECONDS = 86_400

_POWERS: dict[Power, tuple[tuple[Role, ...], str]] = {
    "compete": (("entrant",), "admins and auditors don't compete; use an entrant's token"),
    "oversee": (("auditor", "admin"), "this needs an admin's or an auditor's token"),
    "administer": (("admin",), "this needs an admin's token"),
}


@dataclass(frozen=True)
class Viewer:
    """The holder of a token. Someone without one is None."""

    name: str
    role: Role
    tier: Tier


@dataclass(frozen=True, kw_only=True)
class Subject:
    """The run that someone asks to see."""

    owner: str
    mode: Mode
    live: bool
    opened_at: float
    """Seconds since the epoch."""
    ledger_open_days: int
    repeat_over: bool = False
    """The seed can't be played again: its repeat has ended unvoided, or the first run is void."""
    revealed: bool = False
    """The secret behind its seed is public: the season is closed, or the holdout retired."""


def has_power(viewer: Viewer | None, power: Power) -> bool:
    return viewer is not None and viewer.role in _POWERS[power][0]


def require_power(viewer: Viewer | None, power: Power | None) -> Viewer:
    """Without a power, any token will do."""
    if viewer is None:
        raise UnauthorizedError("this needs a token; `bashpar join CODE` gets one from an invite")
    if power and not has_power(viewer, power):
        raise ForbiddenError(_POWERS[power][1])
    return viewer


def may_see(viewer: Viewer | None, part: Part, run: Subject, now: float) -> bool:
    return refusal(viewer, part, run, now) is None


def require_sight(viewer: Viewer | None, part: Part, run: Subject, now: float) -> None:
    if reason := refusal(viewer, part, run, now):
        raise ForbiddenError(reason) if viewer else UnauthorizedError(reason)


def refusal(viewer: Viewer | None, part: Part, run: Subject, now: float) -> str | None:
    """Say why the part is hidden and when it opens, or None if it may be seen."""
    if part == "total" or has_power(viewer, "oversee"):
        return None
    if run.mode == "holdout" and not run.revealed:
        return "only a holdout run's total score and hashes are public until the holdout is retired"
    own = viewer is not None and viewer.name == run.owner
    ledger = _ledger_refusal(viewer.tier if viewer else "free", own, run, now)
    match part:
        case "film":
            return None
        case "room" | "agent_log":
            return None if own else "this is another entrant's run"
        case "ledger":
            return ledger
        case "give_up_reason":
            return None if own else ledger
        case "seed" if run.mode == "practice":
            return None if own else ledger
        case "seed":
            return _seed_refusal(run)
        case "bundle":
            return ledger or _seed_refusal(run)


def _ledger_refusal(tier: Tier, own: bool, run: Subject, now: float) -> str | None:
    if run.live and run.mode != "practice" and not own:
        return "a ranked run's ledger reaches no other entrant while the run is live"
    opens_at = run.opened_at + run.ledger_open_days * DAY_SECONDS
    own_now = own and (tier == "member" or run.mode == "practice")
    if now >= opens_at or tier == "unlimited" or own_now:
        return None
    sooner = "the member and unlimited tiers" if own else "the unlimited tier"
    date = f"{datetime.fromtimestamp(opens_at, UTC):%Y-%m-%d at %H:%M} UTC"
    return f"this ledger opens to everyone on {date}; {sooner} can pull it now"


def _seed_refusal(run: Subject) -> str | None:
    if run.mode == "practice" or (not run.live and (run.repeat_over or run.revealed)):
        return None
    return "a ranked run's seed and bundle open when its repeat is over or the season closes"
