"""One contract: a test that takes `pool` or `sandbox` runs on every backend."""

import pytest

from bashpar.sandbox.backend import Limits, Spec
from bashpar.sandbox.pool import Sandboxes
from tests.support.backends import BACKENDS, new_backend


def pytest_configure(config):
    config.addinivalue_line("markers", "only_on(*backends): the backends that a test is about")


def pytest_generate_tests(metafunc):
    if "backend_name" in metafunc.fixturenames:
        only = metafunc.definition.get_closest_marker("only_on")
        names = [name for name in BACKENDS if not only or name in only.args]
        metafunc.parametrize("backend_name", names)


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
