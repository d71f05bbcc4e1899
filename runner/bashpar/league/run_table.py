"""The run table's one writer. Every method blocks.

A run is opened and ends; then it is published, or held for a ruling. The transitions that take a
session are made in the caller's write transaction, together with the run's signed record.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import msgspec
from sqlmodel import Session, col, delete, select, update

from bashpar.errors import ConflictError
from bashpar.league import disk
from bashpar.league.admission import Application, admit
from bashpar.league.boards import refresh_standing
from bashpar.league.ruling_chain import amendments_in_force, chain_of, due_corrections
from bashpar.league.run_queries import find_run, get_run
from bashpar.league.seasons import Season, Seasons
from bashpar.rules.entries import IDLE_REASON
from bashpar.rules.play import Play
from bashpar.rules.rulings import Correction, room_rulings
from bashpar.rules.usage import Usage
from bashpar.store.database import Database
from bashpar.store.tables.agents import AgentLogRow, HostedRunRow, ScheduledRunRow
from bashpar.store.tables.audit import AuditRow
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.evals import EvalRow
from bashpar.store.tables.league import DeletionRow, EntrantRow
from bashpar.store.tables.worlds import LateCostRow
from bashpar.wire import Scorecard

Condition = Callable[[Session, Season, RunRow], None]
"""It may refuse a new run by raising, in the transaction that has just added the run.

A limit must be a condition, since runs that open at once would all pass an earlier check.
"""


class RunTable:
    def __init__(
        self, database: Database, seasons: Seasons, max_live: int, conditions: Sequence[Condition]
    ) -> None:
        self._database, self._seasons = database, seasons
        self._max_live, self._conditions = max_live, conditions

    def open(self, application: Application, manager: str) -> RunRow:
        with self._database.write() as session:
            row = admit(session, self._seasons, application, manager, self._max_live)
            session.add(row)
            disk.count_practice(session, row, runs=1)
            session.flush()
            for condition in self._conditions:
                condition(session, self._seasons.get(row.season), row)
            self._refresh_standing(session, row)
        return row

    def claim(self, run_id: str, owner: str, manager: str) -> RunRow | None:
        """Move a pending run from its owner to a manager; return None if it has moved already."""
        with self._database.write() as session:
            row = get_run(session, run_id)
            if row.manager != owner or row.publication != "pending":
                return None
            row.manager, row.epoch = manager, row.epoch + 1
        return row

    def hold_containers(self, run_id: str, containers: Mapping[str, str]) -> None:
        with self._database.write() as session:
            get_run(session, run_id).containers = dict(containers)

    def note(self, run_id: str, notice: str) -> None:
        with self._database.write() as session:
            get_run(session, run_id).notice = notice.replace("\0", "")

    def report_usage(self, run_id: str, total: Callable[[RunRow], Usage]) -> Usage:
        """Store the run's new self-reported total. `total` may refuse the report by raising."""
        with self._database.write() as session:
            usage = total(get_run(session, run_id))
            self._change(session, run_id, reported_usage=usage.to_meta())
        return usage

    def end(
        self,
        run_id: str,
        play: Play,
        seq: int,
        head: str,
        reason: str,
        result: dict[str, Any] | None,
    ) -> RunRow:
        """`seq` and `head` are the receipt of the ledger's last entry."""
        card = play.card()
        with self._database.write() as session:
            return self._change(
                session,
                run_id,
                **_scored(card) | {"status": play.status},
                reason=reason,
                ended_at=time.time(),
                containers={},
                seq=seq,
                head=head,
                result=result,
                seconds=card.seconds,
                usage=play.usage.to_meta() if play.usage.tokens else None,
                outage=play.outage,
                abandoned=play.status == "gave_up" or reason == IDLE_REASON,
            )

    def publish(self, session: Session, run_id: str) -> RunRow:
        """Raise UnavailableError if an amendment has yet to judge the run again."""
        row = self._change(session, run_id, publication="published", corrections=None)
        chain = [] if row.mode == "practice" else chain_of(session, row.season)
        if room_rulings(chain, row.course):
            due = due_corrections(session, row, chain, amendments_in_force(session, row.season))
            self.correct(session, [row], {row.id: due})
        return row

    def correct(
        self,
        session: Session,
        rows: Sequence[RunRow],
        corrections: Mapping[str, Sequence[Correction]],
    ) -> None:
        """Bring runs and their entrants' standings in line with the season's rulings."""
        for row in rows:
            row.corrections = msgspec.to_builtins(corrections.get(row.id)) or None
        for row in {(row.course, row.entrant): row for row in rows}.values():
            self._refresh_standing(session, row)

    def hold(self, session: Session, run_id: str) -> RunRow:
        return self._change(session, run_id, publication="held")

    def rule(self, session: Session, run_id: str, card: Scorecard, reason: str | None) -> RunRow:
        return self._change(session, run_id, **_scored(card), reason=reason)

    def reopen(self, session: Session, run_id: str, manager: str) -> RunRow:
        """Give a published or held run to a manager, to be audited again."""
        return self._change(
            session, run_id, publication="pending", manager=manager, corrections=None
        )

    def delete(self, run_id: str, entrant: str) -> None:
        with self._database.write() as session:
            run = get_run(session, run_id)
            disk.require_deletable(run, entrant)
            if run.publication == "pending":
                raise ConflictError(f"{run.id} is being audited; delete it afterwards")
            _delete(session, run)

    def _change(self, session: Session, run_id: str, **changes: Any) -> RunRow:
        """Update a run and its entrant's standing."""
        row = get_run(session, run_id)
        before, charged = row.facts, _charge(row)
        row.sqlmodel_update(changes)
        if _charge(row) != charged and session.get(HostedRunRow, run_id) is not None:
            session.get_one(EntrantRow, row.entrant).spent_usd += _charge(row) - charged
        if before.status == "live" != row.status:
            row.stored_bytes = disk.final_bytes(session, run_id)
            disk.count_practice(session, row, stored_bytes=row.stored_bytes)
        if row.schedule and before.publication == "published":
            _reopen_entry(session, run_id)
        if row.facts != before:
            _outdate_eval(session, row)
            self._refresh_standing(session, row)
        return row

    def _refresh_standing(self, session: Session, row: RunRow) -> None:
        if row.mode != "practice":
            season = self._seasons.get(row.season)
            if season.courses[row.course].rooms:
                refresh_standing(session, row, season.manifest.rules)


