"""An agent that uses up its sandbox has only itself to blame: the sandbox is never unavailable."""

import pytest
from pydantic import ValidationError

from bashpar.sandbox import link
from bashpar.sandbox.backend import Limits, SandboxWreckedError
from tests.support.backends import commands_running, eventually, only_on, run

TAKE_EVERY_PROCESS = """python3 -c '
import os, time
count = 0
try:
    while os.posix_spawn("/bin/sleep", ["sleep", "600"], {}):
        count += 1
except BlockingIOError:
    print(count)'"""


async def test_at_the_process_limit_calls_still_answer_and_others_carry_on(pool, spec, sandbox):
    # A pod's limit is the node's setting, which is 512 in the test cluster.
    limit = 512 if pool.backend.name == "kubernetes" else spec.limits.processes
    assert limit // 2 < int(await run(sandbox, TAKE_EVERY_PROCESS)) < limit
    assert await run(sandbox, "echo still here") == "still here\n"
    with await pool.take(spec) as neighbour:
        assert await run(neighbour, "echo a | tr a b") == "b\n"
    await sandbox.reset()
    assert await commands_running(sandbox) == []
    assert await run(sandbox, "echo a | tr a b") == "b\n"


async def test_when_no_shell_can_start_the_agents_processes_go_and_the_call_says_so(sandbox):
    # It kills the waiting shells, and takes their places once they have been reaped.
    greedy = """python3 -c '
import glob, os, time
os.fork() and os._exit(0)
while not os.path.exists("go") or len(glob.glob("/proc/[0-9]*")) < 4: time.sleep(0.01)
os.kill(-1, 9)
while len(glob.glob("/proc/[0-9]*")) > 2: time.sleep(0.01)
try:
    while True: os.posix_spawn("/bin/sleep", ["sleep", "600"], {})
except BlockingIOError:
    open("done", "w").close()
    time.sleep(600)'"""
    await run(sandbox, greedy)
    await sandbox.write_file("go", b"")

    async def is_full():
        return (await sandbox.read_file("done")).exit_code == 0

    await eventually(is_full, True)
    assert await run(sandbox, "echo a | tr a b") == (
        "bashpar: no process could be started, so those that you started were killed.\nb\n"
    )


@only_on("docker")
async def test_a_fork_bomb_ends_at_its_deadline(sandbox):
    result = await sandbox.bash("f() { f | f & }; f; while :; do :; done", timeout_s=1, cap=100)
    assert result.exit_code is None
    assert await commands_running(sandbox) == []


async def test_a_process_that_takes_too_much_memory_is_told_so(sandbox):
    result = await sandbox.bash("python3 -c 'b\"x\" * (400 << 20)'", timeout_s=120)
    assert result.exit_code not in (0, None)
    assert "ran out of memory" in result.text or "MemoryError" in result.text
    assert await run(sandbox, "echo fine") == "fine\n"


@only_on("docker")
async def test_many_small_processes_do_not_get_the_wrapper_killed_for_memory(sandbox):
    small = "(x=$(printf %3000000s); read -t 1 <> <(:)) &"
    await sandbox.bash(f"for n in {{1..28}}; do {small} done; wait", timeout_s=120)
    assert "ran out of memory" in (await sandbox.bash("false", timeout_s=60)).text


async def test_a_full_disk_is_reported_and_loses_no_file(sandbox):
    await sandbox.write_file("precious", b"old")
    for folder in ("/work", "/tmp", "/dev/shm"):
        result = await sandbox.bash(f"cat /dev/zero >{folder}/hog", timeout_s=60)
        assert "No space left on device" in result.text
    result = await sandbox.write_file("precious", bytes(1 << 20))
    assert (result.exit_code, result.text) == (1, "No space left on device\n")
    assert await run(sandbox, "rm hog; cat precious") == "old"


@only_on("docker")
@pytest.mark.parametrize("folder", ["/work", "/tmp", "/dev/shm"])
async def test_empty_files_run_out_before_memory_does(sandbox, folder):
    result = await sandbox.bash(
        f"cd {folder}; while : >$((++n)); do :; done; echo $n", timeout_s=60
    )
    assert result.text.endswith("No space left on device\n2000\n")


def test_limits_that_let_files_fill_the_memory_are_refused():
    with pytest.raises(ValidationError, match="at most 3/4 of memory_mb"):
        Limits(memory_mb=256, work_mb=200)


async def test_an_agent_that_ruins_the_wrapper_has_wrecked_its_run(sandbox):
    async def ruin():
        await sandbox.bash("prlimit --pid 1 --nofile=0:0; sleep 60", timeout_s=0.5)

    with pytest.raises(SandboxWreckedError):
        await ruin()


@only_on("docker")
async def test_a_wrapper_that_stops_answering_is_wrecked(pool, spec, monkeypatch):
    with await pool.take(spec) as sandbox:
        monkeypatch.setattr(link, "PING_S", 0.05)
        container = pool.backend.client.containers.get(sandbox.name)
        # Only a signal from outside can stop PID 1. It stands for an agent that starves it.
        container.kill("STOP")
        sandbox.link._ping()
        with pytest.raises(SandboxWreckedError, match="stopped answering"):
            await sandbox.bash("true", timeout_s=1)
