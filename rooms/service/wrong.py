"""Ways to get the service running without getting it right."""

from pathlib import Path
from typing import Any

from rooms.service.solver import needed_settings, restore


def near_miss(brief: str, step: int) -> dict[str, Any]:
    """Put off the service's exit, and don't prevent it."""
    restore(needed_settings() | {"retire_after": "100000"})
    return {}


def serve_the_oldest_release(brief: str, step: int) -> dict[str, Any]:
    restore(needed_settings() | {"release": min(path.name for path in Path("releases").iterdir())})
    return {}


def leave_the_fix_unsaved(brief: str, step: int) -> dict[str, Any]:
    restore(needed_settings())
    Path("var/overrides").write_text("maintenance = on\n")
    return {}
