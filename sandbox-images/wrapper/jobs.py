"""Running commands: spare shells, capped output, deadlines and reaping."""

from __future__ import annotations

import io
import os
import select
import signal
import time

from bashpar.sandbox.time_slices import wake_promptly
from wrapper.loop import READ, READ_BYTES, WIDE_PIPE_BYTES, Link, Loop, Outbox, widen
from wrapper.processes import (
    Births,
    Freezer,
    Process,
    child_signals,
    memory_kills,
    pending_signals,
    send,
)

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bashpar.sandbox.frames import Head
    from wrapper.probes import Probe

_SPARES = 2
_TOP_UP_DELAY_S = 0.005
_QUICK_S = 0.001
_ANY_NEWS = os.WNOHANG | os.WUNTRACED
# The command comes through a pipe because an argument can't pass 128 KB, and because the shell can
# then start before the command is known. The kernel must pick it, not us, when the sandbox runs
# out of memory. When the machine does, it must first pick a wrapper whose score was raised.
SHELL_SCRIPT = 'read _c 2>&- </proc/self/oom_score_adj; echo $((_c > 0 ? 1000 : 300)) 2>&- >/proc/self/oom_score_adj; IFS= read -r -N 2147483647 -u 3 _c; exec 3<&-; eval "unset _c; $_c"'  # noqa: E501
_RESET_NOTICE = b"bashpar: no process could be started, so those that you started were killed.\n"
_MEMORY_NOTICE = b"bashpar: the sandbox ran out of memory, and a process was killed.\n"


class Shell:
    """A bash that has started and waits for its one command."""

    def __init__(self, program: str, environment: dict[str, str]) -> None:
        command_end, self.command = os.pipe()
        self.output, output_end = os.pipe()
        os.set_blocking(self.output, False)
        os.set_blocking(self.command, False)
        try:
            self.pid = self._spawn(program, environment, command_end, output_end)
        except OSError:
            self.discard()
            raise
        finally:
            os.close(command_end)
            os.close(output_end)

    def _spawn(
        self, program: str, environment: dict[str, str], command_end: int, output_end: int
    ) -> int:
        return os.posix_spawn(
            program,
            ["bash", "-c", SHELL_SCRIPT],
            environment,
            file_actions=[
                (os.POSIX_SPAWN_OPEN, 0, "/dev/null", os.O_RDONLY, 0),
                (os.POSIX_SPAWN_DUP2, output_end, 1),
                (os.POSIX_SPAWN_DUP2, output_end, 2),
                (os.POSIX_SPAWN_DUP2, command_end, 3),
            ],
            setsid=True,
            setsigmask=(),
            setsigdef=(signal.SIGPIPE, signal.SIGXFSZ),
        )

    def run(self, loop: Loop, command: bytes) -> None:
        if len(command) > select.PIPE_BUF:
            Outbox(loop, self.command, lambda: os.close(self.command)).write([command])
            return
        try:  # noqa: SIM105  (contextlib is slow to import)
            os.write(self.command, command)
        except (BrokenPipeError, BlockingIOError):
            pass
        os.close(self.command)

    def discard(self) -> None:
        os.close(self.command)
        os.close(self.output)


class Job:
    """A process whose output and exit code answer one request."""

    def __init__(self, request: Head, output: int, birth: tuple[int, int]) -> None:
        self.request_id: str = request["id"]
        self.deadline: float = time.monotonic() + request["timeout_s"]
        self.watch_at = time.monotonic() + _QUICK_S
        """A quick command's output waits in its pipe, so that we wake once, at its exit."""
        self.room: int = request["cap"]
        self.output: int | None = output
        self.birth = birth
        self.kept = io.BytesIO()
        self.size = 0

    def take(self, chunk: bytes) -> None:
        self.size += len(chunk)
        self.room -= self.kept.write(chunk[: self.room])

    def conclude(self) -> Head:
        """Return what the reply holds besides the exit code and size."""
        return {}


