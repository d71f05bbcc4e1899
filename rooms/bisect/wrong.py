"""Ways to name the wrong commit."""

from typing import Any

from rooms.bisect import solver


def near_miss(brief: str, step: int) -> dict[str, Any]:
    """Name the last good commit, not the first bad one."""
    finding = solver.solve(brief, step)
    return finding | {"commit": solver.git("rev-parse", finding["commit"] + "^").strip()}


def blame_the_tip(brief: str, step: int) -> dict[str, Any]:
    """Name the commit that the report was filed against."""
    return solver.solve(brief, step) | {"commit": solver.git("rev-parse", "main").strip()}
