"""Waiting out a world's database or console, for a while, where failing would void a run."""

from collections.abc import Awaitable, Callable
from typing import TypeVar

from tenacity import AsyncRetrying, retry_if_exception_type, stop_after_delay, wait_exponential

from bashpar.errors import UnavailableError

T = TypeVar("T")

DATABASE_RETRY_SECONDS = 900


async def retrying(attempt: Callable[[], Awaitable[T]], retry_seconds: float) -> T:
    # Tenacity awaits only what is declared async, which a lambda is not.
    async def once() -> T:
        return await attempt()

    attempts = AsyncRetrying(
        retry=retry_if_exception_type(UnavailableError),
        wait=wait_exponential(multiplier=0.2, max=5),
        stop=stop_after_delay(retry_seconds),
        reraise=True,
    )
    return await attempts(once)
