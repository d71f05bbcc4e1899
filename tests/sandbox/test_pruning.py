"""`docker container prune` costs no run, and gives no entrant a free retry."""

import secrets

import pytest

from bashpar.sandbox import witness
from bashpar.sandbox.backend import INSTALLATION_LABEL, Limits, SandboxWreckedError, Spec
from bashpar.sandbox.pool import Sandboxes
from tests.support.backends import new_backend, only_on, run

pytestmark = only_on("docker")


@pytest.fixture
def installation():
    return f"test-{secrets.token_hex(4)}"


@pytest.fixture
async def own_pool(backend_name, installation):
    pool = Sandboxes(new_backend(backend_name, installation))
    yield pool
    await pool.close()


@pytest.fixture
def prune(own_pool, installation):
    """Other tests share the engine, so only this installation's containers are pruned."""
    api = own_pool.backend.client.api
    return lambda: [
        name
        for label in (INSTALLATION_LABEL, witness.LABEL)
        for name in api.prune_containers({"label": f"{label}={installation}"})["ContainersDeleted"]
        or ()
    ]


async def test_an_agent_that_has_its_wrapper_killed_after_a_prune_is_wrecked(own_pool, prune):
    sandbox = await own_pool.take(Spec(None, Limits()))
    assert prune() == []
    assert await run(sandbox, "echo fine") == "fine\n"
    # The kernel's kill at a CPU limit leaves the exit code that an engine's restart leaves.
    own_pool.backend.client.api.kill(sandbox.name)
    with pytest.raises(SandboxWreckedError):
        await sandbox.bash("sleep 600", timeout_s=600)


@pytest.mark.parametrize("step", ["attach_socket", "start"])
async def test_a_container_that_is_pruned_before_it_starts_is_replaced(
    own_pool, prune, monkeypatch, step
):
    api, pruned = own_pool.backend.client.api, []
    original = getattr(api, step)

    def after_a_prune(name, **options):
        if name in own_pool.in_use and not pruned:
            pruned.extend(prune())
        return original(name, **options)

    monkeypatch.setattr(api, step, after_a_prune)
    assert await run(await own_pool.take(Spec(None, Limits())), "echo in") == "in\n"
    assert len(pruned) == 1


async def test_the_witness_goes_with_the_last_sandbox(backend_name, installation):
    own_pool = Sandboxes(new_backend(backend_name, installation))
    api, label = own_pool.backend.client.api, {"label": f"{witness.LABEL}={installation}"}
    await own_pool.take(Spec(None, Limits()))
    assert len(api.containers(filters=label)) == 1
    await own_pool.close()
    assert api.containers(all=True, filters=label) == []
