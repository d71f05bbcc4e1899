"""Budgets that parallel requests can't overrun: each reserves its worst case, then settles."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass

from bashpar.errors import BashparError
from bashpar.rules.usage import Usage


class OutOfBudgetError(BashparError):
    status = 402
    code = "out_of_budget"


class Budget:
    def __init__(self, name: str, limit: float) -> None:
        """The name goes into the refusal, as in "the run's budget in dollars"."""
        self.name = name
        self.limit = limit
        self.spent = 0.0
        self._reserved: list[float] = []
        self._settled = asyncio.Event()

    async def reserve(self, least: float, most: float) -> float:
        """Set aside `most`, or all that is left if that is at least `least`. Return the amount.

        Waits while other reservations, once settled, could change the answer.

        Raises:
            OutOfBudgetError: Less than `least` is left.
        """
        while self._reserved and self.spent + sum(self._reserved) + most > self.limit:
            await self._settled.wait()
        left = max(self.limit - self.spent, 0)
        if left < least:
            raise OutOfBudgetError(
                f"{self.name} is used up: {left:,.10g} of {self.limit:,.10g} is left, "
                f"and the next request could need {least:,.10g}"
            )
        self._reserved.append(min(most, left))
        return self._reserved[-1]

    def settle(self, reserved: float, spent: float) -> None:
        self._reserved.remove(reserved)
        self.spent += spent
        self._settled.set()
        self._settled.clear()


@dataclass(frozen=True)
class Charge:
    """What a request can take from one budget, in that budget's unit."""

    budget: Budget
    for_input: float
    per_output_token: float
    actual: Callable[[Usage], float]


@dataclass
class Hold:
    output_tokens: int
    """The longest reply that every budget can pay for."""
    usage: Usage
    """What the budgets are charged on release. The holder sets it."""


@asynccontextmanager
async def reserved(charges: Sequence[Charge], *, least: int, most: int) -> AsyncIterator[Hold]:
    """Reserve for a reply of `most` tokens, or of as many above `least` as the budgets cover."""
    hold = Hold(most, Usage())
    taken: list[tuple[Charge, float]] = []
    try:
        for charge in charges:
            floor, wanted = (
                charge.for_input + count * charge.per_output_token
                for count in (least, hold.output_tokens)
            )
            granted = await charge.budget.reserve(floor, wanted)
            taken.append((charge, granted))
            if granted < wanted:
                affordable = int((granted - charge.for_input) / charge.per_output_token)
                hold.output_tokens = max(affordable, least)
        yield hold
    finally:
        for charge, granted in taken:
            charge.budget.settle(granted, charge.actual(hold.usage))
