"""A restart of the engine kills containers as an entrant can, but is told apart."""

import asyncio

import pytest

from bashpar.sandbox.backend import Limits, SandboxUnavailableError, Spec
from bashpar.sandbox.pool import Sandboxes
from tests.support.backends import new_backend, only_on
from tests.support.engine import restartable_engine

pytestmark = [pytest.mark.slow, only_on("docker")]


async def test_containers_that_died_with_the_engine_are_lost(backend_name, monkeypatch):
    with restartable_engine() as engine:
        monkeypatch.setenv("DOCKER_HOST", engine.url)
        pool = Sandboxes(new_backend(backend_name))
        spec = Spec(await pool.backend.build(), Limits())
        attached, left = await pool.take(spec), await pool.take(spec)
        pool.leave(left)
        restart = asyncio.create_task(asyncio.to_thread(engine.restart))
        with pytest.raises(SandboxUnavailableError, match="lost the container"):
            await attached.bash("sleep 600", timeout_s=600)
        await restart
        # A new start brings a new witness, which must not vouch for the time before it.
        await pool.take(spec)
        with pytest.raises(SandboxUnavailableError, match="lost while its manager was away"):
            await pool.attach(left.name, epoch=1)
        await pool.close()
