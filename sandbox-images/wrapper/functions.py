"""Running pinned Python in a referee's sandbox, one request at a time.

The code is loaded into an interpreter of its own (see `forker`), because this one's hash seed
is random, and because a stranger's code must not share a process with the wrapper.
"""

from __future__ import annotations

import json
import os
import shutil
import signal
import socket
import sys
import zlib

from wrapper.jobs import Job, Jobs
from wrapper.processes import send

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bashpar.sandbox.frames import Head

_SCRATCH = "/tmp/scratch"
_BOOT = "f=open(0,'rb',closefd=False);exec(f.read(int(f.readline())))"
_FORKER_SOURCES = ("wrapper/importer.py", "wrapper/forker.py", "wrapper/steady.py")
# A request's limit is on its CPU time. This one only ends code that waits for ever.
_WALL_SECONDS_PER_CPU_SECOND = 20

_forker: socket.socket | None = None
_last_child: int | None = None


def load(request: Head) -> Head:
    global _forker
    if _forker:
        _forker.close()
    sources = request["sources"]
    hash_seed = zlib.crc32(json.dumps(sources, sort_keys=True).encode())
    inherited = {key: value for key, value in os.environ.items() if not key.startswith("PYTHON")}
    _forker, theirs = socket.socketpair()
    with theirs:
        os.posix_spawn(
            sys.executable,
            [sys.executable, "-S", "-s", "-B", "-X", "utf8", "-c", _BOOT],
            inherited | {"PYTHONHASHSEED": str(hash_seed), "TZ": "UTC", "TMPDIR": _SCRATCH},
            file_actions=[
                (os.POSIX_SPAWN_DUP2, theirs.fileno(), 0),
                (os.POSIX_SPAWN_OPEN, 1, "/dev/null", os.O_WRONLY, 0),
                (os.POSIX_SPAWN_DUP2, 1, 2),
            ],
            setsigmask=(),
        )
    own = {path: _own_source(path) for path in _FORKER_SOURCES}
    program = (
        f"{own['wrapper/importer.py']}\ninstall({sources | own!r})\n"
        f"from wrapper.forker import serve\nserve({request['modules']!r})"
    ).encode()
    _clear_up()
    _forker.sendall(b"%d\n%b" % (len(program), program))
    return _reply(_forker)


def apply(jobs: Jobs, request: Head, argument: bytes) -> None:
    """Answer with what `module.function(argument)` returns, or its traceback and exit code 1.

    Past `timeout_s` of CPU time, it dies of SIGPROF.
    """
    global _last_child
    if _forker is None:
        raise ValueError("no code is loaded")
    _clear_up()
    output, output_end = os.pipe()
    os.set_blocking(output, False)
    try:
        with open(os.memfd_create("argument"), "wb") as given:
            given.write(argument)
            given.seek(0)
            socket.send_fds(_forker, [json.dumps(request).encode()], [given.fileno(), output_end])
        _last_child = pid = int(_reply(_forker)["pid"])
    except OSError as error:
        # The fault is this sandbox's and not the function's, so the manager must try another.
        raise SystemExit(str(error)) from None
    os.close(output_end)
    wall = {"timeout_s": request["timeout_s"] * _WALL_SECONDS_PER_CPU_SECOND}
    jobs.follow(pid, Job(request | wall, output, (sys.maxsize, 0)))


def _own_source(path: str) -> str:
    source: str = __spec__.loader._sources[path]  # type: ignore[union-attr]
    return source


def _clear_up() -> None:
    """Done here and not by the child, which may have been killed, or abandoned while it runs."""
    if _last_child:
        send(-_last_child, signal.SIGKILL)
    shutil.rmtree(_SCRATCH, ignore_errors=True)
    os.makedirs(_SCRATCH, exist_ok=True)


def _reply(forker: socket.socket) -> Head:
    with forker.makefile("rb") as file:
        if not (line := file.readline()):
            raise OSError("the interpreter that held the code has died")
    reply: Head = json.loads(line)
    return reply
