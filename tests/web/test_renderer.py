"""The process that makes pages, on a server with nothing in it."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from tests.support.backends import QUICKEST
from tests.support.league import ServerProcess, eventually
from tests.support.site import read, visit


def renderer_of(server):
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(FileNotFoundError, ProcessLookupError):
            status, command = ((process / name).read_bytes() for name in ("status", "cmdline"))
            if b"PPid:\t%d\n" % server.process.pid in status and b"spawn_main" in command:
                return int(process.name)
    raise AssertionError("the server has no renderer")


def is_gone(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_it_is_replaced_when_it_dies_and_never_outlives_its_manager(tmp_path):
    with ServerProcess(tmp_path / "home", sandbox=QUICKEST, spares=0) as server:
        assert "No season has opened yet" in read(server, "/")
        os.kill(renderer_of(server), signal.SIGKILL)
        assert "Retry-After" in visit(server, "/", status=503).headers
        assert "No one is playing" in read(server, "/admin", server.admin)
        renderer = renderer_of(server)
        server.kill()
        eventually(lambda: is_gone(renderer))
