import pytest

from bashpar.packages import Packages
from bashpar.sandbox.backend import Limits, Spec
from bashpar.sandbox.pool import Sandboxes
from bashpar.store.blobs import open_blobs
from tests.support.backends import new_backend


@pytest.fixture(scope="package")
async def pool():
    started = Sandboxes(new_backend("docker"))
    yield started
    await started.close()


@pytest.fixture
async def sandbox(pool):
    with await pool.take(Spec(await pool.backend.build(), Limits())) as taken:
        yield taken


@pytest.fixture
def blobs(tmp_path):
    return open_blobs(tmp_path, None)


@pytest.fixture
async def packages(blobs):
    started = Packages(blobs)
    yield started
    await started.close()
