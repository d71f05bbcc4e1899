import pytest

from bashpar.formats.harbor.engine import Engine
from bashpar.packages import Packages
from bashpar.sandbox.pool import Sandboxes
from bashpar.store.blobs import Blobs
from bashpar.store.storage import Folder
from tests.support.backends import new_backend
from tests.support.harbor import new_task, unproven


@pytest.fixture(scope="session")
async def engine(tmp_path_factory):
    blobs = Blobs(Folder(tmp_path_factory.mktemp("blobs")))
    started = Engine(Sandboxes(new_backend("docker"), spares=1), blobs, Packages(blobs))
    yield started
    await started.sandboxes.close()
    await started.packages.close()


@pytest.fixture(scope="session")
async def pin(engine):
    return await unproven(engine, new_task())


@pytest.fixture
async def room(engine, pin):
    with await engine.open(pin) as opened:
        yield opened
