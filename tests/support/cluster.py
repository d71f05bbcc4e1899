"""The cluster that `make test-deploy` starts: BASHPAR_TEST_CLUSTER names its folder."""

import os
import subprocess
from contextlib import contextmanager
from pathlib import Path

ROOT = Path(__file__).parents[2]
# The test cluster accepts network policies and enforces none. These rules stand in for a network
# plugin that does: they drop what pods send to each other, and leave attach streams alone.
_DROP_POD_TRAFFIC = """add table bridge deny
add chain bridge deny forward { type filter hook forward priority 0; policy drop; }"""


def output_of(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def kubectl(*arguments, **options):
    kubeconfig = Path(os.environ["BASHPAR_TEST_CLUSTER"]) / "kubeconfig"
    return output_of("kubectl", "--kubeconfig", kubeconfig, *arguments, **options)


def on_node(*command):
    sudo = ["sudo"] if os.geteuid() else []
    folder = os.environ["BASHPAR_TEST_CLUSTER"]
    return output_of(*sudo, ROOT / "scripts/cluster", "exec", folder, *command)


@contextmanager
def network_policy_enforced():
    on_node("nft", _DROP_POD_TRAFFIC)
    try:
        yield
    finally:
        on_node("nft", "delete table bridge deny")
