"""Invites, tokens, roles and tiers."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

from bashpar.actions.action import action
from bashpar.errors import ForbiddenError
from bashpar.league.accounts import INVITE_DAYS, OPERATOR, Account, Accounts, Invite
from bashpar.league.admission import Allowance, allowance
from bashpar.league.seasons import Seasons
from bashpar.rules.access import Role, Tier, Viewer, has_power
from bashpar.store.database import Database
from bashpar.wire import Person

Days = Annotated[float, Field(gt=0, le=365, description="Until the code expires.")]


@dataclass(frozen=True)
class InviteRequest:
    name: str
    role: Role = "entrant"
    tier: Tier = "free"
    days: Days = INVITE_DAYS


@dataclass(frozen=True)
class InviteListRequest:
    people: Annotated[list[Person], Field(max_length=1000)]
    role: Role = "entrant"
    tier: Tier = "free"
    days: Days = INVITE_DAYS


@dataclass(frozen=True)
class ReadmitRequest:
    days: Days = INVITE_DAYS


@dataclass(frozen=True)
class Issued:
    token: str
    name: str


@dataclass(frozen=True)
class AccountChange:
    role: Role | None = None
    tier: Tier | None = None


@dataclass(frozen=True)
class Me:
    name: str
    role: Role
    tier: Tier
    season: str | None
    ranked_runs_left: int
    """On `main`, or without one the fewest on any course or task."""
    ranked_runs_left_on: dict[str, int]
    """By course and task. Empty for those who don't compete, and if the season takes no more."""
    baseline_next: list[str]
    """The courses on which the next ranked run would be the baseline."""


@action("administer")
def invite(accounts: Accounts, admin: Viewer, request: InviteRequest) -> Invite:
    """Make a code that one person can join with, once."""
    return accounts.invite(request.name, request.role, request.tier, request.days)


@action("administer")
def invite_list(accounts: Accounts, admin: Viewer, request: InviteListRequest) -> list[Invite]:
    """Make a code for each person; or, if any row is bad, name them all and invite no one."""
    return accounts.invite_all(request.people, request.role, request.tier, request.days)


@action()
def local_token(accounts: Accounts, viewer: Viewer) -> dict[str, str]:
    """Give the operator, who doesn't compete, a token of the entrant `local`."""
    if viewer != OPERATOR:
        raise ForbiddenError("only the server's operator plays as `local`")
    return {"token": accounts.local_token()}


@action()
def get_me(database: Database, seasons: Seasons, viewer: Viewer, season: str | None = None) -> Me:
    """Whose token this is, and what they have left in a season: by default the open one."""
    left = Allowance({}, [])
    season = season or seasons.current()
    if season:
        manifest = seasons.get(season).manifest
        is_open = manifest.ranked and not seasons.row(season).closing_at
        if is_open and has_power(viewer, "compete"):
            left = database.query(allowance, manifest, viewer.name)
    runs = left.runs_left
    on_main = runs.get("main", min(runs.values(), default=0))
    return Me(viewer.name, viewer.role, viewer.tier, season, on_main, runs, left.baseline_next)


@action()
def rotate_token(accounts: Accounts, viewer: Viewer) -> Issued:
    """Replace your token. The old one stops working."""
    return Issued(accounts.rotate(viewer.name), viewer.name)


@action()
def revoke_own_token(accounts: Accounts, viewer: Viewer) -> None:
    """Revoke your token. Only an admin can let you back in."""
    accounts.revoke(viewer.name)


@action("oversee")
def list_entrants(accounts: Accounts, overseer: Viewer) -> list[Account]:
    """Everyone who has joined or holds an invite."""
    return accounts.everyone()


@action("administer")
def change_entrant(accounts: Accounts, admin: Viewer, name: str, change: AccountChange) -> Viewer:
    """Change someone's role or tier."""
    return accounts.change(name, change.role, change.tier)


@action("administer")
def revoke_token(accounts: Accounts, admin: Viewer, name: str) -> None:
    """Revoke someone's token and their unused invite."""
    accounts.revoke(name)


@action("administer")
def readmit(accounts: Accounts, admin: Viewer, name: str, request: ReadmitRequest) -> Invite:
    """Make a code for someone whose token is lost or revoked. They keep their runs."""
    return accounts.readmit(name, request.days)
