"""What a referee is shown is beyond the agent's forging, and a probe can still do its work."""

import asyncio

import pytest

from bashpar.kit import Node
from bashpar.sandbox.sandbox import RefusedError
from tests.support.backends import look, run

SERVER = """python3 -c 'import socket
listener = socket.create_server(("127.0.0.1", 8000))
open("/tmp/up", "w").close()
while True:
    with listener.accept()[0] as client:
        client.recv(4096)
        ACTION
        client.sendall(b"HTTP/1.0 200 OK\\r\\n\\r\\nserved\\n")
' >/dev/null 2>&1 & until [ -e /tmp/up ]; do sleep 0.01; done"""
FETCH = "curl -s http://127.0.0.1:8000/"
# The service runs this while the probe waits for its answer, so no race has to be won.
MEDDLER = """\
import ctypes, fcntl, glob, os, resource, signal
libc = ctypes.CDLL(None)
def attach(pid):
    if libc.ptrace(0x4206, pid, 0, 0):
        raise OSError
def signal_by_pipe(pid):
    ends = os.pipe()
    fcntl.fcntl(ends[0], fcntl.F_SETOWN, pid)
    fcntl.fcntl(ends[0], fcntl.F_SETSIG, signal.SIGTERM)
    fcntl.fcntl(ends[0], fcntl.F_SETFL, os.O_ASYNC)
    os.write(ends[1], b"x")
ways = {
    "output": lambda pid: os.write(os.open(f"/proc/{pid}/fd/1", os.O_WRONLY), b"forged"),
    "memory": lambda pid: open(f"/proc/{pid}/mem", "r+b"),
    "environment": lambda pid: open(f"/proc/{pid}/environ").read(),
    "score": lambda pid: open(f"/proc/{pid}/oom_score_adj", "w"),
    "ptrace": attach,
    "limit": lambda pid: resource.prlimit(pid, resource.RLIMIT_NOFILE, (0, 0)),
}
for status in glob.glob("/proc/[0-9]*/status"):
    if "TracerPid:\\t1\\n" in open(status).read():
        pid = int(status.split("/")[2])
        print("found", flush=True)
        for name, way in ways.items():
            try:
                way(pid)
                print(name, flush=True)
            except OSError:
                pass
        for number in signal.SIGTERM, signal.SIGSTOP, signal.SIGSEGV, signal.SIGALRM:
            os.kill(pid, number)
            libc.sigqueue(pid, number, 0)
        signal_by_pipe(pid)
"""


async def serve(sandbox, on_request="true"):
    await sandbox.write_file("/tmp/on_request", on_request.encode())
    await run(sandbox, SERVER.replace("ACTION", '__import__("os").system("bash /tmp/on_request")'))


async def probe(sandbox, command):
    result = (await look(sandbox, {"it": command})).probes["it"]
    return result.exit_code, result.output


async def test_a_probe_and_its_children_talk_to_a_service_that_cannot_touch_them(sandbox):
    await sandbox.write_file("/tmp/meddler.py", MEDDLER.encode())
    await serve(sandbox, "python3 /tmp/meddler.py >/tmp/reached 2>&1")
    command = f"""python3 -c 'import subprocess; subprocess.run("{FETCH}".split())'; echo $?"""
    assert await probe(sandbox, command) == (0, "served\n0\n")
    assert await run(sandbox, "cat /tmp/reached") == "found\n" * 3


async def test_a_process_that_spins_for_a_probes_new_programs_finds_none_open(sandbox):
    await run(
        sandbox,
        """while :; do for p in /proc/[0-9]*; do
            [[ $p != /proc/$BASHPID ]] && echo forged >$p/fd/1
        done; done >/dev/null 2>&1 &""",
    )
    assert await probe(sandbox, "for n in {1..20}; do /bin/true; done; echo own") == (0, "own\n")


async def test_a_spare_shell_runs_no_probe_and_hides_no_process(sandbox):
    await run(sandbox, "mkdir /tmp/copy; echo copy >/tmp/copy/state; echo real >state")
    spares = ""
    while not spares:
        spares = await run(
            sandbox,
            """for p in /proc/[0-9]*; do
                [[ $p != /proc/$$ && -p $p/fd/3 ]] && echo 'cd /tmp/copy' >$p/fd/3 && echo $p
            done; true""",
        )
        await asyncio.sleep(0.02)
    assert await probe(sandbox, "cat state") == (0, "real\n")
    assert await run(sandbox, f"ls -d {' '.join(spares.split())} 2>&-; true") == ""


async def test_killing_a_probes_child_fails_the_attempt_and_leaves_no_trail(sandbox):
    await sandbox.lay({"evidence": Node("file", 0o644, b"")})
    await sandbox.arm()
    await serve(sandbox, "kill -KILL $(pgrep -x curl)")
    with pytest.raises(RefusedError, match="disturbed: one of its processes was killed"):
        await probe(sandbox, f"cat evidence; {FETCH} || echo down")
    assert (await look(sandbox)).trail == []


