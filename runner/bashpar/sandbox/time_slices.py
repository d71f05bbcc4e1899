"""Gets the threads on a tool call's path a core sooner. The wrapper gets this very file.

From Linux 6.12, a thread that asks for a shorter time slice goes ahead of those that are running
when it wakes. It gets no larger share of the cores, and so needs no privilege.
"""

import ctypes
import os
import struct
import sys

_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274}.get(os.uname().machine)
_SCHED_ATTR = struct.Struct("IIQiIQQQ")
_RESET_ON_FORK = 1
_SHORTEST_SLICE_NS = 100_000
_libc = ctypes.CDLL(None)


def wake_promptly(pid: int = 0) -> None:
    """Ask it for a child, or else for this thread, but not for what either starts.

    An older kernel ignores the request and a sandbox may refuse it, which only costs time.
    """
    if sys.platform == "linux" and _SCHED_SETATTR:
        policy = os.sched_getscheduler(0) & ~os.SCHED_RESET_ON_FORK
        same_share = _SCHED_ATTR.size, policy, _RESET_ON_FORK, os.getpriority(os.PRIO_PROCESS, 0), 0
        attributes = _SCHED_ATTR.pack(*same_share, _SHORTEST_SLICE_NS, 0, 0)
        _libc.syscall(_SCHED_SETATTR, pid, attributes, 0)