def as_ruled(row: RunRow, card: Scorecard, reason: str | None) -> RunRow:
    """Return a copy of a row as `RunTable.rule` would leave it."""
    return RunRow(**row.model_dump(exclude={"reason"}) | _scored(card), reason=reason)


def restore(session: Session, deleted: list[str]) -> None:
    """In a restored backup, delete again what was deleted while the backup was being made."""
    for owner in deleted:
        if run := find_run(session, owner):
            _delete(session, run)
        disk.discard_agent_owning(session, owner)
    session.flush()
    # The original installation may still run on this engine, and must keep its containers.
    session.exec(update(RunRow).where(col(RunRow.status) == "live").values(containers={}))


def _reopen_entry(session: Session, run_id: str) -> None:
    """A ruling may void the run, so its schedule must look at its entry again."""
    if claim := session.get(ScheduledRunRow, run_id):
        entry = update(ScheduledRunRow).filter_by(schedule=claim.schedule, entry=claim.entry)
        session.exec(entry.values(closed=False))


def _outdate_eval(session: Session, run: RunRow) -> None:
    if run.agent and run.mode == "practice":
        its_eval = select(ScheduledRunRow.schedule).filter_by(run=run.id).scalar_subquery()
        session.exec(update(EvalRow).filter_by(id=its_eval).values(changes=EvalRow.changes + 1))


def _charge(run: RunRow) -> float:
    # Were a holdout charged, its agent could signal to its owner by what it spent.
    is_charged = run.status != "void" and not run.schedule
    return (is_charged and run.cost_usd) or 0


def _scored(card: Scorecard) -> dict[str, Any]:
    cleared = [room.cleared for room in card.rooms]
    return {"status": card.status, "card": asdict(card), "to_par": card.to_par, "cleared": cleared}


def _delete(session: Session, run: RunRow) -> None:
    for table in AgentLogRow, AuditRow, HostedRunRow, LateCostRow:
        session.exec(delete(table).where(col(table.run) == run.id))
    if claim := session.get(ScheduledRunRow, run.id):
        # Without this, its eval would take the run for one that has yet to be opened.
        claim.refusal, claim.refused_at = "it was deleted", time.time()
    _outdate_eval(session, run)
    disk.count_practice(session, run, runs=-1, stored_bytes=-run.stored_bytes)
    session.delete(run)
    session.add(DeletionRow(owner=run.id, entrant=run.entrant, stored_bytes=run.stored_bytes))
