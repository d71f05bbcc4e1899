"""Opens the runs of holdouts, heats and evals when they are due."""

import asyncio
import contextlib
from collections.abc import Callable, Sequence

from bashpar.background import BackgroundLoop, logging_failures
from bashpar.errors import BashparError, BusyError, ConflictError, NoPlaceError, UnavailableError
from bashpar.league.admission import Application
from bashpar.league.seasons import Season
from bashpar.runs.manager import RunManager
from bashpar.scheduling import queue
from bashpar.scheduling.workload import Entries
from bashpar.store.database import Database

_TICK_S, _AUDIT_TICK_S = 1.0, 0.1


async def refuse_scheduled_repeat(database: Database, _: Season, application: Application) -> None:
    first = None if application.schedule else application.repeat_of
    if first is not None and await asyncio.to_thread(queue.will_repeat, database, first):
        raise ConflictError(f"{first} was scheduled, and its schedule makes its repeat")


class Scheduler(BackgroundLoop):
    """The queue is all in the database, so a restart or a second manager changes nothing."""

    def __init__(
        self,
        runs: RunManager,
        database: Database,
        woken: asyncio.Event,
        *,
        duties: bool,
        chores: Sequence[Callable[[], object]] = (),
    ) -> None:
        """Without duties it plays only what it is told to serve. Chores run before each step."""
        self._runs, self._database, self._woken = runs, database, woken
        self._only: set[str] | None = None if duties else set()
        self._chores = chores if duties else ()
        self._listed: dict[str, Entries] = {}
        self.unfinished: set[str] = set()
        """The runs of its schedules that were yet to be played or audited, when it last had any."""

    def wake(self) -> None:
        """Look at the schedules now, and not at the next tick."""
        self._woken.set()

    def serve(self, schedule_id: str) -> None:
        if self._only is not None:
            self._only = self._only | {schedule_id}
        self.wake()

    async def _loop(self) -> None:
        while True:
            self._woken.clear()
            due = queue.Due()
            with logging_failures("opening scheduled runs"):
                if self._only is None or self._only:
                    await self._end_cancelled()
                    due = await asyncio.to_thread(self._claim_due)
                    self.unfinished = due.unfinished or self.unfinished
                    await self._open_all(due.applications)
            with contextlib.suppress(TimeoutError):
                async with asyncio.timeout(_AUDIT_TICK_S if due.auditing else _TICK_S):
                    await self._woken.wait()

    def _claim_due(self) -> queue.Due:
        for chore in self._chores:
            chore()
        return queue.claim_due(self._database, self._listed, self._only)

    async def _open_all(self, applications: list[Application]) -> None:
        """A run for which there is no place stays claimed, and holds up no one else's."""
        waiting = set()
        for application in applications:
            if (queued := (application.entrant, application.mode)) in waiting:
                continue
            try:
                await self._runs.open(application)
            except (BusyError, NoPlaceError):
                waiting.add(queued)
            except BashparError as error:
                # A holdout waits for the engine. Someone is watching an eval, and should be told.
                if isinstance(error, UnavailableError) and application.schedule:
                    raise
                await asyncio.to_thread(
                    queue.note_refusal, self._database, application.run_id, str(error)
                )

    async def _end_cancelled(self) -> None:
        runs = {key: calls.run for key, calls in self._runs.live.items() if calls.run.row.schedule}
        if runs:
            for run_id in await asyncio.to_thread(queue.cancelled, self._database, list(runs)):
                runs[run_id].end_soon("void", "its schedule was cancelled")
