"""Instruments: budgeted tools that a room's referee answers from the hidden answer."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from bashpar.kit.dice import Dice


@dataclass(frozen=True)
class Budget:
    """How many questions an instrument answers."""

    first: int
    refill: int = 0
    """Added by each failed attempt."""

    def total(self, failures: int) -> int:
        return self.first + self.refill * failures


@dataclass(frozen=True)
class Question:
    instrument: str
    args: Mapping[str, Any]
    """They fit the instrument's schema."""
    dice: Dice
    """For noise: they differ from one question to the next, and are the same in an audit."""


class InvalidQuestionError(Exception):
    """Refuses a question at no cost, so it must follow only from what the entrant was told."""
