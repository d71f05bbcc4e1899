"""Invites, tokens, roles and tiers."""

from dataclasses import dataclass

from fastapi import APIRouter

from bashpar.actions import accounts
from bashpar.api.callers import ServiceDep
from bashpar.api.routing import BoundedRoute, expose

router = APIRouter(prefix="/v1", tags=["accounts"], route_class=BoundedRoute)


@dataclass(frozen=True)
class JoinRequest:
    code: str


@router.post("/join")
def join(request: JoinRequest, service: ServiceDep) -> accounts.Issued:
    """Trade an invite's code for a bearer token."""
    token, viewer = service.accounts.join(request.code)
    return accounts.Issued(token, viewer.name)


expose(router, "POST", "/invites", accounts.invite)
expose(router, "POST", "/invite-lists", accounts.invite_list)
expose(router, "POST", "/local-token", accounts.local_token)
expose(router, "GET", "/me", accounts.get_me)
expose(router, "POST", "/me/token", accounts.rotate_token)
expose(router, "DELETE", "/me/token", accounts.revoke_own_token, status_code=204)
expose(router, "GET", "/entrants", accounts.list_entrants)
expose(router, "PATCH", "/entrants/{name}", accounts.change_entrant)
expose(router, "DELETE", "/entrants/{name}/token", accounts.revoke_token, status_code=204)
expose(router, "POST", "/entrants/{name}/readmit", accounts.readmit)
