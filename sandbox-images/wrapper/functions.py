"""Running pinned Python in a referee's sandbox: loaded once, then forked for each request."""

from __future__ import annotations

import os
import resource
import shutil
import signal
import sys
import tempfile
import traceback
from importlib import import_module

from wrapper.importer import install
from wrapper.jobs import Job, Jobs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from bashpar.sandbox.frames import Head


def load(request: Head) -> Head:
    install(request["sources"])
    # Whatever the modules print must stay out of the manager's stream.
    sys.stdout = sys.stderr
    try:
        for name in request["modules"]:
            import_module(name)
    except BaseException:
        return {"error": traceback.format_exc(limit=-2)}
    return {}


def apply(jobs: Jobs, request: Head, argument: bytes) -> None:
    """Answer with what `module.function(argument)` returns, or its traceback and exit code 1."""
    output, output_end = os.pipe()
    os.set_blocking(output, False)
    try:
        pid = os.fork()
        if not pid:
            _in_child(request, argument, output_end)
    except OSError:
        os.close(output)
        raise
    finally:
        os.close(output_end)
    jobs.follow(pid, Job(request, output, (sys.maxsize, 0)))


def _in_child(request: Head, argument: bytes, output_end: int) -> NoReturn:
    exit_code = 1
    try:
        signal.pthread_sigmask(signal.SIG_SETMASK, ())
        os.setsid()
        os.dup2(output_end, 3)
        os.closerange(4, resource.getrlimit(resource.RLIMIT_NOFILE)[0])
        nothing = os.open("/dev/null", os.O_RDWR)
        for fd in (0, 1, 2):
            os.dup2(nothing, fd)
        resource.setrlimit(resource.RLIMIT_AS, (request["memory_bytes"],) * 2)
        scratch = tempfile.tempdir = tempfile.mkdtemp(dir="/tmp")
        try:
            result = getattr(sys.modules[request["module"]], request["function"])(argument)
            exit_code = 0
        except BaseException:
            result = traceback.format_exc(limit=-3).encode(errors="replace")
        with open(3, "wb") as output:
            output.write(result)
        shutil.rmtree(scratch)
    finally:
        os._exit(exit_code)
