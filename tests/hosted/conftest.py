import pytest

from tests.support.backends import QUICKEST
from tests.support.hosted import riddle_solver, set_policy
from tests.support.league import League
from tests.support.provider import MockProvider


@pytest.fixture(scope="package")
def _provider():
    with MockProvider() as provider:
        yield provider


@pytest.fixture(scope="package")
def _host(tmp_path_factory):
    with League.embedded(tmp_path_factory.mktemp("host"), sandbox=QUICKEST) as league:
        league.freeze()
        yield league


@pytest.fixture
def provider(_provider):
    _provider.reset(riddle_solver)
    return _provider


@pytest.fixture
def host(_host, provider):
    """A server of these tests' own, since they rewrite its providers and its policy."""
    provider.configure(_host.home, holdouts=True)
    set_policy(_host)
    return _host


@pytest.fixture
def ada(host):
    return host.entrant()
