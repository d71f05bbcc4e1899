"""The interpreter that holds pinned code. It keeps one child ready to take the next request."""

from __future__ import annotations

import json
import os
import resource
import signal
import socket
import sys
import traceback
from importlib import import_module

from wrapper.steady import steady_sqlite

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import NoReturn

    from bashpar.sandbox.frames import Head


def serve(modules: list[str]) -> None:
    wrapper = socket.socket(fileno=os.dup(0))
    os.dup2(os.open("/dev/null", os.O_RDONLY), 0)
    try:
        for name in modules:
            import_module(name)
    except BaseException:
        _say(wrapper, {"error": traceback.format_exc(limit=-2)})
        return
    _say(wrapper, {})
    while _serve_one(wrapper):
        pass


def _say(wrapper: socket.socket, reply: Head) -> None:
    wrapper.sendall(json.dumps(reply).encode() + b"\n")


def _serve_one(wrapper: socket.socket) -> bool:
    """Return, once the child has gone, whether it took a request."""
    told, telling = os.pipe()
    if not (parent := os.fork()):
        # The child's parent exits at once, which leaves it to the wrapper, PID 1, to wait for.
        if not os.fork():
            _in_child(wrapper, telling)
        os._exit(0)
    os.close(telling)
    os.waitpid(parent, 0)
    with open(told, "rb") as file:
        return bool(file.read())


def _in_child(wrapper: socket.socket, telling: int) -> NoReturn:
    exit_code = 1
    try:
        message, (argument, output), _, _ = socket.recv_fds(wrapper, 4096, 2)
        os.write(telling, b"taken")
        os.setpgid(0, 0)
        _say(wrapper, {"pid": os.getpid()})
        wrapper.close()
        request = json.loads(message)
        with open(argument, "rb") as file:
            given = file.read()
        resource.setrlimit(resource.RLIMIT_AS, (request["memory_bytes"],) * 2)
        signal.setitimer(signal.ITIMER_PROF, request["timeout_s"])
        try:
            if request["steady"] and "sqlite3" in sys.modules:
                steady_sqlite()
            result = getattr(sys.modules[request["module"]], request["function"])(given)
            exit_code = 0
        except BaseException:
            result = traceback.format_exc(limit=-3).encode(errors="replace")
        with open(output, "wb") as file:
            file.write(result)
    finally:
        os._exit(exit_code)
