"""What a run needs from the thing being played: a course of rooms, or a world task."""

from typing import Any, Protocol

import msgspec

from bashpar.rules.entries import Answered, Judged
from bashpar.wire import RoomView, Tool


class Call(msgspec.Struct):
    """A call that is durable in the ledger."""

    seq: int
    hash: str
    clock_ms: int
    tool: str
    args: dict[str, Any]


class Answer(msgspec.Struct):
    data: Answered | Judged
    meta: dict[str, Any] = msgspec.field(default_factory=dict)


class Game(Protocol):
    async def open(self, *, resumed: bool) -> None:
        """Get ready for calls. Raising UnavailableError voids the run."""

    def room(self) -> RoomView: ...

    def all_tools(self) -> list[Tool]:
        """Return every tool that the run will offer, in any room."""

    async def perform(self, call: Call) -> Answer:
        """Carry out a call of one of the room's tools. After a restart it may be asked again.

        Raises:
            InvalidError, TooLargeError: The arguments are refused, at no cost.
        """

    async def advance(self) -> None:
        """Open the next room, after a verdict that cleared one."""

    async def pause(self, paused: bool) -> None:
        """Called before the clock stops for an outage, and after it starts again."""

    async def finish(self) -> dict[str, Any] | None:
        """Make the last entries before the run's end, and return a world task's result."""
