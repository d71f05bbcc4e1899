"""Claims the runs that schedules have due. Any number of managers may. Every function blocks."""

import secrets
import time

from sqlmodel import Session, col, select

from bashpar.league.admission import Application
from bashpar.league.run_queries import find_run, scheduled_runs
from bashpar.scheduling import plan
from bashpar.store.database import Database
from bashpar.store.tables.agents import ScheduledRunRow, ScheduleRow
from bashpar.store.tables.core import RunRow


def as_planned(claim: ScheduledRunRow, run: RunRow | None) -> plan.RunTry:
    known = claim.run, claim.entry, claim.repeat_of
    if run is None:
        return plan.RunTry(*known, "lost" if claim.refusal else "opening", claim.refused_at or 0)
    if run.status == "live":
        return plan.RunTry(*known, "live")
    settled = run.publication == "published"
    return plan.RunTry(
        *known, "lost" if run.status == "void" else "scored", run.ended_at or 0, settled
    )


def claim_due(database: Database) -> list[Application]:
    """Return every claimed run that isn't on record yet, whoever claimed it.

    So a claim outlives its manager. If two managers open one, the run's id lets only one succeed.
    """
    started = select(ScheduleRow.id).where(
        ScheduleRow.state == "open", ScheduleRow.starts_at <= time.time()
    )
    applications = []
    with database.read() as session:
        schedules = session.exec(started.order_by(col(ScheduleRow.starts_at))).all()
    for schedule in schedules:
        with database.read() as session:
            step = _Step(session, schedule)
        if step.due or step.finished:
            with database.write() as session:
                step = _Step(session, schedule)
                step.take(session)
        applications += step.applications()
    return applications


def note_refusal(database: Database, run_id: str, refusal: str) -> None:
    with database.write() as session:
        if not find_run(session, run_id):
            claim = session.get_one(ScheduledRunRow, run_id)
            claim.refusal, claim.refused_at = refusal, time.time()


def will_repeat(database: Database, run_id: str) -> bool:
    query = select(ScheduledRunRow.run).join(ScheduleRow).where(ScheduledRunRow.run == run_id)
    query = query.where(ScheduleRow.state == "open", col(ScheduleRow.repeats))
    with database.read() as session:
        return session.exec(query).first() is not None


def cancelled(database: Database, run_ids: list[str]) -> list[str]:
    """Return those of these runs that their schedule has no more use for."""
    # One manager may open a run in the moment that another, which couldn't, records a refusal.
    unwanted = (col(ScheduleRow.state) == "cancelled") | col(ScheduledRunRow.refusal).is_not(None)
    query = (
        select(ScheduledRunRow.run)
        .join(ScheduleRow)
        .where(col(ScheduledRunRow.run).in_(run_ids), unwanted)
    )
    with database.read() as session:
        return list(session.exec(query))


class _Step:
    def __init__(self, session: Session, schedule_id: str) -> None:
        schedule = self._schedule = session.get_one(ScheduleRow, schedule_id)
        is_open = schedule.state == "open"
        self._claims = [as_planned(*each) for each in scheduled_runs(session, schedule_id)]
        entries = plan.progress(len(schedule.entries), self._claims, repeats=schedule.repeats)
        self.due = plan.due(entries, schedule.concurrency, time.time()) if is_open else []
        self.finished = is_open and plan.is_finished(entries, self._claims)

    def take(self, session: Session) -> None:
        for entry in self.due:
            claim = ScheduledRunRow(
                run=secrets.token_hex(8),
                schedule=self._schedule.id,
                entry=entry.entry,
                repeat_of=entry.to_repeat,
                number=len(self._claims),
            )
            session.add(claim)
            self._claims.append(as_planned(claim, None))
        if self.finished:
            self._schedule.state = "done"

    def applications(self) -> list[Application]:
        schedule = self._schedule
        is_holdout = schedule.kind == "holdout"
        return [
            Application(
                entrant=schedule.entries[claim.entry]["entrant"],
                season=schedule.season,
                course=schedule.course,
                mode="holdout" if is_holdout else "ranked",
                # A holdout has one board, so all its schedules must share a seed.
                nonce="" if is_holdout else schedule.id,
                repeat_of=claim.repeat_of,
                agent=schedule.entries[claim.entry]["agent"],
                schedule=schedule.id,
                run_id=claim.run,
            )
            for claim in self._claims
            if claim.outcome == "opening" and schedule.state == "open"
        ]
