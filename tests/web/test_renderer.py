"""The process that makes pages, on a server with nothing in it."""

import os
import signal
from pathlib import Path

from tests.support.backends import QUICKEST
from tests.support.league import ServerProcess, eventually
from tests.support.site import read, visit


def renderer_of(server):
    threads = Path(f"/proc/{server.process.pid}/task").iterdir()
    children = [pid for thread in threads for pid in (thread / "children").read_text().split()]
    (found,) = (
        pid for pid in children if b"spawn_main" in Path(f"/proc/{pid}/cmdline").read_bytes()
    )
    return int(found)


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
