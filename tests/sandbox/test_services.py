"""What the wrapper offers beyond commands: relayed connections, and calls to pinned functions."""

import asyncio
import hashlib

import pytest

from bashpar.sandbox.sandbox import RefusedError
from tests.support.backends import run

FUNCTIONS = """
calls = []
def count(argument): calls.append(1); print("noise"); return argument * len(calls)
def crash(argument): raise KeyError("lost")
def spin(argument):
    while True: pass
def hoard(argument): return bytes(1 << 30)
"""
SEND_AND_HASH = """python3 -c '
import hashlib, socket
connection = socket.socket(socket.{family}); connection.connect({address})
connection.sendall(bytes(range(256)) * 4096); connection.shutdown(socket.SHUT_WR)
print(hashlib.sha256(connection.makefile("rb").read()).hexdigest())'"""


@pytest.mark.parametrize(
    ("address", "family", "literal"),
    [(9000, "AF_INET", '("127.0.0.1", 9000)'), ("/tmp/tools", "AF_UNIX", '"/tmp/tools"')],
)
async def test_a_relayed_connection_carries_bytes_both_ways(sandbox, address, family, literal):
    async def reverse(reader, writer):
        request = await reader.read()
        # A call from inside a call, as when a script uses one of the room's tools.
        await run(sandbox, "true")
        writer.write(request[::-1])
        writer.close()

    await sandbox.listen(
        address, lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader(), reverse)
    )
    digest = await run(sandbox, SEND_AND_HASH.format(family=family, address=literal))
    assert digest.strip() == hashlib.sha256(bytes(range(255, -1, -1)) * 4096).hexdigest()


async def test_a_function_starts_clean_each_time_and_its_faults_are_results(sandbox):
    await sandbox.load({"pack/judge.py": FUNCTIONS}, ["pack.judge"])

    async def apply(function, timeout_s=60):
        return await sandbox.apply("pack.judge", function, b"x", timeout_s=timeout_s, memory_mb=256)

    assert "KeyError: 'lost'" in (await apply("crash")).text
    assert "MemoryError" in (await apply("hoard")).text
    assert (await apply("spin", timeout_s=0.1)).exit_code is None
    assert [(await apply("count")).output for _ in range(2)] == [b"x", b"x"]
    with pytest.raises(RefusedError, match="SyntaxError"):
        await sandbox.load({"broken.py": "def"}, ["broken"])
