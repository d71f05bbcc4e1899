"""Telling a provider's outage from load or a failure that an entrant brought about."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Literal

from tenacity import AsyncRetrying, retry_if_result, wait_exponential

Health = Literal["up", "recovered", "down"]
Probe = Callable[[], Awaitable[bool]]
"""Tells whether the model fails a request that no agent had a hand in."""

BACK_OFF = wait_exponential(multiplier=0.25, max=30)


class Server:
    """One host and port, as all of a manager's runs use it. Its models may share hardware."""

    def __init__(self) -> None:
        self.admitting = asyncio.Event()
        """Clear while the open requests are left to finish, for a probe to have it alone."""
        self.admitting.set()
        self._idle = asyncio.Event()
        self._open_requests = self._quieting = 0
        self._down: set[object] = set()
        self._checks: dict[object, asyncio.Task[Health]] = {}

    @contextmanager
    def request(self) -> Iterator[None]:
        self._open_requests += 1
        self._idle.clear()
        try:
            yield
        finally:
            self._open_requests -= 1
            if not self._open_requests:
                self._idle.set()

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
            alone = not self._open_requests
            return await is_down() and (alone or None)

        async def until_idle(seconds: float) -> None:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._idle.wait(), seconds)

        self._quieting += 1
        self.admitting.clear()
        try:
            retrying = AsyncRetrying(
                until_idle, wait=BACK_OFF, retry=retry_if_result(lambda fails: fails is None)
            )
            return bool(await retrying(probe))
        finally:
            self._quieting -= 1
            if not self._quieting:
                self.admitting.set()
