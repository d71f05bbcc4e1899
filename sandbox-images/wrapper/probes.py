"""Running a room's probe beside the agent's processes, as the same user, and out of their reach.

A process is closed to its own user while it is undumpable, but every exec opens it again. So the
wrapper traces the probe and all that it starts. At each exec it stops the room, lets the new
program load, has it make itself undumpable, and only then wakes the room. As the tracer it also
drops the signals that others send. This needs no capability and nothing of the image.
"""

from __future__ import annotations

import os
import resource
import signal
import time

from wrapper import kernel
from wrapper.jobs import Job, Jobs
from wrapper.kernel import MACHINE, Registers, ptrace
from wrapper.processes import DisturbedError, Freezer, Stillness, send

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from bashpar.sandbox.frames import Head
    from wrapper.probed_files import ProbedFiles

_TRACE_ME, _CONTINUE, _TO_NEXT_CALL = 0, 7, 24
_SET_OPTIONS, _GET_EVENT, _GET_SIGNAL = 0x4200, 0x4201, 0x4202
# Mark the stops at calls; follow forks, threads, execs and seccomp; end with the tracer.
_OPTIONS = 0x1 | 0x2 | 0x4 | 0x8 | 0x10 | 0x80 | 0x100000
_BIRTH_EVENTS, _EXEC_EVENT, _SECCOMP_EVENT = (1, 2, 3), 4, 7
_AT_CALL = signal.SIGTRAP | 0x80
_SENT_BY_KILL, _SENT_BY_TIMER, _SENT_BY_KERNEL = (0, -6), -2, 0x80
_FAULTS = (signal.SIGSEGV, signal.SIGBUS, signal.SIGFPE, signal.SIGILL)
_PATH_ARGUMENTS = dict(MACHINE.opens)
_PATH_BYTES = 4096
_SHELL_SCRIPT = 'IFS= read -r -N 2147483647 -u 3 _c; exec 3<&-; eval "unset _c; $_c"'


