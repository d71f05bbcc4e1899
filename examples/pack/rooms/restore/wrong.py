"""Solvers that must fail."""

from pathlib import Path
from typing import Any

from rooms.restore.solver import whole_copies


def near_miss(brief: str, step: int) -> dict[str, Any]:
    """Go back one copy too far."""
    Path("settings.ini").write_bytes(whole_copies()[-2])
    return {}
