"""Finds out, from inside a pod, whether its kubelet has two settings that no pod can ask for."""

from bashpar.sandbox.backend import FalseStartError
from bashpar.sandbox.sandbox import Sandbox

MOST_PROCESSES = 4096
_OOM_GROUP = "/sys/fs/cgroup/memory.oom.group"
"""It exists on cgroup v2 only. Version 1 always kills one process at a time."""
# The limit is on the pod's cgroup, which its container can't see. A child that has exited counts
# until it is reaped, and takes next to no memory.
_REACH_THE_LIMIT = """python3 -I -S -c 'import os
try:
    for _ in range({}):
        os.posix_spawn("/bin/true", ["true"], dict())
    print("unlimited")
except BlockingIOError:
    print("limited")'"""


async def missing_setting(pod: Sandbox) -> str | None:
    """Say what goes wrong on this pod's node, and name the setting that mends it."""
    if (await pod.bash(f"cat {_OOM_GROUP}", timeout_s=20)).text.strip() == "1":
        return (
            "a command that runs out of memory would kill its whole pod, and wreck the run; set "
            "`singleProcessOOMKill: true` in each node's kubelet configuration"
        )
    found = (await pod.bash(_REACH_THE_LIMIT.format(MOST_PROCESSES), timeout_s=120)).text.strip()
    if found == "unlimited":
        return (
            "one pod could use up its node's processes; set `podPidsLimit` to at most "
            f"{MOST_PROCESSES} in each node's kubelet configuration"
        )
    if found != "limited":
        raise FalseStartError(f"the canary pod can't count its processes: {found[-300:]}")
    return None
