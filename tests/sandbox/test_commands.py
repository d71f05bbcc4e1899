"""Running commands: whatever one does, the call comes back and the next one works."""

import asyncio
import os
import signal
import tracemalloc

import pytest

from tests.support.backends import commands_running, eventually, only_on, run

PEAK_KB = "awk '/VmHWM/ {print $2}' /proc/1/status"


async def test_a_command_gives_its_merged_output_and_exit_code(sandbox):
    result = await sandbox.bash("pwd; echo warning >&2; echo last; exit 7", timeout_s=60)
    assert (result.exit_code, result.output) == (7, b"/work\nwarning\nlast\n")
    assert not result.truncated
    assert (await sandbox.bash("kill -9 $$", timeout_s=60)).exit_code == 128 + signal.SIGKILL
    assert (await sandbox.bash("if then", timeout_s=60)).exit_code == 2
    assert await run(sandbox, "") == ""


async def test_what_a_command_starts_does_not_share_the_shells_short_time_slice(sandbox):
    policies = "import os; print(*map(os.sched_getscheduler, [1, os.getppid(), 0]))"
    wrapper, shell, child = (await run(sandbox, f"python3 -c '{policies}'; true")).split()
    assert int(wrapper) == int(shell) == int(child) + os.SCHED_RESET_ON_FORK


async def test_files_outlast_a_call_and_shell_state_does_not(sandbox):
    await run(sandbox, "echo kept >note; export GONE=1; cd /tmp")
    assert await run(sandbox, 'cat note; echo "[$GONE] $PWD"') == "kept\n[] /work\n"


async def test_a_background_child_neither_holds_the_call_nor_blocks_when_it_prints(sandbox):
    child = "until [ -e go ]; do sleep 0.02; done; head -c 5000000 /dev/zero && touch printed"
    assert await run(sandbox, f"({child}; exec sleep 600) & echo started") == "started\n"
    assert await run(sandbox, "touch go; until [ -e printed ]; do sleep 0.02; done") == ""
    await eventually(lambda: commands_running(sandbox), ["sleep 600"])


async def test_a_timeout_kills_the_whole_family_and_keeps_the_partial_output(sandbox):
    await run(sandbox, "sleep 500 &")
    family = "trap '' TERM; echo partial; sleep 601 & (setsid sleep 602 &); setsid sleep 603 & wait"
    call = asyncio.create_task(sandbox.bash(family, timeout_s=2))

    async def sleepers():
        return [each for each in await commands_running(sandbox) if each.startswith("sleep")]

    await eventually(sleepers, ["sleep 500", "sleep 601", "sleep 602", "sleep 603"])
    result = await call
    assert (result.exit_code, result.output) == (None, b"partial\n")
    assert await commands_running(sandbox) == ["sleep 500"]


async def test_a_timeout_ends_endless_output_and_a_shell_that_stopped_itself(sandbox):
    for command in ("yes", "kill -STOP $$"):
        assert (await sandbox.bash(command, timeout_s=0.2, cap=10)).exit_code is None
    assert await commands_running(sandbox) == []


async def test_output_past_the_cap_is_counted_and_not_held(sandbox):
    wrapper_kb = int(await run(sandbox, PEAK_KB))
    tracemalloc.start()
    try:
        result = await sandbox.bash("head -c 300000000 /dev/zero", timeout_s=120, cap=1000)
        manager_bytes = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (result.exit_code, result.truncated, result.size) == (0, True, 300_000_000)
    assert result.output == bytes(1000)
    assert manager_bytes < 20 << 20
    assert int(await run(sandbox, PEAK_KB)) - wrapper_kb < 5000


async def test_output_that_is_not_text_comes_back_byte_for_byte(sandbox):
    escapes = "".join(f"\\x{byte:02x}" for byte in range(256))
    assert (await sandbox.bash(f"printf '{escapes}'", timeout_s=60)).output == bytes(range(256))


async def test_a_command_reaches_the_shell_unchanged_whatever_its_size(sandbox):
    text = "é\\n '\"$x`y` \t\r\x1b[31m\x01\x7f😀\n" * 20_000
    assert await run(sandbox, f"cat <<'END'\n{text}END") == text


@pytest.mark.parametrize(
    "command", ["read line", "cat /dev/tty", "test -t 1", "python3 -c 'input()'"]
)
async def test_a_command_that_wants_input_or_a_terminal_fails_at_once(sandbox, command):
    assert (await sandbox.bash(command, timeout_s=60)).exit_code == 1


async def test_calls_can_overlap(sandbox):
    waiting = asyncio.create_task(run(sandbox, "mkfifo pipe; cat pipe"))
    await run(sandbox, "until [ -p pipe ]; do sleep 0.02; done; echo nested >pipe")
    assert await waiting == "nested\n"
    outputs = await asyncio.gather(*(run(sandbox, f"echo {number}") for number in range(20)))
    assert outputs == [f"{number}\n" for number in range(20)]


async def test_orphans_are_reaped(sandbox):
    # More than the process limit, so that zombies left standing would stop the loop.
    await run(sandbox, "for n in {1..150}; do (: &); done")
    await eventually(lambda: run(sandbox, "ps -eo stat | grep -c Z || true"), "0\n")


@pytest.mark.parametrize("signal_name", ["KILL", "STOP"])
async def test_signalling_every_process_does_not_cost_the_next_call(sandbox, signal_name):
    for _ in range(10):
        await run(sandbox, f"kill -{signal_name} -1; true")
        assert await run(sandbox, "echo fine") == "fine\n"


async def test_reset_kills_all_but_the_rooms_own_processes(sandbox):
    await run(sandbox, "sleep 500 &")
    await sandbox.arm()
    await run(sandbox, "setsid sleep 600 &")
    await sandbox.reset()
    await eventually(lambda: commands_running(sandbox), ["sleep 500"])
    await sandbox.disarm()
    await sandbox.reset()
    assert await commands_running(sandbox) == []


async def test_freezing_stops_processes_and_their_deadlines(sandbox):
    ticking = "until [ -e stop ]; do echo >>ticks; sleep 0.01; done"
    call = asyncio.create_task(sandbox.bash(ticking, timeout_s=1.5))

    async def has_ticked():
        return (await sandbox.read_file("ticks")).exit_code == 0

    await eventually(has_ticked, True)
    await sandbox.freeze(True)
    before = await sandbox.read_file("ticks")
    await asyncio.sleep(1.6)
    assert await sandbox.read_file("ticks") == before
    await sandbox.write_file("stop", b"")
    await sandbox.freeze(False)
    assert (await call).exit_code == 0


async def test_what_python_printed_outlives_its_killing(sandbox):
    script = "import os; print('so far'); os.kill(os.getpid(), 9)"
    assert (await sandbox.bash(f'exec python3 -c "{script}"', timeout_s=60)).text == "so far\n"


@only_on("docker", "kubernetes")
async def test_the_image_has_the_programs_that_agents_reach_for(sandbox):
    await run(sandbox, "hash python patch strings hexdump ss lsof")