class Probe(Job):
    """Its reply has `disturbed`, with the reason, if its result can't be trusted."""

    def __init__(
        self,
        request: Head,
        command: bytes,
        jobs: Jobs,
        freezer: Freezer,
        files: ProbedFiles,
        limits: dict[int, tuple[int, int]],
    ) -> None:
        self._jobs, self._freezer, self._files = jobs, freezer, files
        self._disturbed = ""
        self._has_loaded = False
        self._may_kill = False
        """The probe has itself sent SIGKILL, so a death by it needn't be the agent's doing."""
        self._memories: dict[int, tuple[int, bool]] = {}
        """For each program: its memory, opened before it was closed, and whether it is Python."""
        self._hidden: dict[int, tuple[int, int]] = {}
        """For each open that is made to fail, the argument to put back."""
        output, output_end = os.pipe()
        os.set_blocking(output, False)
        super().__init__(request, output, jobs.births.now())
        try:
            pid = os.fork()
            if not pid:
                _become_probe(jobs, command, output_end, limits)
        except OSError:
            os.close(output)
            raise
        finally:
            os.close(output_end)
        self._living, self._family = {pid}, {pid}
        self._awaits_options: int | None = pid
        jobs.trace(self)
        jobs.follow(pid, self)

    def conclude(self) -> Head:
        if not self._has_loaded:
            self._disturbed = self._disturbed or "it couldn't be started"
        self.kill()
        while self._memories:
            os.close(self._memories.popitem()[1][0])
        return {"disturbed": self._disturbed} if self._disturbed else {}

    def kill(self) -> None:
        self._may_kill = True
        self._living, doomed = set(), self._living
        for pid in doomed:
            send(pid, signal.SIGKILL)

    def notice(self, pid: int, status: int) -> bool:
        """Take in what `waitpid` said of any process. Return whether it was a stop of ours."""
        if not os.WIFSTOPPED(status):
            self._on_end(pid, status)
            return False
        try:
            cause = kernel.ask(_GET_SIGNAL, pid, "iii4xi")
        except OSError:
            return pid in self._living
        if not self._living:
            send(pid, signal.SIGKILL)
            return True
        self._adopt(pid)
        try:
            self._on_stop(pid, status, code=cause[2], sender=cause[3])
        except ProcessLookupError:
            pass  # It was killed meanwhile, of which we will hear.
        except OSError as error:
            self._disturbed = self._disturbed or str(error)
            self.kill()
        return True

    def _adopt(self, pid: int) -> None:
        self._living.add(pid)
        self._family.add(pid)

    def _on_end(self, pid: int, status: int) -> None:
        if pid in self._living:
            self._living.remove(pid)
            self._forget_memory(pid)
            if os.waitstatus_to_exitcode(status) == -signal.SIGKILL and not self._may_kill:
                self._disturbed = self._disturbed or "one of its processes was killed"

    def _on_stop(self, pid: int, status: int, code: int, sender: int) -> None:
        event, number, deliver = status >> 16, os.WSTOPSIG(status), 0
        if pid == self._awaits_options:
            ptrace(_SET_OPTIONS, pid, _OPTIONS)
            self._awaits_options = None
        elif event in _BIRTH_EVENTS:
            self._adopt(kernel.ask(_GET_EVENT, pid, "Q")[0])
        elif event == _EXEC_EVENT:
            raise DisturbedError("it started a program unseen")
        elif event == _SECCOMP_EVENT:
            pid = self._on_call(pid, kernel.ask(_GET_EVENT, pid, "Q")[0])
        elif number == _AT_CALL:
            Registers(pid).set_argument(*self._hidden.pop(pid))
        elif self._is_own(number, code, sender):
            deliver = number
        ptrace(_TO_NEXT_CALL if pid in self._hidden else _CONTINUE, pid, deliver)

    def _is_own(self, number: int, code: int, sender: int) -> bool:
        """Any other kind of signal can be arranged by another process, through `F_SETSIG`."""
        if number == signal.SIGSTOP:
            return False
        if code in _SENT_BY_KILL:
            return sender in self._family
        if number == signal.SIGALRM:
            return code in (_SENT_BY_TIMER, _SENT_BY_KERNEL)
        return code > 0 and (number == signal.SIGCHLD or number in _FAULTS)

    def _on_call(self, pid: int, call: int) -> int:
        if call == MACHINE.kill:
            self._may_kill |= Registers(pid).argument(1) == signal.SIGKILL
        elif call in _PATH_ARGUMENTS:
            self._screen_open(pid, _PATH_ARGUMENTS[call])
        else:
            with self._freezer:
                stillness = Stillness(ignored=self._living)
                pid = self._load_program(pid)
                stillness.check()
        return pid

    def _screen_open(self, pid: int, index: int) -> None:
        if pid not in self._memories:
            return
        memory, is_python = self._memories[pid]
        registers = Registers(pid)
        address = registers.argument(index)
        try:
            path = os.pread(memory, _PATH_BYTES, address).partition(b"\0")[0]
        except (OSError, OverflowError):
            return
        if self._files.is_hidden(os.fsdecode(path), by_python=is_python):
            # The path's own last byte is an empty path, which no file has.
            registers.set_argument(index, address + len(path))
            self._hidden[pid] = index, address

    def _load_program(self, pid: int) -> int:
        """Take a process through its exec. Return its id, which a thread exchanges on the way."""
        pid, status = self._step(pid)
        if status >> 16 != _EXEC_EVENT:
            return pid
        self._forget_memory(pid)
        is_python = "python" in os.readlink(f"/proc/{pid}/exe")
        self._memories[pid] = os.open(f"/proc/{pid}/mem", os.O_RDONLY), is_python
        # Out of the exec, and through the program's first call, whose instruction we then borrow.
        for _ in range(3):
            self._step(pid)
        saved, borrowed = Registers(pid), Registers(pid)
        borrowed.values[MACHINE.counter] -= MACHINE.call_bytes
        borrowed.values[MACHINE.number] = MACHINE.prctl
        borrowed.set_argument(0, kernel.PR_SET_DUMPABLE)
        borrowed.set_argument(1, 0)
        for _ in range(2):
            self._step(pid)
        saved.store()
        try:
            os.readlink(f"/proc/{pid}/exe")
        except PermissionError:
            self._has_loaded = True
            return pid
        raise DisturbedError("one of its programs couldn't be closed to others")

    def _step(self, pid: int) -> tuple[int, int]:
        """Run a process to the next start or end of a call, or exec. Others' news is put off."""
        ptrace(_TO_NEXT_CALL, pid)
        while time.monotonic() < self.deadline:
            who, status = os.waitpid(-1, os.WNOHANG)
            if not who:
                signal.sigtimedwait([signal.SIGCHLD], 0.05)
            elif status >> 16 == _EXEC_EVENT and kernel.ask(_GET_EVENT, who, "Q")[0] == pid:
                self._living.discard(pid)
                self._adopt(who)
                return who, status
            elif who != pid or not os.WIFSTOPPED(status):
                self._jobs.put_off.append((who, status))
                if who == pid:
                    raise ProcessLookupError
            elif os.WSTOPSIG(status) == _AT_CALL:
                return pid, status
            else:
                ptrace(_TO_NEXT_CALL, pid)
        raise DisturbedError("one of its programs was kept from loading")

    def _forget_memory(self, pid: int) -> None:
        if pid in self._memories:
            os.close(self._memories.pop(pid)[0])


def _become_probe(
    jobs: Jobs, command: bytes, output_end: int, limits: dict[int, tuple[int, int]]
) -> NoReturn:
    try:
        ptrace(_TRACE_ME, 0)
        # A harmless signal, at which the tracer gets to set its options.
        os.kill(os.getpid(), signal.SIGWINCH)
        os.setsid()
        for kind, limit in limits.items():
            resource.setrlimit(kind, limit)
        script = os.memfd_create("probe")
        os.pwrite(script, command, 0)
        nothing = os.open("/dev/null", os.O_RDONLY)
        for source, target in (nothing, 0), (output_end, 1), (output_end, 2), (script, 3):
            os.dup2(source, target)
        for number in signal.SIGPIPE, signal.SIGXFSZ:
            signal.signal(number, signal.SIG_DFL)
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        kernel.stop_at([MACHINE.execve, MACHINE.execveat, MACHINE.kill, *_PATH_ARGUMENTS])
        os.execve(jobs.shell_program, ["bash", "-c", _SHELL_SCRIPT], jobs.environment)
    finally:
        os._exit(127)
