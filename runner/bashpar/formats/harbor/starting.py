"""Starting what runs in a task's container: its entrypoint, or an attempt's daemons."""

import asyncio
import posixpath
import re
import shlex
from collections.abc import Awaitable, Callable

from bashpar.formats.harbor.pin import Container
from bashpar.judging import snapshots
from bashpar.sandbox.sandbox import RefusedError, Sandbox
from bashpar.store.trees import Daemon, Entry, Header

_ENTRYPOINT_S = 3.0
"""An entrypoint that is itself a server never gets to the command that it is given."""
_LISTENING_S = 30.0
_SETTLE_S = 0.5
_SPAWN_S = 30.0
_FIRST_PAUSE_S, _LONGEST_PAUSE_S = 0.02, 1.0
_TITLE_DECORATION = re.compile(r"\[.*|\(.*|[*\d.]+:\d+")
_OPEN_TO_ALL = ("/logs/agent", "/logs/artifacts", "/logs/verifier")


async def make_logs(sandbox: Sandbox) -> None:
    folders = [Entry("/logs", "dir", 0o755), *(Entry(path, "dir", 0o777) for path in _OPEN_TO_ALL)]
    await snapshots.arrange(sandbox, folders)


async def start_entrypoint(sandbox: Sandbox, container: Container) -> None:
    if not container.entrypoint:
        return
    command = shlex.join([*container.entrypoint, "sh", "-c", "sleep infinity"])
    await sandbox.run(f"{command} &", user=container.user, timeout_s=_SPAWN_S)

    async def has_settled() -> bool:
        return (await snapshots.running(sandbox)).idle

    await _poll(has_settled, _ENTRYPOINT_S)


async def await_health(sandbox: Sandbox, container: Container) -> None:
    """Wait as long as Harbor would, but ask more often. Raise RefusedError if it never passes."""
    if not (check := container.healthcheck):
        return
    output = ""

    async def is_healthy() -> bool:
        nonlocal output
        result = await sandbox.run(check.command, user=container.user, timeout_s=check.timeout_sec)
        output = result.text[-300:].strip()
        return result.exit_code == 0

    if not await _poll(is_healthy, check.longest_wait_s + _ENTRYPOINT_S):
        raise RefusedError(f"the health check never passed: {output or check.command}")


async def restart_daemons(sandbox: Sandbox, header: Header) -> None:
    """One that doesn't come up is left for the tests to notice."""
    for daemon in header.daemons:
        name, *arguments = map(shlex.quote, _command_line(daemon))
        # By its name if that can be found, since Python finds its environment by it.
        program = f"$(type -P -- {name} || echo {shlex.quote(daemon.program or '')})"
        command = f'exec -a {name} "{program}" {" ".join(arguments)}'
        await sandbox.run(
            f"cd {shlex.quote(daemon.cwd or '.')}; {command} &",
            user=daemon.user,
            env=daemon.env,
            timeout_s=_SPAWN_S,
        )

    async def are_listening() -> bool:
        now = await snapshots.running(sandbox)
        return set(header.listening) <= set(now.listening) or not now.daemons

    if header.listening:
        await _poll(are_listening, _LISTENING_S)
    elif header.daemons:
        await asyncio.sleep(_SETTLE_S)


def _command_line(daemon: Daemon) -> list[str]:
    """Some write a title over their arguments, such as `nginx: master process nginx -c x`."""
    first, *others = daemon.argv
    if any(others) or " " not in first or first == daemon.program:
        return daemon.argv
    words = first.split() or [first]
    name = words[0].rstrip(":")
    names = {posixpath.basename(name), posixpath.basename(daemon.program or name)}
    starts = [n for n, word in enumerate(words) if posixpath.basename(word) in names]
    argv = words[starts[0] :] if starts else [daemon.program or name]
    ends = [n for n, word in enumerate(argv) if n and _TITLE_DECORATION.fullmatch(word)]
    return argv[: ends[0]] if ends else argv


async def _poll(holds: Callable[[], Awaitable[bool]], longest_wait_s: float) -> bool:
    loop = asyncio.get_running_loop()
    deadline, pause = loop.time() + longest_wait_s, _FIRST_PAUSE_S
    while True:
        is_last = loop.time() >= deadline
        if (held := await holds()) or is_last:
            return held
        await asyncio.sleep(pause)
        pause = min(pause * 1.5, _LONGEST_PAUSE_S)
