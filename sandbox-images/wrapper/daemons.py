"""Describes the processes that commands have left running, so that they can be started again."""

from __future__ import annotations

import os

from wrapper import processes
from wrapper.jobs import SHELL_SCRIPT
from wrapper.users import User

TYPE_CHECKING = False
if TYPE_CHECKING:
    from bashpar.sandbox.frames import Head

_IDLE = (["sleep", "infinity"], ["sh", "-c", "sleep infinity"])
"""What an entrypoint is given to run, and so what it ends in."""
_MOST_BYTES = 64 << 10
_MOST_DAEMONS = 64
_TCP_LISTENING, _UNIX_LISTENING = "0A", "00010000"


def describe(commands: set[int]) -> Head:
    """`commands` are those that haven't returned yet."""
    table = sorted(processes.table(), key=lambda each: each.birth)
    argvs = {each.pid: _strings(each.pid, "cmdline") for each in table if each.state != "Z"}
    daemons, parents = [], {1}
    for each in table:
        argv = argvs.get(each.pid)
        if not argv or each.parent not in parents or each.pid in commands:
            continue
        # A subshell's command line doesn't say what it does, but its children's do.
        if argv in _IDLE or SHELL_SCRIPT in argv:
            parents.add(each.pid)
        elif daemon := _daemon(each.pid, argv):
            daemons.append(daemon)
    idle = any(argv == _IDLE[0] for argv in argvs.values())
    return {"daemons": daemons[:_MOST_DAEMONS], "listening": _listening(), "idle": idle}


def _daemon(pid: int, argv: list[str]) -> Head | None:
    try:
        with open(f"/proc/{pid}/status") as file:
            rows = dict(line.split(":", 1) for line in file if line.startswith(("Uid:", "Gid:")))
    except (OSError, ValueError):
        return None
    user = f"{rows['Uid'].split()[0]}:{rows['Gid'].split()[0]}"
    daemon: Head = {"argv": argv, "user": user}
    # Only its own user may see the rest, and not even they if it has made itself undumpable.
    with User(user):
        pairs = (each.partition("=") for each in _strings(pid, "environ"))
        daemon["env"] = {name: value for name, is_set, value in pairs if name and is_set}
        for key, link in ("program", "exe"), ("cwd", "cwd"):
            try:
                target = os.readlink(f"/proc/{pid}/{link}".encode())
            except OSError:
                continue
            daemon[key] = target.removesuffix(b" (deleted)").decode(errors="replace")
    return daemon


def _strings(pid: int, name: str) -> list[str]:
    try:
        with open(f"/proc/{pid}/{name}", "rb") as file:
            text = file.read(_MOST_BYTES).decode(errors="replace").rstrip("\0")
    except OSError:
        return []
    return text.split("\0") if text else []


def _listening() -> list[str]:
    """List the TCP ports and socket paths that are listened on, apart from the relay's."""
    own = set()
    for fd in os.scandir("/proc/1/fd"):
        own.add(os.readlink(fd.path).removeprefix("socket:[").removesuffix("]"))
    found = set()
    for row in _rows("tcp") + _rows("tcp6"):
        if row[3] == _TCP_LISTENING and row[9] not in own:
            found.add(str(int(row[1].rpartition(":")[2], 16)))
    for row in _rows("unix"):
        if len(row) > 7 and row[3] == _UNIX_LISTENING and row[6] not in own:
            found.add(row[7])
    return sorted(found)[:_MOST_DAEMONS]


def _rows(name: str) -> list[list[str]]:
    try:
        with open(f"/proc/net/{name}", errors="replace") as file:
            return [line.split() for line in file][1:]
    except OSError:
        return []
