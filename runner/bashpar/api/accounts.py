"""Invites and tokens."""

from dataclasses import dataclass

from fastapi import APIRouter

from bashpar.api.bodies import BoundedRoute
from bashpar.api.callers import Admin, ServiceDep
from bashpar.rules.access import Role, Tier

router = APIRouter(prefix="/v1", tags=["accounts"], route_class=BoundedRoute)


@dataclass(frozen=True)
class InviteRequest:
    name: str
    role: Role = "entrant"
    tier: Tier = "free"


@dataclass(frozen=True)
class Invite:
    code: str


@dataclass(frozen=True)
class Joined:
    token: str
    name: str


@router.post("/invites")
def invite(request: InviteRequest, admin: Admin, service: ServiceDep) -> Invite:
    """Make a code that one person can join with, once."""
    return Invite(service.core.accounts.invite(request.name, request.role, request.tier))


@router.post("/join")
def join(invite: Invite, service: ServiceDep) -> Joined:
    """Trade an invite's code for a bearer token."""
    token, viewer = service.core.accounts.join(invite.code)
    return Joined(token, viewer.name)