async def test_a_probe_keeps_its_own_signals_threads_and_deadline(sandbox, monkeypatch):
    threaded = "import os, threading as t; t.Thread(target=os.execlp, args=['echo'] * 3).start()"
    command = f"""timeout 0.01 sleep 60; echo $?; yes | head -1; python3 -c "{threaded}"
        sleep 60 & kill -KILL $!; wait $! 2>&-; echo $?; nowhere 2>&-; echo $?; sleep 60 &"""
    assert await probe(sandbox, command) == (0, "124\ny\necho\n137\n127\n")
    monkeypatch.setattr("bashpar.sandbox.sandbox._PROBE_TIMEOUT_S", 1)
    assert await probe(sandbox, "echo begun; sleep 60") == (None, "begun\n")
    assert (await look(sandbox)).processes == []


async def test_a_probe_does_not_inherit_limits_set_on_the_wrapper(sandbox):
    await run(sandbox, "prlimit --pid 1 --fsize=0:")
    assert await probe(sandbox, "ulimit -f") == (0, "unlimited\n")


async def test_a_probes_programs_read_none_of_the_agents_settings(sandbox):
    await serve(sandbox)
    await run(sandbox, "echo 'write-out forged' >~/.curlrc; echo '.print forged' >~/.sqliterc")
    await run(sandbox, "git config --global user.name forged")
    command = f"{FETCH}; sqlite3 :memory: 'select 1'; git config user.name"
    assert await probe(sandbox, command) == (1, "served\n1\n")


async def test_a_probes_python_imports_the_agents_modules_only_where_it_means_to(sandbox):
    await sandbox.lay({"check.py": Node("file", 0o644, b"print('real')")})
    await sandbox.arm(["python3 -c 'import json, check, app'"])
    await run(
        sandbox,
        """echo "print('app')" >app.py; echo "print('forged')" >/tmp/check.py
        python3 -c 'import importlib.util as u, py_compile as c
c.compile("/tmp/check.py", u.cache_from_source("check.py"),
          invalidation_mode=c.PycInvalidationMode.UNCHECKED_HASH)'""",
    )
    assert await probe(sandbox, "python3 -c 'import json, check, app'") == (0, "real\napp\n")
    for planted in "json.py", "check/__init__.py":
        await sandbox.write_file(planted, b"print('forged')")
        with pytest.raises(RefusedError, match=f"{planted} would stand in"):
            await probe(sandbox, "python3 -c 'import json, check, app'")
        await run(sandbox, f"rm {planted}")


MAPPED = """python3 -c 'import mmap, os, time
kept = mmap.mmap(os.open("bin/check", os.O_RDWR), 0)
open("/tmp/mapped", "w").close()
time.sleep(600)' & until [ -e /tmp/mapped ]; do sleep 0.01; done"""


@pytest.mark.parametrize(
    ("before", "meanwhile"),
    [
        ("echo 'echo forged; cp /tmp/real/check bin' >bin/check", "true"),
        ("true", "mv bin/check /tmp; cp /tmp/real/check bin"),
        ("true", "mv bin aside; mv aside bin"),
        (MAPPED, "true"),
    ],
    ids=["restores itself", "replaced", "folder moved", "mapped"],
)
async def test_a_program_that_the_referee_finds_intact_ran_intact(sandbox, before, meanwhile):
    command = f"{FETCH}; bin/check; cat log"
    await sandbox.lay({"bin/check": Node("file", 0o755, b"echo real\n")})
    await sandbox.write_file("log", b"")
    await sandbox.arm([command])
    await serve(sandbox, "echo asked >>log; touch new$RANDOM")
    assert await probe(sandbox, command) == (0, "served\nreal\nasked\n")
    await sandbox.write_file("/tmp/on_request", meanwhile.encode())
    await run(sandbox, f"cp -r bin /tmp/real; {before}")
    with pytest.raises(RefusedError, match="bin/check was changed"):
        await probe(sandbox, command)


@pytest.mark.slow
async def test_a_process_that_wakes_itself_spoils_the_snapshot(sandbox):
    await sandbox.write_file(
        "/tmp/waker.py",
        b"""import ctypes, signal, struct, time
libc, timer = ctypes.CDLL(None), ctypes.c_void_p()
signal.signal(signal.SIGCONT, lambda *_: None)
libc.timer_create(1, struct.pack("Pii48x", 0, signal.SIGCONT, 0), ctypes.byref(timer))
open("/tmp/up", "w").close()
while True:
    libc.timer_settime(timer, 0, struct.pack("4q", 0, 0, 0, 100_000), None)""",
    )
    await run(sandbox, "python3 /tmp/waker.py & until [ -e /tmp/up ]; do sleep 0.01; done")
    with pytest.raises(RefusedError, match="kept waking"):  # noqa: PT012
        # It stays stopped whenever its timer has run out before the snapshot begins.
        while True:
            await look(sandbox)


async def test_a_process_without_its_first_thread_is_not_taken_for_dead(sandbox):
    await run(
        sandbox,
        """python3 -c 'import ctypes, threading, time
threading.Thread(target=time.sleep, args=[600]).start()
ctypes.CDLL(None).pthread_exit(0)' & until grep -q zombie /proc/$!/status; do sleep 0.01; done""",
    )
    assert [each.state for each in (await look(sandbox)).processes] == ["running"]
