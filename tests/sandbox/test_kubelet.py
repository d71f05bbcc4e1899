"""The check of a node's kubelet, in containers whose limits stand in for its settings."""

import pytest

from bashpar.sandbox import canary, kubelet
from bashpar.sandbox.backend import Spec
from tests.support.backends import only_on

pytestmark = only_on("docker")


@pytest.mark.parametrize(
    ("processes", "oom_group", "setting"),
    [
        (kubelet.MOST_PROCESSES, b"0\n", None),
        (64, None, None),
        (2 * kubelet.MOST_PROCESSES, b"0\n", "`podPidsLimit` to at most 4096"),
        (64, b"1\n", "`singleProcessOOMKill: true`"),
    ],
)
async def test_a_missing_setting_is_named(pool, monkeypatch, processes, oom_group, setting):
    monkeypatch.setattr(kubelet, "_OOM_GROUP", "/work/oom.group")
    limits = canary.SPEC.limits.model_copy(update={"processes": processes})
    with await pool.take(Spec(None, limits)) as pod:
        if oom_group:
            await pod.write_file("oom.group", oom_group)
        found = await kubelet.missing_setting(pod)
    assert setting in found if setting else found is None
