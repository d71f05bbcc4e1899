"""The cluster that `make test-deploy` starts: BASHPAR_TEST_CLUSTER names its folder."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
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
