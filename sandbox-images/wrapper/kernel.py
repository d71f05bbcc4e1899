"""What the standard library doesn't offer of Linux: seccomp filters and ptrace."""

from __future__ import annotations

import ctypes
import errno
import os
import struct

libc = ctypes.CDLL(None, use_errno=True)

CLOCK_OF_FILES = 5
"""CLOCK_REALTIME_COARSE, from which the kernel stamps files."""
PR_SET_DUMPABLE = 4
_PR_SET_SECCOMP, _PR_SET_NO_NEW_PRIVS, _MODE_FILTER = 22, 38, 2
_LOAD, _AND, _IF_EQUAL, _IF_ABOVE, _RETURN = 0x20, 0x54, 0x15, 0x25, 0x06
_NUMBER_AT, _ARCHITECTURE_AT, _ARGUMENTS_AT = 0, 4, 16
_ALLOW, _FAIL, _TRACE = 0x7FFF0000, 0x00050000, 0x7FF00000
_IO_URING_SETUP = 425
_WITHOUT_X32_BIT = 0xBFFFFFFF
_GET_REGISTERS, _SET_REGISTERS, _GENERAL_REGISTERS = 0x4204, 0x4205, 1


class _X86:
    audit_id = 0xC000003E
    execve, execveat, kill, prctl, prlimit, prlimit_32 = 59, 322, 62, 157, 302, 340
    fallocate, fallocate_32 = 285, 324
    opens = ((2, 0), (257, 1))
    """The calls that open a file, each with the argument that is its path."""
    call_bytes = 2
    # Positions among the registers.
    number, arguments, counter = 10, (14, 13), 16


class _Arm:
    audit_id = 0xC00000B7
    execve, execveat, kill, prctl, prlimit, prlimit_32 = 221, 281, 129, 167, 261, 369
    fallocate, fallocate_32 = 47, 352
    opens = ((56, 1),)
    call_bytes = 4
    number, arguments, counter = 8, (0, 1), 32


_MACHINES: dict[str, _X86 | _Arm] = {"x86_64": _X86(), "aarch64": _Arm()}
if os.uname().machine not in _MACHINES:
    raise SystemExit(f"sandboxes need {' or '.join(_MACHINES)}, not {os.uname().machine}")
MACHINE = _MACHINES[os.uname().machine]


def guard_limits() -> None:
    """Keep every later process from setting another's limits, which would make a probe's calls
    fail at will. Those of PID 1 stay open: whoever lowers them harms only their own run.
    """
    _install_filter(
        (_LOAD, 0, 0, _ARCHITECTURE_AT),
        (_IF_EQUAL, 0, 3, MACHINE.audit_id),
        (_LOAD, 0, 0, _NUMBER_AT),
        (_AND, 0, 0, _WITHOUT_X32_BIT),
        (_IF_EQUAL, 2, 9, MACHINE.prlimit),
        (_LOAD, 0, 0, _NUMBER_AT),
        (_IF_EQUAL, 0, 7, MACHINE.prlimit_32),
        (_LOAD, 0, 0, _ARGUMENTS_AT),
        (_IF_ABOVE, 0, 5, 1),
        # The two halves of the pointer to the new limit, which is null in a call that only reads.
        (_LOAD, 0, 0, _ARGUMENTS_AT + 16),
        (_IF_EQUAL, 0, 2, 0),
        (_LOAD, 0, 0, _ARGUMENTS_AT + 20),
        (_IF_EQUAL, 1, 0, 0),
        (_RETURN, 0, 0, _FAIL | errno.EPERM),
        (_RETURN, 0, 0, _ALLOW),
    )


def forbid_reserving_disk() -> None:
    """Let the disk fill only as fast as it is written to. C libraries fall back on writing.

    A filter of ours also stops sudo, so there is none where the engine's has done the job.
    """
    if libc.syscall(MACHINE.fallocate, -1, 0, 0, 1) and ctypes.get_errno() == errno.EOPNOTSUPP:
        return
    _install_filter(
        (_LOAD, 0, 0, _ARCHITECTURE_AT),
        (_IF_EQUAL, 2, 0, MACHINE.audit_id),
        (_LOAD, 0, 0, _NUMBER_AT),
        (_IF_EQUAL, 4, 3, MACHINE.fallocate_32),
        (_LOAD, 0, 0, _NUMBER_AT),
        (_AND, 0, 0, _WITHOUT_X32_BIT),
        (_IF_EQUAL, 1, 0, MACHINE.fallocate),
        (_IF_EQUAL, 0, 1, _IO_URING_SETUP),
        (_RETURN, 0, 0, _FAIL | errno.EOPNOTSUPP),
        (_RETURN, 0, 0, _ALLOW),
    )


def stop_at(calls: list[int]) -> None:
    """Have this process and its descendants stop for their tracer before each of these calls."""
    program = [
        (_LOAD, 0, 0, _ARCHITECTURE_AT),
        (_IF_EQUAL, 1, 0, MACHINE.audit_id),
        (_RETURN, 0, 0, _FAIL | errno.ENOSYS),
        (_LOAD, 0, 0, _NUMBER_AT),
    ]
    for number in calls:
        program += [(_IF_EQUAL, 0, 1, number), (_RETURN, 0, 0, _TRACE | number)]
    _install_filter(*program, (_RETURN, 0, 0, _ALLOW))


def _install_filter(*program: tuple[int, int, int, int]) -> None:
    code = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *each) for each in program))
    described = struct.pack("HP", len(program), ctypes.addressof(code))
    _checked(libc.prctl(_PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
    _checked(libc.prctl(_PR_SET_SECCOMP, _MODE_FILTER, described, 0, 0))


def ptrace(request: int, pid: int, data: int = 0, address: int = 0) -> None:
    _checked(libc.ptrace(request, pid, ctypes.c_void_p(address), ctypes.c_void_p(data)))


def ask(request: int, pid: int, layout: str) -> tuple[int, ...]:
    """Make a ptrace request that fills a buffer, and return the buffer's first fields."""
    answer = ctypes.create_string_buffer(128)
    ptrace(request, pid, ctypes.addressof(answer))
    return struct.unpack_from(layout, answer)


class Registers:
    """Those of a tracee that is stopped."""

    def __init__(self, pid: int) -> None:
        self._pid = pid
        self.values = (ctypes.c_uint64 * 34)()
        self._vector = (ctypes.c_uint64 * 2)(
            ctypes.addressof(self.values), ctypes.sizeof(self.values)
        )
        ptrace(_GET_REGISTERS, pid, ctypes.addressof(self._vector), _GENERAL_REGISTERS)

    def argument(self, index: int) -> int:
        return int(self.values[MACHINE.arguments[index]])

    def set_argument(self, index: int, value: int) -> None:
        self.values[MACHINE.arguments[index]] = value
        self.store()

    def store(self) -> None:
        ptrace(_SET_REGISTERS, self._pid, ctypes.addressof(self._vector), _GENERAL_REGISTERS)


def _checked(result: int) -> None:
    if result == -1:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
