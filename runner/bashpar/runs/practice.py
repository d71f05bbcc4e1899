"""Keeps practice within each entrant's disk, and out of the way of ranked play."""

import asyncio
import itertools
import logging
import math

from sqlmodel import Session

from bashpar.background import BackgroundLoop, logging_failures
from bashpar.errors import BusyError, ConflictError, UnavailableError
from bashpar.league import disk
from bashpar.league.run_queries import count_live
from bashpar.league.seasons import Season
from bashpar.runs.manager import RunManager
from bashpar.settings import Settings
from bashpar.store.blobs import Blobs
from bashpar.store.database import Database
from bashpar.store.tables.core import RunRow
from bashpar.wire import DiskUsage

logger = logging.getLogger(__name__)

_TICK_S = 0.5
_TICKS_BETWEEN_PURGES = 120
_GROWTH_BETWEEN_COUNTS = 0.001
"""As a share of the quota. A run that stores less costs the database no query."""


def admit_practice(settings: Settings, session: Session, _: Season, run: RunRow) -> None:
    if run.mode != "practice":
        return
    usage = disk.usage(session, run.entrant, settings.entrant_disk_mb)
    if usage.used_bytes > usage.quota_bytes:
        raise ConflictError(f"your disk quota is used up, at {usage}; {disk.HOW_TO_FREE}")
    limit = max(1, settings.max_live_runs * 3 // 4)
    if count_live(session, mode="practice", manager=run.manager) > limit:
        raise BusyError(f"this server is at its limit of {limit} live practice runs; try again")
    own_limit = math.ceil(limit / 2)
    if count_live(session, mode="practice", manager=run.manager, entrant=run.entrant) > own_limit:
        raise BusyError(f"you are at your limit of {own_limit} live practice runs; end one")


class PracticeLimits(BackgroundLoop):
    def __init__(self, runs: RunManager, database: Database, blobs: Blobs, quota_mb: float) -> None:
        self._runs, self._database, self._blobs, self._quota_mb = runs, database, blobs, quota_mb
        self._counted_at: dict[str, int] = {}
        """By live run, its stored bytes when its entrant's were last counted."""
        self._purging = asyncio.Lock()

    def usage(self, entrant: str) -> DiskUsage:
        """It blocks."""
        return self._database.query(disk.usage, entrant, self._quota_mb)

    async def purge(self) -> None:
        """Free the space of what has been deleted. What fails is tried again later."""
        try:
            async with self._purging:
                await asyncio.to_thread(disk.purge, self._database, self._blobs)
        except UnavailableError as error:
            logger.warning("freeing the space of deleted runs and agents is put off: %s", error)

    async def _loop(self) -> None:
        for ticks in itertools.count():
            await asyncio.sleep(_TICK_S)
            with logging_failures("counting entrants' disk"):
                await self._end_those_over_quota()
                if ticks % _TICKS_BETWEEN_PURGES == 0 and not self._purging.locked():
                    await self.purge()

    async def _end_those_over_quota(self) -> None:
        """Disk use is counted on a timer, to keep that work off the path of a tool call."""
        runs = [each.run for each in self._runs.live.values() if each.run.row.mode == "practice"]
        counted = self._counted_at = {run.id: self._counted_at.get(run.id, 0) for run in runs}
        step = self._quota_mb * 1e6 * _GROWTH_BETWEEN_COUNTS
        grown = [run for run in runs if run.journal.durable_bytes - counted[run.id] > step]
        counted |= {run.id: run.journal.durable_bytes for run in grown}
        for entrant in {run.row.entrant for run in grown}:
            usage = await asyncio.to_thread(self.usage, entrant)
            for run in grown:
                if run.row.entrant == entrant and usage.used_bytes > usage.quota_bytes:
                    run.end_soon("out_of_budget", f"your disk quota was used up, at {usage}")
