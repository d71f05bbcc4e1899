"""Invites, tokens, roles and tiers."""

from dataclasses import dataclass

from bashpar.actions import accounts, runs
from bashpar.api.callers import ServiceDep
from bashpar.api.routing import Routes

router = Routes("accounts")


@dataclass(frozen=True)
class JoinRequest:
    code: str


@router.post("/join")
def join(request: JoinRequest, service: ServiceDep) -> accounts.Issued:
    """Trade an invite's code for a bearer token."""
    token, viewer = service.accounts.join(request.code)
    return accounts.Issued(token, viewer.name)


router.expose("POST", "/invites", accounts.invite)
router.expose("POST", "/invite-lists", accounts.invite_list)
router.expose("POST", "/local-token", accounts.local_token)
router.expose("GET", "/me", accounts.get_me)
router.expose("GET", "/me/disk", runs.get_disk_usage)
router.expose("POST", "/me/token", accounts.rotate_token)
router.expose("DELETE", "/me/token", accounts.revoke_own_token, status_code=204)
router.expose("GET", "/entrants", accounts.list_entrants)
router.expose("PATCH", "/entrants/{name}", accounts.change_entrant)
router.expose("DELETE", "/entrants/{name}/token", accounts.revoke_token, status_code=204)
router.expose("POST", "/entrants/{name}/readmit", accounts.readmit)
