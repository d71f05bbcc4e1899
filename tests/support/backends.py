"""The backends that the contract suite runs on, and what its tests share."""

import asyncio
import os
import secrets
import sys

import pytest

from bashpar.kit import Snapshot
from bashpar.sandbox.choose import choose_backend
from bashpar.settings import Settings

# `make test-deploy` starts a cluster and sets this to kubernetes.
BACKENDS = os.environ.get(
    "BASHPAR_TEST_BACKENDS", "bubblewrap docker" if sys.platform == "linux" else "docker"
).split()
QUICKEST = "bubblewrap" if sys.platform == "linux" else "docker"
"""For tests in which the backend isn't the point."""


def only_on(*names):
    """Run a test on these backends alone, as it is about something that the others lack."""
    return pytest.mark.only_on(*names)


def new_backend(name, installation=None):
    return choose_backend(Settings(sandbox=name), installation or f"test-{secrets.token_hex(4)}")


async def run(sandbox, command, **options):
    """Return the output of a command that must succeed."""
    result = await sandbox.bash(command, **{"timeout_s": 60, **options})
    assert result.exit_code == 0, result
    return result.text


async def look(sandbox, probes=None):
    return Snapshot.parse(await sandbox.snapshot(probes or {}))


async def commands_running(sandbox):
    processes = (await look(sandbox)).processes
    return sorted(" ".join(each.argv) for each in processes if each.state != "zombie")


async def eventually(observe, expected):
    for _ in range(600):
        if (seen := await observe()) == expected:
            return
        await asyncio.sleep(0.05)
    assert seen == expected


def cut(sandbox):
    """Break its stream."""
    if stream := sandbox.link._conversation._stream:
        getattr(stream, "abort", stream.close)()
