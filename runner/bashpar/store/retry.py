"""Waiting out a database restart or a full disk, where giving up would cost a run."""

import asyncio
import logging
from collections.abc import Callable
from typing import ParamSpec, TypeVar

from tenacity import AsyncRetrying, before_sleep_log, retry_if_exception_type, wait_exponential

from bashpar.errors import UnavailableError

P = ParamSpec("P")
T = TypeVar("T")
logger = logging.getLogger(__name__)


async def retry_in_thread(function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
    """Call a blocking function in a thread, again and again until the store lets it succeed."""
    retrying = AsyncRetrying(
        retry=retry_if_exception_type(UnavailableError),
        wait=wait_exponential(multiplier=0.05, max=2),
        before_sleep=before_sleep_log(logger, logging.WARNING),
    )
    return await retrying(asyncio.to_thread, function, *args, **kwargs)
