"""Work that a manager repeats in the background for as long as it runs."""

import asyncio
import logging
from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from bashpar.errors import UnavailableError

logger = logging.getLogger(__name__)


class BackgroundLoop(ABC):
    """As a context, it runs `_loop` in a task. Leaving cancels the task, and waits for its end."""

    async def __aenter__(self) -> None:
        self._task = asyncio.create_task(self._loop())

    async def __aexit__(self, *_: object) -> None:
        await cancel_and_wait(self._task)

    @abstractmethod
    async def _loop(self) -> None: ...


@contextmanager
def logging_failures(chore: str) -> Iterator[None]:
    """Log a failure instead of raising it, so that the loop lives to try again."""
    try:
        yield
    except UnavailableError as error:
        logger.warning("%s is put off: %s", chore, error)
    except Exception:
        logger.exception("%s failed", chore)


async def cancel_and_wait(*tasks: asyncio.Future[Any]) -> None:
    """Return once the tasks have ended. What they return or raise is dropped."""
    for task in tasks:
        task.cancel()
    await asyncio.gather(*tasks, return_exceptions=True)
