"""Corrections that come close and must not pass."""

from typing import Any

from rooms.reconcile import solver


def near_miss(brief: str, step: int) -> dict[str, Any]:
    """The right reference, one cent out."""
    reference, cents = solver.differences(brief)[step]
    return solver.enter(reference, cents + 1)


def same_correction_again(brief: str, step: int) -> dict[str, Any]:
    return solver.solve(brief, 0)


def no_row_inserted(brief: str, step: int) -> dict[str, Any]:
    reference, cents = solver.differences(brief)[step]
    return {"reference": reference, "amount_cents": cents}


def edits_the_entries(brief: str, step: int) -> dict[str, Any]:
    solver.execute("UPDATE entries SET party = 'Someone else' WHERE id = 1")
    return solver.solve(brief, step)
