"""The manifests, on a real cluster: two managers on PostgreSQL, with only their own rights."""

import json
import os
import secrets
import subprocess
from contextlib import ExitStack, contextmanager

import pytest

from tests.support.cluster import (
    ROOT,
    kubectl,
    kubectl_command,
    load_image,
    network_policy_enforced,
)
from tests.support.deployment import manager_image, play_and_audit
from tests.support.images import database_image
from tests.support.services import free_port

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]
IN_BASHPAR = ("--namespace", "bashpar")
NODE = "10.88.0.1"


def start_database():
    password = secrets.token_hex(8)
    image = load_image(database_image(), "bashpar-databases")
    settings = [f"--env={each}" for each in (f"PASSWORD={password}", "ADDRESS=*", "PORT=5432")]
    kubectl("run", "database", f"--image={image}", *settings, "--", "start-postgres")
    kubectl("wait", "--for=condition=Ready", "--timeout=120s", "pod/database")
    address = kubectl("get", "pod/database", "--output", "jsonpath={.status.podIP}")
    return f"postgresql://bashpar:{password}@{address}/bashpar"


def overlay(folder):
    """Add what an admin would, and what this cluster lacks: a volume, and a route to its API."""
    data = folder / "data"
    data.mkdir()
    data.chmod(0o777)
    volume = {"capacity": {"storage": "20Gi"}, "accessModes": ["ReadWriteOnce"]}
    volume |= {"hostPath": {"path": str(data)}}
    kind = {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "data"}}
    (folder / "volume.json").write_text(json.dumps({**kind, "spec": volume}))
    name, _, digest = load_image(manager_image(), "bashpar-manager").partition("@")
    settings = [f"KUBERNETES_SERVICE_HOST={NODE}", "KUBERNETES_SERVICE_PORT=6443"]
    settings += [f"BASHPAR_KUBERNETES_IMAGE={os.environ['BASHPAR_KUBERNETES_IMAGE']}"]
    database = [f"BASHPAR_DATABASE_URL={start_database()}"]
    return {
        "resources": [os.path.relpath(ROOT / "deploy/kubernetes", folder), "volume.json"],
        "replicas": [{"name": "manager", "count": 2}],
        "images": [
            {"name": "registry.example.com/bashpar-manager", "newName": name, "digest": digest}
        ],
        "configMapGenerator": [
            {"name": "settings", "namespace": "bashpar", "behavior": "merge", "literals": settings}
        ],
        "secretGenerator": [{"name": "secrets", "namespace": "bashpar", "literals": database}],
    }


@pytest.fixture
def managers(tmp_path):
    (tmp_path / "kustomization.yaml").write_text(json.dumps(overlay(tmp_path)))
    kubectl("apply", "--kustomize", tmp_path)
    try:
        kubectl(*IN_BASHPAR, "rollout", "status", "--timeout=300s", "deployment/manager")
        yield kubectl(*IN_BASHPAR, "get", "pods", "--output", "name").split()
    finally:
        print(kubectl(*IN_BASHPAR, "logs", "--selector", "app=manager", "--tail", "60"))
        kubectl(*IN_BASHPAR, "delete", "deployment/manager")


@contextmanager
def forwarding(port, pod):
    command = kubectl_command(*IN_BASHPAR, "port-forward", pod, f"{port}:8470")
    with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
        try:
            assert process.stdout.readline().startswith(b"Forwarding")
            yield
        finally:
            process.terminate()


def test_the_cluster_plays_and_audits_a_ranked_course_through_the_loss_of_a_manager(managers):
    first, second = managers
    port = free_port()

    def bashpar(*arguments):
        return kubectl(*IN_BASHPAR, "exec", second, "--", "bashpar", *arguments)

    with network_policy_enforced(), ExitStack() as door:
        door.enter_context(forwarding(port, first))

        def lose_manager():
            door.close()
            kubectl(*IN_BASHPAR, "delete", first)
            door.enter_context(forwarding(port, second))

        play_and_audit(bashpar, f"http://127.0.0.1:{port}", lose_manager)


def test_the_manager_has_no_right_beyond_its_rooms_pods():
    def may(*request):
        manager = "--as=system:serviceaccount:bashpar:manager"
        asked = subprocess.run(
            kubectl_command("auth", "can-i", manager, *request), capture_output=True
        )
        return {b"yes": True, b"no": False}[asked.stdout.split()[0]]

    rooms = "--namespace=bashpar-rooms"
    assert may("create", "pods", rooms)
    assert not may("create", "pods", *IN_BASHPAR)
    assert not may("get", "secrets", *IN_BASHPAR)
    assert not may("get", "pods", "--subresource=log", rooms)
    assert not may("create", "pods", "--subresource=exec", rooms)
    assert not may("delete", "networkpolicies", rooms)
