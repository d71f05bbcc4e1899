import os

import pytest
from hypothesis import HealthCheck, settings

# On a busy machine, Hypothesis's own timers would fail tests that are right.
settings.register_profile(
    "steady", derandomize=True, deadline=None, suppress_health_check=[HealthCheck.too_slow]
)
settings.load_profile("steady")

pytest.register_assert_rewrite("tests.support")
pytest_plugins = ["tests.support.services"]

from tests.support.backends import QUICKEST  # noqa: E402
from tests.support.league import League  # noqa: E402  (after its asserts are registered)


@pytest.fixture(scope="session", autouse=True)
def _own_environment(tmp_path_factory):
    """Keep tests away from the developer's own data folder and server."""
    with pytest.MonkeyPatch.context() as patch:
        for name in ("URL", "TOKEN", "DATABASE_URL", "BLOB_URL", "SANDBOX"):
            patch.delenv(f"BASHPAR_{name}", raising=False)
        patch.setitem(os.environ, "BASHPAR_HOME", str(tmp_path_factory.mktemp("client")))
        # Each of hundreds of servers would otherwise copy the sandbox image.
        patch.setenv("BASHPAR_KEEP_IMAGES", "false")
        yield


@pytest.fixture(scope="session")
def league(tmp_path_factory):
    """A server on Docker that a whole test process shares, with the tiny season open."""
    with League.embedded(tmp_path_factory.mktemp("league")) as started:
        started.freeze()
        yield started


@pytest.fixture(scope="session")
def quick_league(tmp_path_factory):
    """The same on bubblewrap, where a room opens in a fifth of the time."""
    with League.embedded(tmp_path_factory.mktemp("quick"), sandbox=QUICKEST) as started:
        started.freeze()
        yield started
