import json
import secrets
from concurrent.futures import ThreadPoolExecutor

import pytest
from sqlmodel import select

from bashpar.errors import (
    ConflictError,
    ForbiddenError,
    InvalidError,
    NotFoundError,
    UnauthorizedError,
)
from bashpar.league.accounts import Accounts
from bashpar.store.tables.league import InviteRow, TokenRow
from tests.support.league import eventually


def invite(club, name=None, **more):
    return club.admin.post("/v1/invites", {"name": name or secrets.token_hex(4), **more}, dict)


def join(club, invited):
    return club.client(club.client().post("/v1/join", {"code": invited["code"]}, dict)["token"])


def me(client):
    """Return the token's holder, or None if it is refused."""
    try:
        found = client.get("/v1/me", dict)
    except UnauthorizedError:
        return None
    return found["name"], found["role"], found["tier"]


def test_an_invite_lets_one_of_many_in(club):
    invited = invite(club, role="auditor", tier="member")

    def attempt(_):
        try:
            return me(join(club, invited))
        except UnauthorizedError:
            return None

    with ThreadPoolExecutor(4) as pool:
        joined = [each for each in pool.map(attempt, range(4)) if each]
    assert joined == [(invited["name"], "auditor", "member")]


def test_an_expired_replaced_or_revoked_invite_is_refused(club):
    expired, replaced, revoked = invite(club, days=1e-9), invite(club), invite(club)
    replacement = invite(club, replaced["name"], tier="unlimited")
    club.admin.request("DELETE", f"/v1/entrants/{revoked['name']}/token", None, type(None))
    for dead, cause in (expired, "expired at 20"), (replaced, "replaced"), (revoked, "unknown"):
        with pytest.raises(UnauthorizedError, match=cause):
            join(club, dead)
    assert me(join(club, replacement))[2] == "unlimited"


@pytest.mark.parametrize(
    "name", [" a", "a ", "a  b", "..", "a/b", "<b>", "=1", "a\n", "a" * 41, "Operator", "local"]
)
def test_a_bad_name_is_refused(quick_league, name):
    with pytest.raises(InvalidError, match="name"):
        invite(quick_league, name)


def test_a_name_is_taken_in_any_case_or_width(club):
    name = club.entrant(f"Zoë B. {secrets.token_hex(3)}").name
    for alike in name, name.upper(), name.replace("Z", "\uff3a"):
        with pytest.raises(ConflictError, match="readmit"):
            invite(club, alike)


def test_codes_and_tokens_are_stored_only_as_hashes(club):
    code, token = invite(club)["code"], club.entrant().token
    with club.service.database.read() as session:
        stored = repr([*session.exec(select(InviteRow)), *session.exec(select(TokenRow))])
    stored += json.dumps(club.admin.get("/v1/admin/log", list))
    assert code not in stored
    assert token not in stored


def test_a_rotated_token_stops_at_once(club):
    old = club.entrant()
    assert me(old)
    new = club.client(old.post("/v1/me/token", None, dict)["token"])
    assert (me(old), me(new)) == (None, (old.name, "entrant", "member"))
    new.request("DELETE", "/v1/me/token", None, type(None))
    assert me(new) is None


def test_readmission_replaces_a_lost_token_and_keeps_the_account(club):
    lost = club.entrant(tier="free")
    invited = club.admin.post(f"/v1/entrants/{lost.name}/readmit", {}, dict)
    club.admin.request("PATCH", f"/v1/entrants/{lost.name}", {"tier": "unlimited"}, dict)
    assert me(lost) == (lost.name, "entrant", "unlimited")
    assert me(join(club, invited)) == (lost.name, "entrant", "unlimited")
    assert me(lost) is None
    with pytest.raises(NotFoundError):
        club.admin.post("/v1/entrants/nobody/readmit", {}, dict)


def test_a_change_made_by_another_manager_takes_hold(club):
    elsewhere, demoted = Accounts(club.service.database), club.entrant(role="admin")
    assert me(demoted)[1] == "admin"
    elsewhere.change(demoted.name, "auditor", None)
    eventually(lambda: me(demoted)[1] == "auditor")
    elsewhere.revoke(demoted.name)
    eventually(lambda: me(demoted) is None)


def test_only_the_operator_plays_as_local(club):
    tokens = [club.admin.post("/v1/local-token", None, dict)["token"] for _ in range(2)]
    assert {me(club.client(token)) for token in tokens} == {("local", "entrant", "unlimited")}
    with pytest.raises(ForbiddenError):
        club.entrant(role="admin").post("/v1/local-token", None, dict)


def test_the_log_holds_what_admins_changed_and_were_refused(club):
    admin, entrant = club.entrant(role="admin"), club.entrant()
    admin.request("PATCH", f"/v1/entrants/{entrant.name}", {"tier": "free"}, dict)
    with pytest.raises(NotFoundError) as missing:
        admin.post("/v1/seasons/missing/close", None, dict)
    with pytest.raises(InvalidError):
        admin.post("/v1/invites", {"name": "x", "days": 0}, dict)
    with pytest.raises(InvalidError) as unknown:
        admin.post("/v1/invites", {"name": "x", "api_key": "hush"}, dict)
    admin.get("/v1/entrants", list)

    log = club.entrant(role="auditor").get("/v1/admin/log?limit=9", list)
    own = [each for each in reversed(log) if each["admin"] == admin.name]
    assert [(each["action"], json.loads(each["details"]), each["outcome"]) for each in own] == [
        ("change entrant", {"name": entrant.name, "tier": "free"}, "accepted"),
        ("close season", {"season": "missing"}, f"refused: {missing.value}"),
        ("invite", {"name": "x", "days": 0}, "refused: the request is malformed"),
        ("invite", {"name": "x", "api_key": "…"}, f"refused: {unknown.value}"),
    ]
