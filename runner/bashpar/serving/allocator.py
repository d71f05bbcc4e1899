"""Makes the C library give back what large requests have freed."""

import ctypes
import platform

# From glibc's malloc.h.
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def limit_freed_memory() -> None:
    """Call it before the process starts its threads.

    glibc gives each thread a heap of its own, and once it has seen large blocks, leaves 64 MB of
    freed ones in each. A few floods in a row would then leave the manager holding a gigabyte.
    Blocks of up to 6 MB stay in the heap, since a mapping of its own slows each use of one.
    """
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_M_ARENA_MAX, 1)
        mallopt(_M_MMAP_THRESHOLD, 6 << 20)
        mallopt(_M_TRIM_THRESHOLD, 32 << 20)
