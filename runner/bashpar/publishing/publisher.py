"""Audits each run that has ended, signs its record, and publishes or holds it."""

import asyncio
import contextlib
import logging
import time
from functools import cached_property

from sqlmodel import Session

from bashpar.audit.report import REGRADE_CHECKS, Check, failures
from bashpar.audit.run import audit_run
from bashpar.audit.trust import Trust
from bashpar.errors import BusyError, ConflictError, UnavailableError
from bashpar.fair_share import FairShare, on_behalf_of
from bashpar.judging.referees import Referees
from bashpar.publishing.evidence import StoredRun, record_of
from bashpar.publishing.rulings import entrants_own, rule_automatically
from bashpar.publishing.signing import audit_row, own_trust, rulings_of, seal
from bashpar.runs.manager import RunManager
from bashpar.store.retry import retry_in_thread
from bashpar.store.tables.core import ManagerRow, RunRow

logger = logging.getLogger(__name__)

_AUDITS_AT_ONCE, _AUDITS_EACH = 16, 2
_POLL_S = 0.1
_FIRST_WAIT_S, _LONGEST_WAIT_S = 0.25, 30.0


class Publisher:
    """It works on the runs that this manager owns. What it leaves pending, another takes over."""

    def __init__(self, runs: RunManager) -> None:
        self._core = runs.core
        self.pending: dict[str, asyncio.Task[None]] = {}
        self._audits = FairShare(_AUDITS_AT_ONCE, each=_AUDITS_EACH)
        self._readings = FairShare(2, each=1)
        """Of a whole ledger, which keeps a thread busy."""
        self._leaving = asyncio.Event()
        runs.on_ended.append(self.take_up)

    async def __aenter__(self) -> None:
        pass

    async def __aexit__(self, *_: object) -> None:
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
            row = await asyncio.to_thread(self._core.runbook.get, row.id)
        return row

    def _claim_orphan(self, row: RunRow) -> bool:
        """Where only commands run, and no server, nobody else takes over from a dead manager."""
        core = self._core
        with core.database.read() as session:
            lease = session.get(ManagerRow, row.manager)
        if lease and lease.lease_until > time.time():
            return False
        with core.database.write() as session:
            now = session.get_one(RunRow, row.id)
            if orphaned := (now.manager, now.publication) == (row.manager, "pending"):
                core.runbook.change(session, row.id, manager=core.manager_id)
        return orphaned

    @cached_property
    def _referees(self) -> Referees:
        """Not those of live play: no player waits behind an audit, and no state carries over."""
        return Referees(self._core.sandboxes, self._core.referees.shares.apart())

    async def _see_through(self, row: RunRow) -> None:
        wait_s = _FIRST_WAIT_S
        while True:
            try:
                checks = await self._audit(row)
                await asyncio.to_thread(self._conclude, row.id, checks)
                return
            except Exception as error:
                unexpected = not isinstance(error, UnavailableError)
                logger.warning("run %s: its audit waits: %s", row.id, error, exc_info=unexpected)
                if self._leaving.is_set():
                    return
                if not await retry_in_thread(self._note_delay, row.id, str(error) or repr(error)):
                    return
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._leaving.wait(), wait_s)
            wait_s = min(2 * wait_s, _LONGEST_WAIT_S)

    async def _audit(self, row: RunRow) -> list[Check]:
        """Raise UnavailableError unless every check of the re-grade could be made."""
        checks: list[Check] = []
        with on_behalf_of(row.entrant):
            async with self._audits.turn(priority=row.mode == "practice"):
                evidence, trust = await asyncio.to_thread(self._gather, row)
                reading = self._readings.turn
                audit = audit_run(evidence, trust, lambda: self._referees, reading_turn=reading)
                async with contextlib.aclosing(audit):
                    async for check in audit:
                        if check.name in REGRADE_CHECKS and check.status == "not made":
                            raise UnavailableError(str(check))
                        checks.append(check)
        if any(check.name in REGRADE_CHECKS for check in failures(checks)):
            # An engine that has stopped answering can pass for code that ran out of time.
            await self._core.sandboxes.backend.names()
        return checks

    def _gather(self, row: RunRow) -> tuple[StoredRun, Trust]:
        """The record to be checked is signed, but goes nowhere unless its audit passes."""
        core = self._core
        with core.database.read() as session:
            rulings = rulings_of(audit_row(session, row.id))
            draft = record_of(core, session, row, rulings, "published")
        return StoredRun(core, row, draft, with_seed=True), own_trust(core, row)

    def _conclude(self, run_id: str, checks: list[Check]) -> None:
        failed = failures(checks)
        if entrants_own(failed):
            with self._core.database.read() as session:
                ours = self._is_ours(session, run_id)
            if ours:
                rule_automatically(self._core, run_id, checks)
            return
        with self._core.database.write() as session:
            if self._is_ours(session, run_id):
                seal(self._core, session, run_id, checks, "held" if failed else "published")
                if failed:
                    logger.warning("run %s is held: its `%s` check failed", run_id, failed[0].name)

    def _note_delay(self, run_id: str, cause: str) -> bool:
        """Return whether the run is still ours to audit."""
        with self._core.database.write() as session:
            if ours := self._is_ours(session, run_id):
                audit = audit_row(session, run_id)
                audit.delay = cause.replace("\0", "")
                session.add(audit)
        return ours

    def _is_ours(self, session: Session, run_id: str) -> bool:
        row = session.get_one(RunRow, run_id)
        return row.publication == "pending" and row.manager == self._core.manager_id
