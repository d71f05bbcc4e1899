import pytest

from tests.support.backends import QUICKEST
from tests.support.hosted import riddle_solver, set_policy
from tests.support.league import League
from tests.support.provider import MockProvider


@pytest.fixture(scope="package")
def _host(tmp_path_factory):
    with (
        League.embedded(tmp_path_factory.mktemp("evals"), sandbox=QUICKEST) as league,
        MockProvider(riddle_solver) as provider,
    ):
        league.freeze()
        league.provider = provider
        yield league


@pytest.fixture
def host(_host):
    """A server of these tests' own, since they rewrite its providers and its policy."""
    _host.provider.configure(_host.home)
    set_policy(_host, continues=0)
    return _host


@pytest.fixture
def ada(host):
    return host.entrant(tier="free")
