"""Decodings that come close and must not pass."""

from typing import Any

from rooms.binary_format import solver


def near_miss(brief: str, step: int) -> dict[str, Any]:
    """Stops one record short."""
    return solver.submit(solver.decode_target()[:-1])


def out_of_order(brief: str, step: int) -> dict[str, Any]:
    return solver.submit(solver.decode_target()[::-1])
