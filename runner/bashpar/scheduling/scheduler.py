"""Opens the runs of holdouts and heats when they are due."""

import asyncio
import contextlib
import logging

from bashpar.errors import BashparError, BusyError, ConflictError, UnavailableError
from bashpar.league.admission import Application
from bashpar.league.seasons import Season
from bashpar.runs.manager import RunManager
from bashpar.scheduling import queue
from bashpar.store.database import Database

logger = logging.getLogger(__name__)

_TICK_S = 1.0


async def refuse_scheduled_repeat(database: Database, _: Season, application: Application) -> None:
    first = None if application.schedule else application.repeat_of
    if first is not None and await asyncio.to_thread(queue.will_repeat, database, first):
        raise ConflictError(f"{first} was scheduled, and its schedule makes its repeat")


class Scheduler:
    """It keeps nothing in memory, so a restart or a second manager changes nothing."""

    def __init__(self, runs: RunManager, database: Database, woken: asyncio.Event) -> None:
        self._runs, self._database, self._woken = runs, database, woken

    async def __aenter__(self) -> None:
        self._task = asyncio.create_task(self._keep())

    async def __aexit__(self, *_: object) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    def wake(self) -> None:
        """Look at the schedules now, and not at the next tick."""
        self._woken.set()

    async def _keep(self) -> None:
        while True:
            self._woken.clear()
            try:
                await self._end_cancelled()
                for application in await asyncio.to_thread(queue.claim_due, self._database):
                    await self._open(application)
            except (BusyError, UnavailableError) as error:
                logger.warning("scheduled runs are put off: %s", error)
            except Exception:
                logger.exception("the scheduler failed")
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_TICK_S):
                    await self._woken.wait()

    async def _open(self, application: Application) -> None:
        try:
            await self._runs.open(application)
        except (BusyError, UnavailableError):
            raise
        except BashparError as error:
            await asyncio.to_thread(
                queue.note_refusal, self._database, application.run_id, str(error)
            )

    async def _end_cancelled(self) -> None:
        runs = {key: calls.run for key, calls in self._runs.live.items() if calls.run.row.schedule}
        if runs:
            for run_id in await asyncio.to_thread(queue.cancelled, self._database, list(runs)):
                runs[run_id].end_soon("void", "its schedule was cancelled")
