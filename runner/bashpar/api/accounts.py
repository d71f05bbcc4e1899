"""Invites, tokens, roles and tiers."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from bashpar.api.bodies import BoundedRoute
from bashpar.api.callers import Admin, Overseer, ServiceDep, SignedIn
from bashpar.errors import ForbiddenError
from bashpar.league.accounts import INVITE_DAYS, OPERATOR, Account, Invite
from bashpar.league.admission import Allowance, allowance
from bashpar.rules.access import Role, Tier, Viewer, has_power

router = APIRouter(prefix="/v1", tags=["accounts"], route_class=BoundedRoute)

Days = Annotated[float, Field(gt=0, le=365, description="Until the code expires.")]


@dataclass(frozen=True)
class InviteRequest:
    name: str
    role: Role = "entrant"
    tier: Tier = "free"
    days: Days = INVITE_DAYS


@dataclass(frozen=True)
class ReadmitRequest:
    days: Days = INVITE_DAYS


@dataclass(frozen=True)
class JoinRequest:
    code: str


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


@router.post("/invites")
def invite(request: InviteRequest, admin: Admin, service: ServiceDep) -> Invite:
    """Make a code that one person can join with, once."""
    return service.core.accounts.invite(request.name, request.role, request.tier, request.days)


@router.post("/join")
def join(request: JoinRequest, service: ServiceDep) -> Issued:
    """Trade an invite's code for a bearer token."""
    token, viewer = service.core.accounts.join(request.code)
    return Issued(token, viewer.name)


@router.post("/local-token")
def local_token(viewer: SignedIn, service: ServiceDep) -> dict[str, str]:
    """Give the operator, who doesn't compete, a token of the entrant `local`."""
    if viewer != OPERATOR:
        raise ForbiddenError("only the server's operator plays as `local`")
    return {"token": service.core.accounts.local_token()}


@router.get("/me")
def get_me(viewer: SignedIn, service: ServiceDep, season: str | None = None) -> Me:
    """Whose token this is, and what they have left in a season: by default the open one."""
    core, left = service.core, Allowance({}, [])
    season = season or core.seasons.current()
    if season:
        manifest = core.seasons.get(season).manifest
        is_open = manifest.ranked and not core.seasons.row(season).closing_at
        if is_open and has_power(viewer, "compete"):
            with core.database.read() as session:
                left = allowance(session, manifest, viewer.name)
    runs = left.runs_left
    on_main = runs.get("main", min(runs.values(), default=0))
    return Me(viewer.name, viewer.role, viewer.tier, season, on_main, runs, left.baseline_next)


@router.post("/me/token")
def rotate_token(viewer: SignedIn, service: ServiceDep) -> Issued:
    """Replace your token. The old one stops working."""
    return Issued(service.core.accounts.rotate(viewer.name), viewer.name)


@router.delete("/me/token", status_code=204)
def revoke_own_token(viewer: SignedIn, service: ServiceDep) -> None:
    """Revoke your token. Only an admin can let you back in."""
    service.core.accounts.revoke(viewer.name)


@router.get("/entrants")
def list_entrants(overseer: Overseer, service: ServiceDep) -> list[Account]:
    """Everyone who has joined or holds an invite."""
    return service.core.accounts.everyone()


@router.patch("/entrants/{name}")
def change_entrant(name: str, change: AccountChange, admin: Admin, service: ServiceDep) -> Viewer:
    """Change someone's role or tier."""
    return service.core.accounts.change(name, change.role, change.tier)


@router.delete("/entrants/{name}/token", status_code=204)
def revoke_token(name: str, admin: Admin, service: ServiceDep) -> None:
    """Revoke someone's token and their unused invite."""
    service.core.accounts.revoke(name)


@router.post("/entrants/{name}/readmit")
def readmit(name: str, request: ReadmitRequest, admin: Admin, service: ServiceDep) -> Invite:
    """Make a code for someone whose token is lost or revoked. They keep their runs."""
    return service.core.accounts.readmit(name, request.days)
