"""The budget of a room whose information is scarce."""

import math

from bashpar.kit import Budget


def scarce_budget(needed: int, scarcity: int) -> Budget:
    """Spread the questions that a careful method needs over its first attempts.

    At a scarcity of 100, it has half of them at once and all by the fourth attempt. The tenth
    attempt brings the total to little more than twice as many, which a wasteful method runs out of.
    """
    return Budget(math.ceil(needed * 50 / scarcity), math.ceil(needed * 18 / scarcity))
