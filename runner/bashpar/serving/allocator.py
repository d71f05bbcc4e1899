"""Makes the C library give back what large requests have freed."""

import ctypes
import gc
import mmap
import platform
import threading
import time
from pathlib import Path

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_TRIM_ABOVE_BYTES = 256 << 20
_COLLECT_AFTER_BYTES = 64 << 20
_TRIM_EVERY_S = 0.2


def limit_freed_memory() -> None:
    """Call it before the process starts its threads.

    glibc gives each thread a heap of its own, and once it has seen large blocks, leaves 64 MB of
    freed ones in each. A few floods in a row would then leave the manager holding a gigabyte.
    Blocks of up to 6 MB stay in the heap, since a mapping of its own slows each use of one.
    """
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_ARENA_MAX, 1)
        libc.mallopt(_M_MMAP_THRESHOLD, 6 << 20)
        libc.mallopt(_M_TRIM_THRESHOLD, 32 << 20)
        threading.Thread(target=_keep_trimming, args=[libc], name="trim", daemon=True).start()


def _keep_trimming(libc: ctypes.CDLL) -> None:
    """Give back the freed blocks inside the heap too. A small manager keeps them for reuse.

    A refused request's body is held by the cycle of its traceback, and the collector counts
    objects, not bytes. A collection stops every thread, so it waits for growth that is worth it.
    """
    least = _resident_bytes()
    while True:
        time.sleep(_TRIM_EVERY_S)
        resident = _resident_bytes()
        least = min(least, resident)
        if resident > _TRIM_ABOVE_BYTES:
            if collects := resident > least + _COLLECT_AFTER_BYTES:
                gc.collect()
            libc.malloc_trim(0)
            least = _resident_bytes() if collects else least


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_bytes().split()[1]) * mmap.PAGESIZE
