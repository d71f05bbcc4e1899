"""The cluster that `make test-deploy` starts: BASHPAR_TEST_CLUSTER names its folder."""

import json
import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

from bashpar.sandbox import seccomp

ROOT = Path(__file__).parents[2]
NODE = "10.88.0.1"
ROOT_ROOMS = "bashpar-root-rooms"
_SCRIPT = ROOT / "scripts/cluster"
# The test cluster accepts network policies and enforces none. These rules stand in for a network
# plugin that does: they drop what pods send each other, but for the managers' and the database's.
_DROP_POD_TRAFFIC = """add table bridge deny
add chain bridge deny forward { type filter hook forward priority 0; policy drop; }
add rule bridge deny forward ether type arp accept
add rule bridge deny forward tcp dport { 5432, 8470 } accept
add rule bridge deny forward tcp sport { 5432, 8470 } accept"""


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def kubectl_command(*arguments):
    # Named outright, so that these tests can never reach a developer's own cluster.
    kubeconfig = Path(os.environ["BASHPAR_TEST_CLUSTER"]) / "kubeconfig"
    return ["kubectl", "--kubeconfig", kubeconfig, *arguments]


def kubectl(*arguments, **options):
    return output_of(*kubectl_command(*arguments), **options)


def on_node(*command):
    return output_of(_SCRIPT, "exec", os.environ["BASHPAR_TEST_CLUSTER"], *command)


def allow_own_images():
    """Do what an admin does for Harbor tasks, and return the settings that go with it."""
    folder, registry = Path(os.environ["BASHPAR_TEST_CLUSTER"]), f"{NODE}:5000"
    password = (folder / "registry-password").read_text().strip()
    kubectl("apply", "--filename", ROOT / "deploy/kubernetes/root-rooms.yaml")
    login = f"--docker-server={registry} --docker-username=tester --docker-password={password}"
    secret = f"create secret docker-registry registry {login} --dry-run=client --output=json"
    pulling = json.dumps({"imagePullSecrets": [{"name": "registry"}]})
    for namespace in "--namespace=bashpar-rooms", f"--namespace={ROOT_ROOMS}":
        kubectl(namespace, "apply", "--filename", "-", input=kubectl(namespace, *secret.split()))
        kubectl(namespace, "wait", "--for=create", "serviceaccount/default")
        kubectl(namespace, "patch", "serviceaccount/default", "--patch", pulling)
    (profiles := folder / "state/kubelet/seccomp").mkdir(exist_ok=True)
    (profiles / "bashpar.json").write_text(seccomp.PROFILE)
    return {
        "BASHPAR_KUBERNETES_REGISTRY": f"http://{registry}/bashpar/images",
        "BASHPAR_KUBERNETES_REGISTRY_USER": "tester",
        "BASHPAR_KUBERNETES_REGISTRY_PASSWORD": password,
        "BASHPAR_KUBERNETES_ROOT_NAMESPACE": ROOT_ROOMS,
        "BASHPAR_KUBERNETES_SECCOMP_PROFILE": "bashpar.json",
    }


def load_image(image, name):
    """Copy an image from the engine to the node, and return its name with its digest."""
    tag = f"localhost/{name}:test"
    output_of("docker", "tag", image, tag)
    with subprocess.Popen(["docker", "save", tag], stdout=subprocess.PIPE) as saving:
        folder = os.environ["BASHPAR_TEST_CLUSTER"]
        return output_of(_SCRIPT, "load", folder, tag, stdin=saving.stdout).strip()


@contextmanager
def network_policy_enforced():
    on_node("nft", _DROP_POD_TRAFFIC)
    try:
        yield
    finally:
        on_node("nft", "delete table bridge deny")
