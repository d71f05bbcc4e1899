"""A container outlives its manager, and the next one carries on with no call run twice."""

import asyncio

import pytest

from bashpar.sandbox import frames, link
from bashpar.sandbox.backend import Limits, SandboxUnavailableError, SandboxWreckedError, Spec
from bashpar.sandbox.link import SandboxClosedError
from bashpar.sandbox.pool import Sandboxes
from tests.support.backends import eventually, new_backend, only_on, run

pytestmark = only_on("docker", "kubernetes")
COUNTED = "echo once >>count; until [ -e go ]; do sleep 0.02; done; cat count"


async def start_counted_call(sandbox):
    call = asyncio.create_task(sandbox.bash(COUNTED, timeout_s=60, key=7))
    await run(sandbox, "until [ -e count ]; do sleep 0.02; done")
    return call


async def test_a_call_that_ended_in_the_gap_gives_its_result_and_is_not_run_again(pool, sandbox):
    # No one waits for this reply, so it is lost as one sent in the gap is.
    request = {"op": "bash", "timeout_s": 60, "cap": 100, "id": "7", "keep": True}
    sandbox.link.send(request, f"echo $$ >pid; {COUNTED}".encode())
    await run(
        sandbox, "touch go; until [[ -s pid && ! -e /proc/$(<pid) ]]; do sleep 0.02; done 2>&-"
    )
    pool.leave(sandbox)
    with await pool.attach(sandbox.name, epoch=1) as successor:
        assert await run(successor, COUNTED, key=7) == "once\n"
        successor.link.acknowledge(7)
        assert await run(successor, "echo forgotten", key=7) == "forgotten\n"


async def test_a_call_still_running_is_joined(pool, sandbox):
    call = await start_counted_call(sandbox)
    pool.leave(sandbox)
    with pytest.raises(SandboxClosedError):
        await call
    with await pool.attach(sandbox.name, epoch=1) as successor:
        joined = asyncio.create_task(run(successor, COUNTED, key=7))
        await run(successor, "touch go")
        assert await joined == "once\n"


@pytest.mark.parametrize("sent", [3, 1000, 300_000])
async def test_half_a_message_from_a_dead_manager_is_dropped(pool, sandbox, sent, monkeypatch):
    request = {"op": "write", "path": "half", "id": "x", "epoch": 0}
    half = b"".join(frames.encode(request, b"\xff" * 400_000))[:sent]
    pool.leave(sandbox)
    # The wrapper has one stdin. Sent ahead of the successor's greeting, the half is surely first.
    monkeypatch.setattr(frames, "RESYNC", half + frames.RESYNC)
    with await pool.attach(sandbox.name, epoch=1) as successor:
        assert await run(successor, "ls") == ""


async def test_a_replaced_manager_loses_its_hold_and_cannot_destroy_the_container(pool, sandbox):
    other = Sandboxes(new_backend(pool.backend.name))
    try:
        successor = await other.attach(sandbox.name, epoch=1)
        with pytest.raises(SandboxClosedError):
            await sandbox.bash("touch stale", timeout_s=60)
        sandbox.destroy()
        await asyncio.gather(*pool._background)
        assert await run(successor, "ls") == ""
    finally:
        await other.close()


async def test_a_lost_container_is_our_fault_whether_or_not_a_manager_is_attached(pool, sandbox):
    call = asyncio.create_task(sandbox.bash("sleep 600", timeout_s=600))
    await pool.backend.destroy(sandbox.name)
    with pytest.raises(SandboxUnavailableError, match="lost the container"):
        await call
    with pytest.raises(SandboxUnavailableError, match="lost while its manager was away"):
        await pool.attach(sandbox.name, epoch=1)


async def test_a_wrapper_whose_manager_stays_away_leaves_and_is_lost(pool, spec, monkeypatch):
    await pool.prove()
    monkeypatch.setattr(link, "ABANDON_S", 0.5)
    sandbox = await pool.take(Spec(spec.image, Limits(processes=66)))
    pool.leave(sandbox)
    try:
        await eventually(lambda: pool.backend.fate(sandbox.name), "gone")
    finally:
        await pool.backend.destroy(sandbox.name)


@pytest.mark.parametrize(
    "ruin", ["prlimit --pid 1 --nofile=0:0", "prlimit --pid 1 --cpu=0:0"], ids=["crash", "kill"]
)
async def test_a_wrapper_ruined_while_no_manager_is_there_is_wrecked(pool, sandbox, ruin):
    # Output keeps the wrapper busy, and the first command's end makes it need a descriptor.
    call = asyncio.create_task(sandbox.bash(f"touch a; sleep 0.3; {ruin}; yes", timeout_s=1))
    await run(sandbox, "until [ -e a ]; do sleep 0.02; done")
    pool.leave(sandbox)
    await asyncio.gather(call, return_exceptions=True)
    await eventually(lambda: pool.backend.fate(sandbox.name), "exited")
    with pytest.raises(SandboxWreckedError):
        await pool.attach(sandbox.name, epoch=1)


@only_on("docker")
async def test_a_wrapper_that_stalls_its_greeting_is_wrecked(pool, sandbox, monkeypatch):
    pool.leave(sandbox)
    pool.backend.client.containers.get(sandbox.name).kill("STOP")
    monkeypatch.setattr(link, "PING_S", 0.05)
    with pytest.raises(SandboxWreckedError, match="stopped answering"):
        await pool.attach(sandbox.name, epoch=1)
