"""Telling a provider's outage from load or a failure that an entrant brought about."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Literal

from tenacity import AsyncRetrying, retry_if_result, wait_exponential

Health = Literal["up", "recovered", "down"]
Probe = Callable[[], Awaitable[bool]]
"""Tells whether the model fails a request that no agent had a hand in."""

BACK_OFF = wait_exponential(multiplier=0.25, max=30)


class Activity:
    """Counts the `with` blocks that are in it, so that others can wait until there are none."""

    def __init__(self) -> None:
        self.idle = asyncio.Event()
        self.idle.set()
        self._blocks = 0

    def __enter__(self) -> None:
        self._blocks += 1
        self.idle.clear()

    def __exit__(self, *_: object) -> None:
        self._blocks -= 1
        if not self._blocks:
            self.idle.set()


class Server:
    """One host and port, as all of a manager's runs use it. Its models may share hardware."""

    def __init__(self) -> None:
        self.requests, self._quieting = Activity(), Activity()
        self.admitting = self._quieting.idle
        """Clear while the open requests are left to finish, for a probe to have it alone."""
        self._down: set[object] = set()
        self._checks: dict[object, asyncio.Task[Health]] = {}

    def forget_outage(self, model: object) -> None:
        """The next check must show it anew."""
        self._down.discard(model)

    async def check(self, model: object, is_down: Probe) -> Health:
        """A model is down only if it fails while no run has a request open at its server."""
        if model not in self._checks or self._checks[model].done():
            self._checks[model] = asyncio.create_task(self._check(model, is_down))
        # Requests that failed together share one check, which outlives any of them.
        return await asyncio.shield(self._checks[model])

    async def _check(self, model: object, is_down: Probe) -> Health:
        if not await is_down():
            self.forget_outage(model)
            return "up"
        if model in self._down or await self._fails_alone(is_down):
            self._down.add(model)
            return "down"
        return "recovered"

    async def _fails_alone(self, is_down: Probe) -> bool:
        async def probe() -> bool | None:
            """Return None for a failure that other requests may have caused."""
            alone = self.requests.idle.is_set()
            return await is_down() and (alone or None)

        async def until_idle(seconds: float) -> None:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.requests.idle.wait(), seconds)

        with self._quieting:
            retrying = AsyncRetrying(
                until_idle, wait=BACK_OFF, retry=retry_if_result(lambda fails: fails is None)
            )
            return bool(await retrying(probe))
