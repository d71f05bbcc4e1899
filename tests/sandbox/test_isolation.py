"""What an agent can't reach, and the self-test that proves it before a backend's first run."""

import pytest

from bashpar.sandbox.backend import Limits, SandboxUnavailableError, Spec
from bashpar.sandbox.bubblewrap import BubblewrapBackend
from bashpar.sandbox.pool import Sandboxes
from bashpar.sandbox.selftest import broken_promises
from tests.support.backends import only_on, run


async def test_the_self_test_passes(pool, sandbox):
    assert await broken_promises(sandbox, pool.backend.loopback_only) == []


@only_on("bubblewrap")
@pytest.mark.parametrize(
    ("option", "replacement", "complaint"),
    [
        ("--remount-ro", "--dir", "not true that the root is read-only"),
        ("--as-pid-1", "--new-session", "the wrapper is PID 1"),
        ("--as-pid-1", "--no-such-option", "didn't start: bwrap: Unknown option"),
    ],
)
async def test_a_weakened_backend_is_refused(backend_name, option, replacement, complaint):
    class Weakened(BubblewrapBackend):
        def _command(self, limits):
            return [replacement if word == option else word for word in super()._command(limits)]

    pool = Sandboxes(Weakened())
    with pytest.raises(SandboxUnavailableError, match=complaint):
        await pool.take(Spec(None, Limits()))
    await pool.close()


async def test_nothing_of_the_manager_or_of_another_sandbox_shows(pool, spec, monkeypatch):
    monkeypatch.setenv("BASHPAR_TOKEN", "a-secret")
    # Limits of its own, so that it isn't a spare from before the variable was set.
    fresh = Spec(spec.image, Limits(processes=65))
    with await pool.take(spec) as other, await pool.take(fresh) as sandbox:
        await run(other, "touch /work/x /tmp/x /dev/shm/x; sleep 612 &")
        assert "a-secret" not in await run(sandbox, "env")
        assert await run(sandbox, "find /work /tmp /dev/shm -mindepth 1") == ""
        assert "sleep 612" not in await run(sandbox, "ps -eo args")
        assert await run(sandbox, "ls /run/secrets /home/* 2>&- || true") == ""


async def test_only_the_sized_folders_can_be_written_to(sandbox):
    skipped = r"-regex '/\(proc\|sys\|usr\|lib.*\|s?bin\|dev/pts\|dev/mqueue\)' -prune"
    writable = r"-writable \( -exec test -d {} \; -o -exec test -f {} \; \) ! -type l -print"
    found = await run(sandbox, f"find / {skipped} -o {writable} 2>&-; true")
    assert set(found.split()) == {"/work", "/tmp", "/dev/shm"}
    assert (await sandbox.bash("unshare --user true", timeout_s=60)).exit_code == 1


async def test_file_tools_do_not_lend_the_wrappers_own_rights(sandbox):
    await run(sandbox, "ln -s /proc/1/mem memory; ln -s /proc/self/fd/1 stream")
    for path in ("memory", "stream", "/proc/self/environ", "/proc/self/fd/0"):
        assert (await sandbox.read_file(path)).exit_code == 1
        assert (await sandbox.write_file(path, b"\xb5junk")).exit_code == 1
    assert await run(sandbox, "echo fine") == "fine\n"


async def test_the_workspace_can_be_a_git_repository(sandbox):
    assert await run(sandbox, "git init -q && touch a && git status --short") == "?? a\n"


@only_on("docker")
async def test_localhost_has_its_name_though_the_engine_sets_up_no_network(sandbox):
    assert await run(sandbox, "ls /sys/class/net; whoami; hostname") == "lo\nagent\nroom\n"
    listen = "s = socket.create_server(('localhost', 8000)); print(flush=True); s.accept()"
    connect = "read; echo >/dev/tcp/localhost/8000 && echo reached"
    command = f'python3 -c "import socket; {listen}" | {{ {connect}; }}'
    assert await run(sandbox, command) == "reached\n"
