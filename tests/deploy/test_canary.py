"""Play on Kubernetes needs proof that sandboxes are cut off."""

import json
import os

import pytest

from bashpar.sandbox import kubelet
from tests.support.backends import new_backend
from tests.support.cluster import kubectl, network_policy_enforced

pytestmark = pytest.mark.slow


async def refusal():
    backend = new_backend("kubernetes")
    try:
        return await backend.ranked_refusal() or await backend.refusal()
    finally:
        await backend.close()


async def test_a_policy_that_nothing_enforces_is_found_out():
    assert "doesn't enforce its network policy" in await refusal()
    assert "canary" not in kubectl("get", "pods", "--namespace", "bashpar-rooms")


async def test_an_enforced_policy_allows_play():
    with network_policy_enforced():
        assert await refusal() is None


async def test_a_process_limit_that_is_too_high_is_named(monkeypatch):
    # The test cluster's is 512.
    monkeypatch.setattr(kubelet, "MOST_PROCESSES", 400)
    with network_policy_enforced():
        assert "set `podPidsLimit` to at most 400" in await refusal()


@pytest.mark.parametrize(
    ("spec", "complaint"),
    [
        ({"podSelector": {}, "policyTypes": ["Ingress"]}, "no network policy denies all"),
        (
            {"podSelector": {"matchLabels": {"a": "b"}}, "policyTypes": ["Ingress", "Egress"]},
            "no network policy denies all",
        ),
        (
            {"podSelector": {}, "policyTypes": ["Ingress", "Egress"], "egress": [{}]},
            "the network policy loose lets traffic through",
        ),
    ],
)
async def test_a_policy_with_a_gap_is_refused(monkeypatch, spec, complaint):
    kind = {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"}
    policy = {**kind, "metadata": {"name": "loose", "namespace": "default"}, "spec": spec}
    kubectl("replace", "--force", "--filename", "-", input=json.dumps(policy))
    monkeypatch.setenv("BASHPAR_KUBERNETES_NAMESPACE", "default")
    assert complaint in await refusal()


async def test_an_image_named_by_a_tag_is_refused(monkeypatch):
    name = os.environ["BASHPAR_KUBERNETES_IMAGE"].partition("@")[0]
    monkeypatch.setenv("BASHPAR_KUBERNETES_IMAGE", f"{name}:1")
    assert "a tag can move" in await refusal()
