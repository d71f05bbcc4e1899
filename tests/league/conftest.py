import pytest

from tests.support.backends import QUICKEST
from tests.support.league import League
from tests.support.records import new_season


@pytest.fixture(scope="session", params=["sqlite", "postgresql"])
def club(request, tmp_path_factory):
    """A server on each database."""
    url = None
    if request.param == "postgresql":
        url = request.getfixturevalue("postgres_server").new_database()
    home = tmp_path_factory.mktemp(request.param)
    with League.embedded(home, sandbox=QUICKEST, database_url=url) as league:
        yield league


@pytest.fixture
def season(club):
    return new_season(club)
