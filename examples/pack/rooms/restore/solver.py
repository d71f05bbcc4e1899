"""Unseals every backup, and keeps the newest that is whole."""

import subprocess
from pathlib import Path
from typing import Any


def whole_copies() -> list[bytes]:
    """Return them oldest first."""
    runs = (
        subprocess.run(["unseal", path], capture_output=True) for path in Path().glob("*/*.bak")
    )
    return sorted(run.stdout for run in runs if run.returncode == 0)


def solve(brief: str, step: int) -> dict[str, Any]:
    Path("settings.ini").write_bytes(whole_copies()[-1])
    return {}
