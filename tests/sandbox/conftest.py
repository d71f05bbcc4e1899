"""One contract: a test that takes `pool` or `sandbox` runs on every backend."""

from contextlib import nullcontext

import pytest

from bashpar.sandbox.backend import Limits, Spec
from bashpar.sandbox.pool import Sandboxes
from tests.support.backends import BACKENDS, new_backend
from tests.support.cluster import network_policy_enforced


def pytest_configure(config):
    config.addinivalue_line("markers", "only_on(*backends): the backends that a test is about")


def pytest_collection_modifyitems(items):
    def applies(item):
        only = item.get_closest_marker("only_on")
        return not only or item.callspec.params["backend_name"] in only.args

    items[:] = filter(applies, items)


@pytest.fixture(scope="session", autouse=True)
def isolated_cluster():
    with network_policy_enforced() if "kubernetes" in BACKENDS else nullcontext():
        yield


@pytest.fixture(params=BACKENDS)
def backend_name(request):
    return request.param


@pytest.fixture(scope="session")
async def pools():
    started = {}
    yield started
    for pool in started.values():
        await pool.close()


@pytest.fixture
async def pool(pools, backend_name):
    if backend_name not in pools:
        pools[backend_name] = Sandboxes(new_backend(backend_name), spares=1)
    return pools[backend_name]


@pytest.fixture
async def spec(pool):
    limits = Limits(memory_mb=128, processes=64, work_mb=48, tmp_mb=8, files=2000)
    return Spec(await pool.backend.build(), limits)


@pytest.fixture
async def sandbox(pool, spec):
    with await pool.take(spec) as taken:
        pool.keep_spares(spec)
        yield taken
