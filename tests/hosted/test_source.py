"""An agent's source goes to its entrant, admins and auditors."""

import zipfile

import pytest

from bashpar.client.client import api_path
from bashpar.errors import ForbiddenError
from bashpar.rules.review import Review
from tests.support.bundles import fetch, unzip
from tests.support.hosted import submit
from tests.support.league import bashpar


def test_overseers_find_and_read_a_shared_agent_but_rivals_cannot(host, ada, tmp_path):
    rival = host.entrant(tier="unlimited")
    for client in ada, rival:
        submit(client, "print('a secret of the trade')")
    flags = host.admin.get("/v1/seasons/tiny/review", Review).flags
    assert ("shared_agent", sorted([ada.name, rival.name])) in [(f.kind, f.entrants) for f in flags]

    route, out = api_path("entrants", ada.name, "agents", "bot", "source"), tmp_path / "bot.zip"
    place = {"home": tmp_path, "url": host.url, "token": host.entrant(role="auditor").token}
    bashpar("agent", "source", f"{ada.name}/bot@1", "-o", out, **place)
    assert zipfile.is_zipfile(out)
    assert out.read_bytes() == fetch(ada, route)
    assert any(b"a secret of the trade" in each for each in unzip(out.read_bytes()).values())
    with pytest.raises(ForbiddenError):
        fetch(rival, route)
