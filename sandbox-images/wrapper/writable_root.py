"""The wrapper of a sandbox whose image is anyone's, and whose commands may be root's.

Every new process loads code that the room can write, so all that must be trusted is done here.
"""

from __future__ import annotations

import json
import os
import resource
import signal
import time

from wrapper import daemons, files, kernel, quota
from wrapper.jobs import SHELL_SCRIPT, Job, Jobs, Shell
from wrapper.main import Wrapper
from wrapper.users import User

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from bashpar.sandbox.frames import Head
    from wrapper.loop import Link, Loop
    from wrapper.processes import Freezer

_OWN_BASH = "/.bashpar/bin/bash"
_PATH = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
_CANT_RUN = (126, 127)


class UserShell(Shell):
    def __init__(self, program: str, environment: dict[str, str], user: User, cwd: str) -> None:
        self._user, self._cwd = user, cwd
        super().__init__(program, environment)

    def _spawn(
        self, program: str, environment: dict[str, str], command_end: int, output_end: int
    ) -> int:
        if pid := os.fork():
            return pid
        try:
            # An empty pipe stands in for /dev/null, which root can replace.
            nothing, writer = os.pipe()
            os.close(writer)
            for target, fd in enumerate((nothing, output_end, output_end, command_end)):
                os.dup2(fd, target)
            os.setsid()
            signal.pthread_sigmask(signal.SIG_SETMASK, ())
            signal.signal(signal.SIGPIPE, signal.SIG_DFL)
            signal.signal(signal.SIGXFSZ, signal.SIG_DFL)
            os.chdir(self._cwd if os.path.isdir(self._cwd) else "/")
            os.fchown(1, self._user.uid, self._user.gid)
            self._user.become()
            os.execve(program, ["bash", "-c", SHELL_SCRIPT], environment)
        except BaseException as error:
            os.write(output_end, f"bashpar: bash can't be started: {error}\n".encode())
        finally:
            os._exit(_CANT_RUN[0])


class UserJobs(Jobs):
    """Keeps no spare shell, since one would hold on to a folder or library that was replaced."""

    def __init__(self, loop: Loop, link: Link, freezer: Freezer, setup: Head) -> None:
        super().__init__(loop, link, freezer, {"PATH": _PATH, "TERM": "dumb"} | setup["env"])
        self.user, self.workdir = User(setup["user"]), setup["workdir"]
        found = [f"{folder}/bash" for folder in ("/bin", "/usr/bin", "/usr/local/bin")]
        self.shell_program = next(filter(os.path.exists, found), _OWN_BASH)
        self._quota = quota.Quota(
            setup["root_mb"], freezer, self._stop, lambda: link.reply("ping", {})
        )
        self._check_at = 0.0
        self._notice = b""

    def bash(self, request: Head, command: bytes) -> None:
        self._reap()
        user = User(request["user"]) if request.get("user") else self.user
        environment = {"HOME": user.home, "HOSTNAME": "room", "PYTHONUNBUFFERED": "1"}
        environment |= self.environment | request.get("env", {})
        program = _OWN_BASH if request.get("own_bash") else self.shell_program
        try:
            shell = UserShell(program, environment, user, self.workdir)
        except OSError:
            self._stop("no process could be started")
            shell = UserShell(program, environment, user, self.workdir)
        job = Job(request, shell.output, self.births.now())
        self._sessions.add(shell.pid)
        self.follow(shell.pid, job)
        shell.run(self._loop, command)

    def describe(self, request: Head, _: bytes) -> tuple[Head, bytes]:
        return daemons.describe(set(self._running)), b""

    def expire(self) -> float:
        if self._check_at <= time.monotonic():
            self._quota.check()
            self._check_at = time.monotonic() + quota.POLL_S
        return min(super().expire(), self._check_at)

    def _add_spare(self) -> bool:
        return False

    def _stop(self, cause: str) -> None:
        self._notice = f"bashpar: your processes were killed: {cause}.\n".encode()
        self.reset()

    def _finish(self, job: Job, exit_code: int | None) -> None:
        if exit_code in _CANT_RUN and not self._bash_works():
            raise SystemExit("the sandbox's bash no longer runs")
        if self._notice:
            job.take(self._notice)
            self._notice = b""
        super()._finish(job, exit_code)

    def _bash_works(self) -> bool:
        try:
            shell = UserShell(self.shell_program, self.environment, self.user, "/")
        except OSError:
            return True
        os.close(shell.command)
        status = os.waitpid(shell.pid, os.WUNTRACED)[1]
        os.close(shell.output)
        return not os.WIFEXITED(status) or os.WEXITSTATUS(status) not in _CANT_RUN


class WritableRoot(Wrapper):
    _jobs: UserJobs

    def __init__(self, setup: str) -> None:
        self._setup = json.loads(setup)
        os.makedirs(self._setup["workdir"], exist_ok=True)
        os.chdir("/")
        resource.setrlimit(resource.RLIMIT_FSIZE, (self._setup["root_mb"] << 20,) * 2)
        super().__init__()
        kernel.forbid_reserving_disk()
        files.RESERVES_DISK = False
        files.HOME = self._jobs.environment.get("HOME", self._jobs.user.home)
        self._operations |= {
            "read": self._as_user(files.read),
            "write": self._as_user(files.write),
            "export": self._export,
            "daemons": self._jobs.describe,
        }

    def _new_jobs(self) -> Jobs:
        try:
            return UserJobs(self._loop, self._link, self._freezer, self._setup)
        except OSError as error:
            raise SystemExit(str(error)) from None

    def _export(self, request: Head, _: bytes) -> tuple[Head, bytes]:
        self._jobs.environment |= request["env"]
        return {}, b""

    def _as_user(
        self, operation: Callable[[Head, bytes], tuple[Head, bytes]]
    ) -> Callable[[Head, bytes], tuple[Head, bytes]]:
        def perform(request: Head, body: bytes) -> tuple[Head, bytes]:
            if not request["path"].startswith("~"):
                request["path"] = os.path.join(self._jobs.workdir, request["path"])
            with self._jobs.user:
                return operation(request, body)

        return perform
