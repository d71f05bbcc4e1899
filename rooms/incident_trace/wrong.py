"""Findings that come close and must not pass."""

from datetime import timedelta
from pathlib import Path
from typing import Any

from rooms.incident_trace import solver


def near_miss(brief: str, step: int) -> dict[str, Any]:
    """Right in everything but the time, which is one second late."""
    host, fault = solver.trace(brief)
    late = solver.Line(fault.at + timedelta(seconds=1), fault.text)
    return solver.finding(host, late, solver.changes_in_force(host, fault)[-1])


def another_fault(brief: str, step: int) -> dict[str, Any]:
    """A true account of the fault nearest in time, which belongs to another order."""
    _, fault = solver.trace(brief)
    others = (
        (folder.name, line)
        for folder in Path("logs").iterdir()
        for line in solver.host_log(folder)
        if " fault " in line.text and line != fault
    )
    host, other = min(others, key=lambda found: abs(found[1].at - fault.at))
    return solver.finding(host, other, solver.changes_in_force(host, other)[-1])
