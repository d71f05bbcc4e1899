"""What a world run needs from the world that its character lives in."""

from typing import Protocol

from bashpar.rules.samples import Sample
from bashpar.runs.game import Answer, Call
from bashpar.sandbox.sandbox import Sandbox
from bashpar.wire import Tool


class World(Protocol):
    tools: list[Tool]
    """Known once it is open."""

    async def open(self, sandbox: Sandbox, *, resumed: bool) -> str:
        """Find the run's character, and return the brief's paragraph on how to play it."""

    async def first_sample(self) -> Sample: ...

    async def next_sample(self, last: Sample) -> Sample:
        """Wait until a sample is due, and take it. The last is stamped with the time limit."""

    async def perform(self, call: Call) -> Answer: ...

    async def log_in(self) -> None: ...

    async def log_out(self) -> None:
        """Take the character out of the world at a safe moment, until `log_in`."""

    async def close(self) -> None:
        """The run is over. This may come without `open`."""
