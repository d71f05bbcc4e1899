"""Waiting out a restart of a database or game server, or a full disk, to save a run."""

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

from tenacity import (
    AsyncRetrying,
    before_sleep_log,
    retry_if_exception_type,
    stop_after_delay,
    wait_exponential,
)

from bashpar.errors import UnavailableError

P = ParamSpec("P")
T = TypeVar("T")
logger = logging.getLogger(__name__)

DATABASE_RETRY_SECONDS = 900
"""How long a world's database may be away before its runs are void."""


async def retrying(
    attempt: Callable[[], Awaitable[T]], seconds: float, first_s: float = 0.2, longest_s: float = 5
) -> T:
    """Repeat an attempt, with growing waits, while it raises UnavailableError and time is left."""

    # Tenacity awaits only what is declared async, which a lambda is not.
    async def once() -> T:
        return await attempt()

    attempts = AsyncRetrying(
        retry=retry_if_exception_type(UnavailableError),
        wait=wait_exponential(multiplier=first_s, max=longest_s),
        stop=stop_after_delay(seconds),
        before_sleep=before_sleep_log(logger, logging.WARNING),
        reraise=True,
    )
    return await attempts(once)


async def retry_in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a blocking function in a thread, again and again until the store lets it succeed."""
    # Setting up the retries takes as long as a small write does, so it waits until one is needed.
    with suppress(UnavailableError):
        return await asyncio.to_thread(function, *args, **kwargs)
    return await retrying(lambda: asyncio.to_thread(function, *args, **kwargs), math.inf, 0.05, 2)
