"""Audits each run that has ended, signs its record, and publishes or holds it."""

import asyncio
import contextlib
import logging
import operator
import time
from collections.abc import Callable
from functools import cached_property

from tenacity import AsyncRetrying, retry_if_result, wait_exponential

from bashpar.audit.report import REGRADE_CHECKS, Check, failures
from bashpar.audit.run import audit_run
from bashpar.errors import BusyError, ConflictError, UnavailableError
from bashpar.fair_share import FairShare, on_behalf_of
from bashpar.judging.referees import Referees
from bashpar.league.run_queries import RunQueries, get_run
from bashpar.league.run_table import RunTable
from bashpar.publishing.records import Records, audit_row
from bashpar.publishing.rejudging import Rejudging
from bashpar.publishing.rulings import Rulings, entrants_own
from bashpar.runs.rush import RUSH
from bashpar.sandbox.pool import Sandboxes
from bashpar.store.retry import retry_in_thread
from bashpar.store.tables.core import ManagerRow, RunRow

logger = logging.getLogger(__name__)

_AUDITS_AT_ONCE, _AUDITS_EACH = 16, 2
_POLL_S = 0.1
_GIVING_WAY_S = 20.0
_BACK_OFF = wait_exponential(multiplier=0.25, max=30)


class Publisher:
    """It works on the runs that this manager owns. What it leaves pending, another takes over."""

    def __init__(
        self,
        records: Records,
        runs: RunQueries,
        run_table: RunTable,
        manager_id: str,
        sandboxes: Callable[[], Sandboxes],
        live_referees: Callable[[], Referees],
    ) -> None:
        self._records, self._database, self._runs = records, records.database, runs
        self._run_table, self._manager_id = run_table, manager_id
        self._sandboxes, self._live_referees = sandboxes, live_referees
        self.rulings = Rulings(records, run_table, manager_id)
        self.rejudging = Rejudging(records, lambda: self._referees)
        self.pending: dict[str, asyncio.Task[None]] = {}
        self._audits = FairShare(_AUDITS_AT_ONCE, each=_AUDITS_EACH)
        self._readings = FairShare(2, each=1)
        """Bounds how many whole ledgers are read at once, since each keeps a thread busy."""
        self._leaving = asyncio.Event()

    async def close(self) -> None:
        for task in self.pending.values():
            task.cancel()
        await self.finish()

    async def finish(self) -> None:
        """Complete the audits at hand, except those that would have to wait for something."""
        self._leaving.set()
        while self.pending:
            await asyncio.wait(self.pending.values())

    def take_up(self, row: RunRow) -> None:
        if row.id not in self.pending:
            task = self.pending[row.id] = asyncio.create_task(self._see_through(row))
            task.add_done_callback(lambda _: self.pending.pop(row.id))

    async def settled(self, row: RunRow, timeout_s: float) -> RunRow:
        """Return an ended run once it is published or held. Raise BusyError if that takes long."""
        if row.status == "live":
            raise ConflictError("the run is live; it is audited and signed when it ends")
        deadline = time.monotonic() + timeout_s
        while row.publication == "pending":
            if time.monotonic() > deadline:
                raise BusyError("the run's audit isn't finished; try again")
            if row.id not in self.pending and await asyncio.to_thread(self._claim_orphan, row):
                self.take_up(row)
            if audit := self.pending.get(row.id):
                await asyncio.wait([audit], timeout=deadline - time.monotonic())
            else:
                await asyncio.sleep(_POLL_S)
            row = await asyncio.to_thread(self._runs.get, row.id)
        return row

    def _claim_orphan(self, row: RunRow) -> bool:
        """Take a dead manager's run, since with no server running nobody else would."""
        lease = self._database.get(ManagerRow, row.manager)
        if lease and lease.lease_until > time.time():
            return False
        return self._run_table.claim(row.id, row.manager, self._manager_id) is not None

    @cached_property
    def _referees(self) -> Referees:
        """Audits have referees of their own, so no player waits for one or shares its state."""
        return Referees(self._sandboxes(), self._live_referees().shares.apart())

    async def _see_through(self, row: RunRow) -> None:
        if row.agent:
            await self._give_way()
        retrying = AsyncRetrying(self._rest, wait=_BACK_OFF, retry=retry_if_result(operator.not_))
        await retrying(self._try_to_conclude, row)

    async def _give_way(self) -> None:
        """A hosted run is mostly one of a queue, and the verdicts of the others come first."""
        deadline = time.monotonic() + _GIVING_WAY_S
        while time.monotonic() < deadline and not self._leaving.is_set() and RUSH.is_on():
            await self._rest(_POLL_S)

    async def _rest(self, seconds: float) -> None:
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._leaving.wait(), seconds)

    async def _try_to_conclude(self, row: RunRow) -> bool:
        """Return whether this manager is done with the run."""
        try:
            await asyncio.to_thread(self._conclude, row.id, await self._audit(row))
        except Exception as error:
            unexpected = not isinstance(error, UnavailableError)
            logger.warning("run %s: its audit waits: %s", row.id, error, exc_info=unexpected)
            if not self._leaving.is_set():
                cause = str(error) or repr(error)
                return not await retry_in_thread(self._note_delay, row.id, cause)
        return True

    async def _audit(self, row: RunRow) -> list[Check]:
        """Raise UnavailableError unless every check of the re-grade could be made."""
        checks: list[Check] = []
        with on_behalf_of(row.entrant):
            async with self._audits.turn(priority=row.mode == "practice"):
                documents = await asyncio.to_thread(self._records.draft, row)
                audit = audit_run(documents, lambda: self._referees, self._readings.turn)
                async with contextlib.aclosing(audit):
                    async for check in audit:
                        if check.name in REGRADE_CHECKS and check.status == "not made":
                            raise UnavailableError(str(check))
                        checks.append(check)
                if not (failed := failures(checks)) or entrants_own(failed):
                    await self.rejudging.catch_up(row)
        if any(check.name in REGRADE_CHECKS for check in failures(checks)):
            # An engine that has stopped answering can pass for code that ran out of time.
            await self._sandboxes().backend.names()
        return checks

    def _conclude(self, run_id: str, checks: list[Check]) -> None:
        failed = failures(checks)
        if entrants_own(failed):
            if self._is_ours(row := self._runs.get(run_id)):
                self.rulings.rule_automatically(row, checks)
            return
        with self._database.write() as session:
            if self._is_ours(get_run(session, run_id)):
                conclude = self._run_table.hold if failed else self._run_table.publish
                self._records.store(session, conclude(session, run_id), checks)
                if failed:
                    logger.warning("run %s is held: its `%s` check failed", run_id, failed[0].name)

    def _note_delay(self, run_id: str, cause: str) -> bool:
        """Return whether the run is still ours to audit."""
        with self._database.write() as session:
            if ours := self._is_ours(get_run(session, run_id)):
                audit = audit_row(session, run_id)
                audit.delay = cause.replace("\0", "")
                session.add(audit)
        return ours

    def _is_ours(self, row: RunRow) -> bool:
        return row.publication == "pending" and row.manager == self._manager_id
