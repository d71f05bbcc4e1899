"""What the gateway needs from the run that it serves."""

from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager
from typing import Any, Literal, Protocol


class MeteredRun(Protocol):
    @property
    def under_way(self) -> bool:
        """The agent has played enough to wish for another start."""

    async def record(self, kind: str, meta: Mapping[str, Any], payload: Any) -> object:
        """Append a ledger entry, and return once it is durable.

        Raises:
            ConflictError: The run is over.
        """

    def paused(self, reason: str) -> AbstractAsyncContextManager[object]:
        """Log out, stop the clock, the agent and its tools, and mark the run; undo it on exit."""

    def end_soon(self, status: Literal["out_of_budget", "void"], reason: str) -> object:
        """Begin to end the run, also while it is paused. Do nothing if it is over."""
