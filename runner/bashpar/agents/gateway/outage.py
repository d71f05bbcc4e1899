"""Telling a provider's outage from a failure that the agent brought about, and sitting it out."""

import asyncio
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress

from tenacity import AsyncRetrying, retry_if_result, wait_exponential

from bashpar.agents.gateway.run import MeteredRun
from bashpar.agents.gateway.upstream import Upstream
from bashpar.errors import ConflictError

FIRST_WAIT_S = 0.25
LONGEST_WAIT_S = 30


class Traffic:
    """A run's requests to its providers, which an outage or the run's end cuts all at once."""

    def __init__(self, run: MeteredRun, outage_limit_s: float) -> None:
        self._run = run
        self._outage_limit_s = outage_limit_s
        self._closed = False
        self._cuttable: set[asyncio.Timeout] = set()
        self._exchanges: set[asyncio.Event] = set()
        self._checking = asyncio.Lock()
        self._held = False
        self._resumed_at = self._answered_at = float("-inf")

    @property
    def stopped(self) -> bool:
        return self._closed or self._held

    async def flowing(self) -> None:
        """Wait out any outage. Raise ConflictError if the run is over."""
        if self._held:
            async with self._checking:
                pass
        self._require_open()

    @contextmanager
    def exchange(self) -> Iterator[None]:
        """Make a cut wait for the block to finish."""
        finished = asyncio.Event()
        self._exchanges.add(finished)
        try:
            yield
        finally:
            self._exchanges.remove(finished)
            finished.set()

    @asynccontextmanager
    async def cuttable(self, *, through_outage: bool = False) -> AsyncIterator[None]:
        """Leave the block early, with no error, when the traffic is cut."""
        cut_already = self._closed or (self._held and not through_outage)
        with suppress(TimeoutError):
            async with asyncio.timeout(0 if cut_already else None) as scope:
                self._cuttable.add(scope)
                try:
                    yield
                finally:
                    self._cuttable.remove(scope)

    async def close(self) -> None:
        self._closed = True
        await self._cut()

    async def outage_since(self, began_at: float, upstream: Upstream | None) -> bool:
        """Tell whether an outage explains a request's failure, and return only when it is over.

        `upstream` is the provider that failed, or None for a request that the gateway cut.
        """
        failed_at = time.monotonic()
        async with self._checking:
            self._require_open()
            # Requests that failed together share one check.
            if upstream and began_at > self._resumed_at and failed_at > self._answered_at:
                await self._check(upstream)
            self._require_open()
            return began_at < self._resumed_at

    def _require_open(self) -> None:
        if self._closed:
            raise ConflictError("the run is over")

    async def _check(self, upstream: Upstream) -> None:
        if await self._is_down(upstream):
            self._held = True
            try:
                # The agent's own load must not be what fails the probe, and no model may go on
                # working for it while the clock stands still.
                await self._cut()
                if await self._is_down(upstream):
                    await self._sit_out(upstream)
                    self._resumed_at = time.monotonic()
            finally:
                self._held = False
        self._answered_at = time.monotonic()

    async def _sit_out(self, upstream: Upstream) -> None:
        retrying = AsyncRetrying(
            retry=retry_if_result(bool), wait=wait_exponential(FIRST_WAIT_S, LONGEST_WAIT_S)
        )
        async with self._run.paused(f"the provider {upstream.name} is down"):
            async with self.cuttable(through_outage=True), asyncio.timeout(self._outage_limit_s):
                await retrying(upstream.is_down)
                return
            if not self._closed:
                self._closed = True
                reason = (
                    f"the provider {upstream.name} was down for over {self._outage_limit_s:g} s"
                )
                self._run.end_soon("void", reason)

    async def _is_down(self, upstream: Upstream) -> bool:
        async with self.cuttable(through_outage=True):
            return await upstream.is_down()
        return False

    async def _cut(self) -> None:
        for scope in self._cuttable:
            if not scope.expired():
                scope.reschedule(0)
        for finished in list(self._exchanges):
            await finished.wait()
