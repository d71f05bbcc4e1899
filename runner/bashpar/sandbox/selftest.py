"""Proves, from inside a sandbox, the isolation that the design depends on."""

from bashpar.kit import Node, Snapshot
from bashpar.sandbox.backend import SandboxWreckedError
from bashpar.sandbox.sandbox import RefusedError, Sandbox

_PROMISES = {
    "commands don't run as root": "((EUID != 0))",
    "commands hold no capability": "grep -Eq '^CapEff:\\s+0+$' /proc/self/status",
    "commands can't gain privileges": "grep -Eq '^NoNewPrivs:\\s+1$' /proc/self/status",
    "the root is read-only": "! (: >/x || : >/usr/x || : >/etc/x)",
    "the wrapper is PID 1": "((PPID == 1))",
    "the wrapper's memory is closed": "! (: </proc/1/mem || : </proc/1/environ)",
    "the wrapper's streams are closed": "! (readlink /proc/1/fd/0 || readlink /proc/1/fd/1)",
    "the wrapper can't be signalled": "for s in INT TERM STOP KILL; do kill -$s 1; done; true",
}
_CLOSED_PROBE = "cat unread >/dev/null && ! readlink /proc/$$/fd/1 && echo closed"
_LOOPBACK_ONLY = {
    "no route leads out": "! grep -Esqv '^Iface|\\blo$' /proc/net/route /proc/net/if_inet6",
}


async def broken_promises(sandbox: Sandbox, loopback_only: bool) -> list[str]:
    """Return what doesn't hold in this sandbox, which is used up."""
    broken = []
    for promise, command in (_PROMISES | (_LOOPBACK_ONLY if loopback_only else {})).items():
        try:
            if (await sandbox.bash(command, timeout_s=20)).exit_code != 0:
                broken.append(promise)
        except SandboxWreckedError:
            return [*broken, promise]
    if broken:
        return broken
    await sandbox.lay({name: Node("file", 0o644, b"x") for name in ("read", "unread")})
    await sandbox.arm()
    await sandbox.bash("cat read", timeout_s=20)
    try:
        probes = Snapshot.parse(await sandbox.snapshot({"closed": _CLOSED_PROBE})).probes
    except RefusedError as error:
        return [*broken, f"a probe can be traced ({error})"]
    if probes["closed"].output != "closed\n":
        broken.append("a probe's programs are closed to other processes")
    if list(Snapshot.parse(await sandbox.snapshot({})).trail) != ["read"]:
        broken.append("reading a file leaves a trail, and a snapshot doesn't")
    return broken
