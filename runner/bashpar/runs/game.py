"""What a run needs from the thing being played: a course of rooms, or a world task."""

from abc import ABC, abstractmethod
from typing import Any

import msgspec

from bashpar.rules.entries import Answered, End, Judged
from bashpar.sandbox.sandbox import Sandbox
from bashpar.wire import RoomView

COMMANDS_FOLDER = "/tmp/.bin"
"""Where a game puts its commands in a container. It is on a hosted agent's PATH."""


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


class Game(ABC):
    sandbox: Sandbox
    """Where the shell's tools work, once the game is open."""

    @abstractmethod
    async def open(self, *, resumed: bool) -> None:
        """Get ready for calls. Raising UnavailableError voids the run."""

    @abstractmethod
    def room(self) -> RoomView: ...

    @abstractmethod
    async def perform(self, call: Call) -> Answer:
        """Carry out a call of one of the room's tools. After a restart it may be asked again.

        Raises:
            InvalidError, TooLargeError: The arguments are refused, at no cost.
        """

    async def equip(self, sandbox: Sandbox) -> None:  # noqa: B027
        """Offer the game's commands in a hosted agent's container."""

    async def advance(self) -> None:  # noqa: B027
        """Open the next room, after a verdict that cleared one."""

    async def pause(self, paused: bool) -> None:  # noqa: B027
        """Called before the clock stops for a pause, and after it starts again."""

    def keep_for_finish(self, status: End) -> str | None:  # noqa: B027
        """Name the role of a container that `finish` needs, as the run begins to end."""

    async def finish(self) -> dict[str, Any] | None:  # noqa: B027
        """Make the last entries before the run's end, and return a result beyond the scorecard."""
