"""Keeps practice within each entrant's disk, and out of the way of ranked play."""

import asyncio
import itertools
import logging
import math

from sqlmodel import Session, col, func, select

from bashpar.errors import BusyError, ConflictError, UnavailableError
from bashpar.league import disk
from bashpar.runs.manager import RunManager
from bashpar.store.tables.core import RunRow
from bashpar.wire import DiskUsage

logger = logging.getLogger(__name__)

_TICK_S = 0.5
_TICKS_BETWEEN_PURGES = 120
_GROWTH_BETWEEN_COUNTS = 0.001
"""As a share of the quota. A run that stores less costs the database no query."""


class PracticeLimits:
    def __init__(self, runs: RunManager) -> None:
        self._runs, self._core = runs, runs.core
        self._settings = runs.core.settings
        self._counted_at: dict[str, int] = {}
        """By live run, its stored bytes when its entrant's were last counted."""
        self._purging = asyncio.Lock()
        runs.core.runbook.conditions.append(self._admit)

    async def __aenter__(self) -> None:
        self._task = asyncio.create_task(self._keep())

    async def __aexit__(self, *_: object) -> None:
        self._task.cancel()
        await asyncio.wait([self._task])

    def usage(self, entrant: str) -> DiskUsage:
        """It blocks."""
        with self._core.database.read() as session:
            return disk.usage(session, entrant, self._settings.entrant_disk_mb)

    async def purge(self) -> None:
        """Free the space of what has been deleted. What fails is tried again later."""
        try:
            async with self._purging:
                await asyncio.to_thread(disk.purge, self._core.database, self._core.blobs)
        except UnavailableError as error:
            logger.warning("freeing the space of deleted runs and agents is put off: %s", error)

    def _admit(self, session: Session, run: RunRow) -> None:
        if run.mode != "practice":
            return
        usage = disk.usage(session, run.entrant, self._settings.entrant_disk_mb)
        if usage.used_bytes > usage.quota_bytes:
            raise ConflictError(f"your disk quota is used up, at {usage}; {disk.HOW_TO_FREE}")
        live = select(func.count()).where(
            RunRow.publication == "pending",
            RunRow.status == "live",
            col(RunRow.mode) == "practice",
            RunRow.manager == run.manager,
        )
        limit = max(1, self._settings.max_live_runs * 3 // 4)
        if session.exec(live).one() > limit:
            raise BusyError(f"this server is at its limit of {limit} live practice runs; try again")
        own_limit = math.ceil(limit / 2)
        if session.exec(live.where(RunRow.entrant == run.entrant)).one() > own_limit:
            raise BusyError(f"you are at your limit of {own_limit} live practice runs; end one")

    async def _keep(self) -> None:
        for ticks in itertools.count():
            await asyncio.sleep(_TICK_S)
            try:
                await self._end_those_over_quota()
                if ticks % _TICKS_BETWEEN_PURGES == 0 and not self._purging.locked():
                    await self.purge()
            except UnavailableError as error:
                logger.warning("counting entrants' disk is put off: %s", error)
            except Exception:
                logger.exception("counting entrants' disk failed")

    async def _end_those_over_quota(self) -> None:
        """Counting here, and not in each call, costs a call nothing."""
        runs = [each.run for each in self._runs.live.values() if each.run.row.mode == "practice"]
        counted = self._counted_at = {run.id: self._counted_at.get(run.id, 0) for run in runs}
        step = self._settings.entrant_disk_mb * 1e6 * _GROWTH_BETWEEN_COUNTS
        grown = [run for run in runs if run.journal.durable_bytes - counted[run.id] > step]
        counted |= {run.id: run.journal.durable_bytes for run in grown}
        for entrant in {run.row.entrant for run in grown}:
            usage = await asyncio.to_thread(self.usage, entrant)
            for run in grown:
                if run.row.entrant == entrant and usage.used_bytes > usage.quota_bytes:
                    run.end_soon("out_of_budget", f"your disk quota was used up, at {usage}")
