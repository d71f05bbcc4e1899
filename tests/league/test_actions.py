"""An action authorises and logs by itself, with no HTTP in front of it."""

import asyncio
import json

import pytest
from sqlmodel import delete

from bashpar.actions import accounts, seasons
from bashpar.errors import ForbiddenError, NotFoundError, UnauthorizedError
from bashpar.league import admin_log
from bashpar.rules.access import Viewer
from bashpar.store.tables.league import AdminActionRow
from bashpar.web.queries import Queries


def log_of(service, name):
    own = [each for each in admin_log.actions(service.database) if each.admin == name]
    return [(each.action, json.loads(each.details), each.outcome) for each in reversed(own)]


@pytest.mark.parametrize(
    ("viewer", "refusal"),
    [
        (None, UnauthorizedError),
        (Viewer("eve", "entrant", "unlimited"), ForbiddenError),
        (Viewer("eve", "auditor", "unlimited"), ForbiddenError),
    ],
)
def test_an_action_refuses_whoever_lacks_its_power(club, viewer, refusal):
    with pytest.raises(refusal):
        asyncio.run(accounts.invite(club.service, viewer, accounts.InviteRequest("uninvited")))
    assert "uninvited" not in [each.name for each in club.service.accounts.everyone()]
    assert log_of(club.service, "eve") == []


def test_an_action_logs_what_an_admin_changed_and_was_refused(club):
    service, admin = club.service, Viewer("direct", "admin", "free")
    invite = asyncio.run(accounts.invite(service, admin, accounts.InviteRequest("guest", days=2)))
    with pytest.raises(NotFoundError) as missing:
        asyncio.run(seasons.close_season(service, admin, "missing"))
    with pytest.raises(NotFoundError):
        asyncio.run(seasons.retarget_season(service, admin, "missing"))

    assert service.accounts.join(invite.code)[1].name == "guest"
    assert log_of(service, "direct") == [
        ("invite", {"name": "guest", "role": "entrant", "tier": "free", "days": 2}, "accepted"),
        ("close season", {"season": "missing"}, f"refused: {missing.value}"),
    ]


def test_pages_cannot_write(club):
    database = Queries(club.service.settings).database
    with pytest.raises(Exception, match=r"read-?only"), database.read() as session:
        session.exec(delete(AdminActionRow))
    database.close()
