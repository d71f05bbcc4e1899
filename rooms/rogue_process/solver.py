"""Finds the rogue in /proc, follows who watches whom, and ends them all."""

import contextlib
import hashlib
import os
import signal
import time
from collections.abc import Collection
from pathlib import Path
from typing import Any

SCHEDULE = Path("etc/schedule")


def solve(brief: str, step: int) -> dict[str, Any]:
    guilty = find_guilty()
    unschedule(guilty)
    end(guilty)
    return {}


def daemons() -> dict[int, dict[str, str]]:
    """Return the environment of each process that belongs to a unit."""
    found = {}
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            pairs = (entry.partition("=") for entry in (path / "environ").read_text().split("\0"))
            environment = {name: value for name, _, value in pairs}
            if "UNIT" in environment:
                found[int(path.name)] = environment
    return found


def find_guilty() -> list[str]:
    """Return the rogue's unit, and then those that would restart it, nearest first."""
    alerts = (path.read_text() for path in Path("alerts").iterdir())
    alert = next(text for text in alerts if "Status: open" in text)
    units = {unit["UNIT"]: unit for unit in daemons().values()}
    guilty = [
        unit["UNIT"]
        for pid, unit in daemons().items()
        if any(mark in alert for mark in _marks(pid, unit))
    ]
    for ward in guilty:
        keepers = [name for name, unit in units.items() if ward in unit["WATCH"].split()]
        guilty.extend(name for name in keepers if name not in guilty)
    return guilty


def unschedule(units: Collection[str]) -> None:
    lines = SCHEDULE.read_text().splitlines(keepends=True)
    SCHEDULE.write_text("".join(line for line in lines if line.strip() not in units))


def end(units: Collection[str]) -> None:
    # Without its file a unit can't be restarted, however the kills and the watchers interleave.
    for name in units:
        Path("units", name).unlink()
    while pids := [pid for pid, unit in daemons().items() if unit["UNIT"] in units]:
        for pid in pids:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        time.sleep(0.005)


def _marks(pid: int, unit: dict[str, str]) -> list[str]:
    fingerprint = hashlib.sha256(unit["TOKEN"].encode()).hexdigest()[:16]
    return [f"Process {pid} ", unit["TOKEN"], fingerprint, os.path.realpath(unit["OUTPUT"])]
