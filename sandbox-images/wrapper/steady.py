"""Takes the clock and chance away from SQLite, so that a database reads the same every time.

A view, a trigger or a default in an entrant's database can call `random()` or ask for the time.
SQLite gets both from its default VFS, so replacing them there covers every function that uses
them, on every connection, whichever kit opens it.
"""

from __future__ import annotations

import ctypes
import sys
from ctypes import CFUNCTYPE, POINTER, c_int, c_int64, c_void_p

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_NOW_MS = 2_451_544_500 * 86_400
"""The start of 2000, as a Julian day number in milliseconds."""

_Randomness = CFUNCTYPE(c_int, c_void_p, c_int, c_void_p)
_CurrentTime = CFUNCTYPE(c_int, c_void_p, POINTER(c_int64))


class _Vfs(ctypes.Structure):
    """`sqlite3_vfs` of sqlite3.h, up to its second version. SQLite only ever appends to it."""

    _fields_ = (
        ("iVersion_szOsFile_mxPathname", c_int * 3),
        ("pNext_zName_pAppData", c_void_p * 3),
        ("xOpen_to_xDlClose", c_void_p * 8),
        ("xRandomness", _Randomness),
        ("xSleep_xCurrentTime_xGetLastError", c_void_p * 3),
        ("xCurrentTimeInt64", _CurrentTime),
    )


def _zeros(_: int, size: int, buffer: int) -> int:
    ctypes.memset(buffer, 0, size)
    return size


def _stopped_clock(_: int, now: Any) -> int:
    now[0] = _NOW_MS
    return 0


# SQLite calls these for as long as the process lives.
_CALLBACKS = _Randomness(_zeros), _CurrentTime(_stopped_clock)


def steady_sqlite() -> None:
    # A module that is built into the interpreter has no file, and None names the interpreter.
    library = ctypes.CDLL(getattr(sys.modules["_sqlite3"], "__file__", None))
    library.sqlite3_vfs_find.restype = POINTER(_Vfs)
    vfs = library.sqlite3_vfs_find(None).contents
    vfs.xRandomness, vfs.xCurrentTimeInt64 = _CALLBACKS
    # Asked for no bytes, it seeds its generator anew.
    library.sqlite3_randomness(0, None)
