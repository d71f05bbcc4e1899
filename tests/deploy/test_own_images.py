"""Images of their own on a real cluster: through its registry, and as root in one namespace."""

import os

import pytest

from bashpar.doctor import examine
from bashpar.formats.harbor.engine import Engine
from bashpar.packages import Packages
from bashpar.sandbox.backend import Limits, SandboxUnavailableError, Spec, root_refusal
from bashpar.sandbox.pool import Sandboxes
from bashpar.settings import Settings
from bashpar.store.blobs import Blobs
from bashpar.store.storage import Folder
from tests.harbor import test_writable_rooms as contract
from tests.support.backends import new_backend, run
from tests.support.cluster import ROOT_ROOMS, allow_own_images, kubectl, network_policy_enforced
from tests.support.harbor import new_task, unproven

pytestmark = [pytest.mark.slow, pytest.mark.timeout(900)]
ROOT_SPEC = Spec(None, Limits(), user="0", root_mb=16)
LEVEL = "pod-security.kubernetes.io/enforce"


@pytest.fixture(scope="module", autouse=True)
def settings():
    with pytest.MonkeyPatch.context() as patch:
        for setting in allow_own_images().items():
            patch.setenv(*setting)
        yield


async def refusal():
    backend = new_backend("kubernetes")
    try:
        return await root_refusal(backend)
    finally:
        await backend.close()


async def findings():
    return {each.check: each async for each in examine(Settings(sandbox="kubernetes"))}


async def test_root_rooms_need_their_own_proof_of_isolation():
    assert f"doesn't enforce its network policy in {ROOT_ROOMS}" in await refusal()


async def test_a_namespace_that_admits_privileged_pods_is_refused():
    kubectl("label", "--overwrite", "namespace", ROOT_ROOMS, f"{LEVEL}=privileged")
    try:
        assert "admits privileged pods" in await refusal()
    finally:
        kubectl("label", "--overwrite", "namespace", ROOT_ROOMS, f"{LEVEL}=baseline")


@pytest.mark.parametrize("name", ["REGISTRY", "ROOT_NAMESPACE"])
async def test_a_missing_setting_is_named(monkeypatch, name):
    monkeypatch.delenv(f"BASHPAR_KUBERNETES_{name}")
    assert f"in BASHPAR_KUBERNETES_{name}" in await refusal()


async def test_the_namespace_of_seeded_rooms_takes_no_root(monkeypatch):
    monkeypatch.setenv("BASHPAR_KUBERNETES_ROOT_NAMESPACE", "bashpar-rooms")
    with pytest.raises(SandboxUnavailableError, match="must differ from bashpar-rooms"):
        await refusal()
    monkeypatch.setenv("BASHPAR_KUBERNETES_NAMESPACE", ROOT_ROOMS)
    with pytest.raises(SandboxUnavailableError, match='violates PodSecurity "restricted'):
        await refusal()


@pytest.fixture(scope="class")
async def engine(tmp_path_factory):
    blobs = Blobs(Folder(tmp_path_factory.mktemp("blobs")))
    started = Engine(Sandboxes(new_backend("kubernetes")), blobs, Packages(blobs))
    with network_policy_enforced():
        yield started
        await started.sandboxes.close()
    await started.packages.close()


@pytest.fixture(scope="class")
async def pin(engine):
    return await unproven(engine, new_task(dockerfile="ENV A='$$ $(B)' B=b"))


@pytest.fixture
async def room(engine, pin):
    with await engine.open(pin) as opened:
        yield opened


class TestOnAnIsolatedCluster:
    async def test_a_root_room_runs_its_pinned_image_by_digest_in_its_own_namespace(self, room):
        pod = [f"--namespace={ROOT_ROOMS}", "get", "pod", room.name]
        image = kubectl(*pod, "--output=jsonpath={.spec.containers[0].image}")
        assert f"http://{image}".startswith(f"{os.environ['BASHPAR_KUBERNETES_REGISTRY']}@sha256:")
        said = await run(room, 'echo "$EUID $A [$KUBERNETES_PORT]"; ls /run/secrets 2>&-; true')
        assert said == "0 $$ $(B) []\n"

    async def test_a_packs_image_stays_restricted(self, engine):
        dockerfile = b"ARG BASE\nFROM $BASE\nCOPY tool /usr/local/bin/\n"
        image = await engine.backend.build({"Dockerfile": dockerfile, "tool": b"id -u"})
        with await engine.sandboxes.take(Spec(image, Limits())) as sandbox:
            assert await run(sandbox, "tool") == "1000\n"
            assert sandbox.name in kubectl("get", "pods", "--namespace=bashpar-rooms")

    async def test_a_root_room_is_listed_and_its_removal_is_no_entrants_fault(self, engine, room):
        assert room.name in await engine.backend.names()
        kubectl(f"--namespace={ROOT_ROOMS}", "delete", "pod", room.name)
        with pytest.raises(SandboxUnavailableError, match="lost the container"):
            await room.bash("sleep 600", timeout_s=600)

    async def test_no_root_room_starts_once_its_namespace_has_failed(self, engine, monkeypatch):
        monkeypatch.setenv("BASHPAR_KUBERNETES_ROOT_NAMESPACE", "kube-public")
        pool = Sandboxes(new_backend("kubernetes"))
        with pytest.raises(SandboxUnavailableError, match="kube-public, no network policy denies"):
            await pool.take(ROOT_SPEC)
        await pool.close()

    async def test_doctor_tries_each_part(self, engine, monkeypatch, tmp_path):
        found = await findings()
        assert {found[it].status for it in ("registry", "builder", "root rooms")} == {"ok"}
        monkeypatch.setenv("BASHPAR_KUBERNETES_REGISTRY_PASSWORD", "hunter2")
        monkeypatch.setenv("BASHPAR_KUBERNETES_ROOT_NAMESPACE", "kube-public")
        monkeypatch.setenv("DOCKER_HOST", f"unix://{tmp_path}/none")
        found = await findings()
        statuses = [found[it].status for it in ("registry", "builder", "root rooms")]
        assert statuses == ["broken", "warning", "broken"]
        assert "hunter2" not in repr(found)


# A root room behaves as it does on Docker.
for name, test in vars(contract).items():
    if name.startswith("test_"):
        setattr(TestOnAnIsolatedCluster, name, staticmethod(test))
