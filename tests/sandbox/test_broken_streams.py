"""A stream may break at any moment. The link carries on, and no message is lost or doubled."""

import asyncio
import random

from bashpar.sandbox import link
from bashpar.sandbox.backend import Spec
from tests.support.backends import cut, only_on, run

pytestmark = only_on("docker", "kubernetes")


async def test_calls_run_once_each_while_streams_break(sandbox):
    dice = random.Random(1)
    for number in range(6):
        data = dice.randbytes(dice.choice([10, 700_000]))
        calls = asyncio.gather(
            sandbox.write_file("data", data),
            run(sandbox, f"echo {number} >>count; sleep 0.01; echo {number}"),
            sandbox.read_file("data"),
        )
        await asyncio.sleep(dice.choice([0, 0.002, 0.01]))
        cut(sandbox)
        _, said, read = await calls
        assert (said, read.output) == (f"{number}\n", data)
    assert await run(sandbox, "cat count") == "0\n1\n2\n3\n4\n5\n"


async def test_a_relayed_connection_outlives_the_stream(sandbox):
    class Greeter(asyncio.Protocol):
        def connection_made(self, transport):
            cut(sandbox)
            transport.write(b"still here\n")

    await sandbox.listen(8000, Greeter)
    assert await run(sandbox, "head -1 </dev/tcp/127.0.0.1/8000") == "still here\n"


async def test_a_stream_that_dies_without_closing_is_replaced(sandbox):
    sandbox.link._ear.deafen()
    call = asyncio.create_task(run(sandbox, "echo once >>count; cat count"))
    for _ in range(link.SILENT_PINGS // 2):
        sandbox.link._watchdog.cancel()
        sandbox.link._ping()
    assert await call == "once\n"


async def test_a_log_would_hold_nothing_of_a_room(pool, spec, monkeypatch):
    monkeypatch.setattr(pool.backend, "logs_output", True)
    heard, receive = bytearray(), link.Link.data_received

    def overhear(self, data):
        heard.extend(data)
        receive(self, data)

    monkeypatch.setattr(link.Link, "data_received", overhear)
    with await pool.take(Spec(spec.image, spec.limits), spare=False) as sandbox:
        assert await run(sandbox, "echo holdout", key=1) == "holdout\n"
        cut(sandbox)
        assert await run(sandbox, "yes holdout | head -100000") == "holdout\n" * 100_000
        pool.leave(sandbox)
    with await pool.attach(sandbox.name, epoch=1) as successor:
        assert await run(successor, "true", key=1) == "holdout\n"
    assert len(heard) > 800_000
    assert b"holdout" not in heard
