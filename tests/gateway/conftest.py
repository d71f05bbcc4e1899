import threading
from contextlib import AsyncExitStack

import pytest

from bashpar.agents.gateway.opening import provider_client
from tests.support.gateway import served_gateway
from tests.support.provider import MockProvider


@pytest.fixture(scope="session")
def running_provider():
    with MockProvider() as provider:
        yield provider


@pytest.fixture
def provider(running_provider, tmp_path):
    running_provider.reset()
    running_provider.configure(tmp_path)
    return running_provider


@pytest.fixture(scope="session")
async def http():
    async with provider_client() as client:
        client.timeout = 60
        yield client


@pytest.fixture
async def serve(provider, http, tmp_path):
    async with AsyncExitStack() as stack:
        yield lambda **options: stack.enter_async_context(served_gateway(tmp_path, http, **options))


@pytest.fixture
async def served(serve):
    return await serve()


@pytest.fixture
def hold():
    event = threading.Event()
    yield event
    event.set()
