"""One run's open exchanges: sitting out an outage, and winding them up at the end."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from tenacity import AsyncRetrying, retry_if_result

from bashpar.agents.gateway.health import BACK_OFF, Activity
from bashpar.agents.gateway.run import MeteredRun
from bashpar.agents.gateway.upstream import Upstream
from bashpar.errors import ConflictError

OUTAGE_PREFIX = "the provider "
"""Of the reason for a pause that is an outage."""


class Traffic:
    def __init__(self, run: MeteredRun, outage_limit_s: float) -> None:
        self.down_for_s = 0.0
        """How long an outage that is still going on lasted under earlier managers."""
        self.interrupted = False
        """The manager broke the traffic off for a reason of its own, which no agent can cause."""
        self.exchanges = Activity()
        """A pause, and the run's end, wait for these. None may begin while it is `stopped`."""
        self._run = run
        self._outage_limit_s = outage_limit_s
        self._closed = False
        self._cut_at: float | None = None
        self._cuttable: dict[asyncio.Timeout, bool] = {}
        self._sitting_out = asyncio.Lock()
        self._resumed_at = float("-inf")

    @property
    def stopped(self) -> bool:
        return self._closed or self._sitting_out.locked()

    async def flowing(self) -> None:
        """Wait out any outage. Raise ConflictError if the run is over."""
        async with self._sitting_out:
            self._require_open()

    @asynccontextmanager
    async def cuttable(self, *, with_grace: bool = False) -> AsyncIterator[None]:
        """Leave the block early, with no error, when the traffic is closed."""
        with suppress(TimeoutError):
            async with asyncio.timeout_at(self._deadline(with_grace)) as scope:
                self._cuttable[scope] = with_grace
                try:
                    yield
                finally:
                    del self._cuttable[scope]

    async def close(self, grace_s: float) -> None:
        self._closed, self.interrupted = True, not grace_s
        self._cut_at = asyncio.get_running_loop().time() + grace_s
        for scope, with_grace in self._cuttable.items():
            if not scope.expired():
                scope.reschedule(self._deadline(with_grace))
        await self.exchanges.idle.wait()

    async def sit_out(self, upstream: Upstream, began_at: float) -> None:
        """Pause the run until the provider is back. Requests that failed together share a pause."""
        async with self._sitting_out:
            self._require_open()
            if began_at > self._resumed_at:
                # No model may go on working for the agent while the clock stands still.
                await self.exchanges.idle.wait()
                self._require_open()
                await self._pause(upstream)
                self._resumed_at, self.down_for_s = time.monotonic(), 0
            self._require_open()

    async def _pause(self, upstream: Upstream) -> None:
        async def still_down() -> bool:
            return await upstream.health() == "down"

        retrying = AsyncRetrying(retry=retry_if_result(bool), wait=BACK_OFF)
        async with self._run.paused(f"{OUTAGE_PREFIX}{upstream.name} is down"), self.cuttable():
            with suppress(TimeoutError):
                async with asyncio.timeout(self._outage_limit_s - self.down_for_s):
                    await retrying(still_down)
                    return
            # Since the outage began, another run's load may be all that has kept it going.
            upstream.server.forget_outage(upstream.key_of_model)
            if await still_down():
                self._closed = True
                lasted = f"was down for over {self._outage_limit_s:g} s"
                self._run.end_soon("void", f"{OUTAGE_PREFIX}{upstream.name} {lasted}")

    def _deadline(self, with_grace: bool) -> float | None:
        return self._cut_at if with_grace or self._cut_at is None else 0

    def _require_open(self) -> None:
        if self._closed:
            raise ConflictError("the run is over")
