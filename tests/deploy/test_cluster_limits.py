"""What a real cluster does to sandboxes: its quota, its logs and its network."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from bashpar.sandbox.backend import Limits, SandboxUnavailableError, Spec
from bashpar.sandbox.line import starting_for
from bashpar.sandbox.pool import Sandboxes
from tests.support.backends import new_backend, run
from tests.support.cluster import kubectl, network_policy_enforced

pytestmark = pytest.mark.slow
ROOMS = "--namespace=bashpar-rooms"
SPEC = Spec(None, Limits())


@asynccontextmanager
async def new_pool():
    pool = Sandboxes(new_backend("kubernetes"))
    try:
        yield pool
    finally:
        await pool.close()


async def test_nothing_runs_on_a_cluster_that_fails_the_canary():
    async with new_pool() as pool:
        with pytest.raises(SandboxUnavailableError, match="doesn't enforce its network policy"):
            await pool.take(SPEC)


async def test_a_start_waits_for_a_full_quota_and_a_log_holds_nothing_of_a_room():
    waiting = asyncio.Event()

    @asynccontextmanager
    async def stopped(_):
        waiting.set()
        yield

    kubectl(ROOMS, "create", "quota", "tight", "--hard=pods=1", "--scopes=NotTerminating")
    try:
        kubectl(ROOMS, "wait", "quota/tight", "--for=jsonpath={.status.used.pods}=0")
        with network_policy_enforced():
            async with new_pool() as pool:
                first = await pool.take(SPEC)
                assert await run(first, "echo holdout") == "holdout\n"
                log = kubectl(ROOMS, "logs", first.name, errors="replace")
                assert "masked" in log
                assert "holdout" not in log
                with starting_for(ranked=True, waiting=stopped):
                    second = asyncio.create_task(pool.take(SPEC))
                await waiting.wait()
                (await pool.take(SPEC, judging=True)).destroy()
                assert not second.done()
                first.destroy()
                assert await run(await second, "echo in") == "in\n"
    finally:
        kubectl(ROOMS, "delete", "quota/tight")