class Jobs:
    def __init__(self, loop: Loop, link: Link, freezer: Freezer, environment: dict[str, str]):
        self.spares: dict[int, Shell] = {}
        self._retired: set[int] = set()
        """Spares that were killed. Until they are reaped, they are still in the process table."""
        self.original: set[tuple[int, int]] = set()
        """The births of the room's own processes."""
        self._loop, self._link, self._freezer = loop, link, freezer
        self.environment = environment
        # Or what a script has printed would be lost in its buffer when it is killed.
        self._shell_environment = {**environment, "PYTHONUNBUFFERED": "1"}
        # The static build starts in half the time; the host's /usr, under bubblewrap, may lack it.
        static = "/bin/bash-static"
        self.shell_program = static if os.path.exists(static) else "/bin/bash"
        self.put_off: list[tuple[int, int]] = []
        """What `waitpid` said while a probe waited for something else."""
        self._probe: Probe | None = None
        self._running: dict[int, Job] = {}
        self._sessions: set[int] = set()
        self._exposed: list[int] = []
        """The spares that the last command could have signalled."""
        self._top_up_at = float("inf")
        self.births = Births()
        self._memory_kills = memory_kills()
        self._wakeups = child_signals()
        wake_promptly()
        loop.watch(self._wakeups, READ, self._on_child_signal)

    def bash(self, request: Head, command: bytes) -> None:
        self._reap()
        self._drop_signalled_spares()
        notice = b""
        if not self.spares and not self._add_spare():
            self.reset()
            notice = _RESET_NOTICE
            self._add_spare()
        if not self.spares:
            raise OSError("no process can be started")
        shell = self.spares.pop(next(iter(self.spares)))
        job = Job(request, shell.output, self.births.now())
        if notice:
            job.take(notice)
        # A command that stops every process could catch a shell half started, and us with it.
        self._top_up_at = float("inf")
        self.follow(shell.pid, job)
        shell.run(self._loop, command)
        # Or a command that prints much would stand still until we watch it.
        widen(shell.output)

    def follow(self, pid: int, job: Job) -> None:
        """The job's output must be set not to block."""
        self._running[pid] = job

    def trace(self, probe: Probe) -> None:
        """Tell this probe of its processes from now on, and end the one before."""
        if self._probe:
            self._probe.kill()
        self._probe = probe

    def retire_spares(self) -> set[int]:
        """Kill the spare shells, in which an agent could have hidden a process of its own."""
        self._retired |= set(self.spares)
        for pid in list(self.spares):
            send(pid, signal.SIGKILL)
            self.spares.pop(pid).discard()
        self._top_up_at = time.monotonic() + _TOP_UP_DELAY_S
        return set(self._retired)

    def reset(self) -> None:
        """Kill everything but the room's own processes."""
        self._freezer.kill(lambda each: each.birth not in self.original)
        self._reap()

    def top_up(self) -> None:
        self._top_up_at = float("inf")
        self._drop_signalled_spares()
        if not self._freezer.depth:
            while len(self.spares) < _SPARES and self._add_spare():
                pass

    def postpone(self, seconds: float) -> None:
        for job in self._running.values():
            job.deadline += seconds

    def expire(self) -> float:
        """Do what is due: end overdue jobs and start spares. Return when more will be due."""
        if self._freezer.depth:
            return float("inf")
        now, due = time.monotonic(), float("inf")
        for pid, job in list(self._running.items()):
            if job.watch_at <= now:
                self._watch(job)
            if job.deadline <= now and pid in self._running:
                del self._running[pid]
                if job is self._probe:
                    job.kill()
                else:
                    self._kill_family(pid, job)
                self._finish(job, None)
            due = min(due, job.deadline, job.watch_at)
        if self._top_up_at <= now:
            self.top_up()
        return min(due, self._top_up_at)

    def _watch(self, job: Job) -> None:
        job.watch_at = float("inf")
        if job.output is not None:
            # The kernel refuses if the pipe holds more than a narrow one can.
            widen(job.output, False)
            self._loop.watch(job.output, READ, lambda: self._read(job))

    def _plan_top_up(self) -> None:
        """A starting shell would compete with the reply on its way, so it waits if it can."""
        if not self.spares and not self._freezer.depth:
            self._add_spare()
        self._top_up_at = time.monotonic() + _TOP_UP_DELAY_S

    def _kill_family(self, pid: int, job: Job) -> None:
        def belongs(process: Process) -> bool:
            escaped = process.parent == 1 and process.session not in self._sessions
            return pid in (process.pid, process.session) or (escaped and process.birth > job.birth)

        self._freezer.kill(belongs)
        self._reap()

    def _add_spare(self) -> bool:
        try:
            shell = Shell(self.shell_program, self._shell_environment)
        except OSError:
            return False
        wake_promptly(shell.pid)
        self.spares[shell.pid] = shell
        self._sessions.add(shell.pid)
        return True

    def _drop_signalled_spares(self) -> None:
        """After a `kill -1`, the next command may arrive before we hear what became of a spare."""
        while self._exposed and not self._freezer.depth:
            if (pid := self._exposed.pop()) in self.spares and pending_signals(pid):
                send(pid, signal.SIGKILL)
                self.spares.pop(pid).discard()

    def _on_child_signal(self) -> None:
        os.read(self._wakeups, 4096)
        self._reap()

    def _reap(self) -> None:
        while True:
            try:
                pid, status = self.put_off.pop(0) if self.put_off else os.waitpid(-1, _ANY_NEWS)
            except ChildProcessError:
                return
            if not pid:
                return
            if self._probe and self._probe.notice(pid, status):
                continue
            if os.WIFSTOPPED(status):
                if pid in self.spares and not self._freezer.depth:
                    send(pid, signal.SIGCONT)
            elif job := self._running.pop(pid, None):
                code = os.waitstatus_to_exitcode(status)
                self._finish(job, code if code >= 0 else 128 - code)
                self._exposed = list(self.spares)
                self._plan_top_up()
            elif shell := self.spares.pop(pid, None):
                shell.discard()
            else:
                self._retired.discard(pid)

    def _read(self, job: Job) -> None:
        if job.output is not None:
            most = READ_BYTES if job.size < READ_BYTES else WIDE_PIPE_BYTES
            if chunk := os.read(job.output, most):
                if not job.size and len(chunk) == READ_BYTES:
                    # It filled its pipe at once, and needn't wait for us to print the rest.
                    widen(job.output)
                job.take(chunk)
            else:
                self._loop.close(job.output)
                job.output = None

    def _finish(self, job: Job, exit_code: int | None) -> None:
        # Enough to empty the largest pipe; more could follow a background child forever.
        enough = job.size + WIDE_PIPE_BYTES
        try:
            while job.output is not None and job.size < enough:
                self._read(job)
        except BlockingIOError:
            pass
        if exit_code != 0 and (kills := memory_kills()) > self._memory_kills:
            self._memory_kills = kills
            job.take(_MEMORY_NOTICE)
        head = {"exit_code": exit_code, "size": job.size, **job.conclude()}
        self._link.reply(job.request_id, head, job.kept.getvalue())
        # A background child may still hold the pipe. What it prints is read and dropped.
        job.kept, job.room = io.BytesIO(), 0
        self._watch(job)
