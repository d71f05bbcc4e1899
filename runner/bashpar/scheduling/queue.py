"""Claims the runs that holdouts, heats and evals have due. Every function blocks.

Any number of managers may do so at once. A step reads only the claims that aren't closed, so its
cost follows the runs in play, and not the size of the schedule.
"""

import secrets
import time
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any, cast

from sqlalchemy.orm import defer
from sqlmodel import Session, col, func, select

from bashpar.league.admission import Application
from bashpar.league.run_queries import find_run, live_counts, scheduled_runs
from bashpar.scheduling import plan
from bashpar.scheduling.evals.workload import KIND as EVAL
from bashpar.scheduling.evals.workload import EvalWorkload
from bashpar.scheduling.workload import Entries, Listed, Workload
from bashpar.store.database import Database
from bashpar.store.tables.agents import ScheduledRunRow, ScheduleRow

_WITHOUT_ENTRIES = defer(cast(Any, ScheduleRow.entries))


@dataclass
class Due:
    applications: list[Application] = field(default_factory=list)
    """Every claimed run that isn't on record yet, whoever claimed it, in the order to open them.
    So a claim outlives its manager. If two managers open one, the run's id lets only one succeed.
    """
    unfinished: set[str] = field(default_factory=set)
    """The claimed runs that are yet to be played or audited."""
    auditing: bool = False
    """An eval waits for nothing but audits."""


def claim_due(
    database: Database, listed: dict[str, Entries], only: Collection[str] | None = None
) -> Due:
    """Take a step in every schedule that has started, or only in those named.

    `listed` keeps the entries of holdouts and heats from step to step: they are many, and fixed.
    """
    started = select(ScheduleRow.id).where(
        ScheduleRow.state == "open", ScheduleRow.starts_at <= time.time()
    )
    if only is not None:
        started = started.where(col(ScheduleRow.id).in_(only))
    due, changing = Due(), []
    with database.read() as session:
        schedules = session.exec(started.order_by(col(ScheduleRow.starts_at))).all()
        for over in listed.keys() - set(schedules):
            del listed[over]
        for schedule in schedules:
            if (step := _Step.of(session, schedule, listed)) and step.changes:
                changing.append(schedule)
            elif step:
                step.add_to(due)
        live = Counter(live_counts(session) if changing or due.applications else {})
    for schedule in changing:
        with database.write() as session:
            if step := _Step.of(session, schedule, listed):
                step.take(session)
                step.add_to(due)
    due.applications = _in_fair_order(due.applications, live)
    return due


def note_refusal(database: Database, run_id: str, refusal: str) -> None:
    """An eval stops, since what refuses one of its runs would refuse the rest."""
    with database.write() as session:
        claim = session.get(ScheduledRunRow, run_id)
        if claim is None or find_run(session, run_id):
            return
        claim.refusal, claim.refused_at = refusal, time.time()
        schedule = session.get_one(ScheduleRow, claim.schedule)
        if schedule.kind == EVAL and schedule.state == "open":
            EvalWorkload(session, schedule, []).stop(refusal)


def will_repeat(database: Database, run_id: str) -> bool:
    query = select(ScheduledRunRow.run).join(ScheduleRow).where(ScheduledRunRow.run == run_id)
    query = query.where(ScheduleRow.state == "open", col(ScheduleRow.repeats))
    return bool(database.all(query))


def cancelled(database: Database, run_ids: list[str]) -> list[str]:
    """Return those of these runs that their schedule has no more use for."""
    # One manager may open a run in the moment that another, which couldn't, records a refusal.
    unwanted = (col(ScheduleRow.state) == "cancelled") | col(ScheduledRunRow.refusal).is_not(None)
    query = (
        select(ScheduledRunRow.run)
        .join(ScheduleRow)
        .where(col(ScheduledRunRow.run).in_(run_ids), unwanted)
    )
    return database.all(query)


def _in_fair_order(applications: list[Application], live: Counter[str]) -> list[Application]:
    """What an admin scheduled comes first. Then each place goes to whoever has the fewest."""
    turns = {}
    for application in applications:
        live[application.entrant] += 1
        turns[application.run_id] = 0 if application.schedule else live[application.entrant]
    return sorted(applications, key=lambda application: turns[application.run_id])


class _Step:
    @classmethod
    def of(cls, session: Session, schedule_id: str, listed: dict[str, Entries]) -> "_Step | None":
        schedule = session.get(ScheduleRow, schedule_id, options=[_WITHOUT_ENTRIES])
        if schedule is None or schedule.state != "open":
            return None
        claims = list(scheduled_runs(session, schedule.id, closed=False))
        if schedule.kind == EVAL:
            return cls(session, EvalWorkload(session, schedule, claims))
        if schedule.id not in listed:
            listed[schedule.id] = schedule.entries
        return cls(session, Listed(schedule, claims, listed[schedule.id]))

    def __init__(self, session: Session, work: Workload) -> None:
        schedule, claims = work.schedule, work.claims
        # Entries are first claimed in order, so those after the last one claimed are all new.
        last = select(func.max(ScheduledRunRow.entry)).filter_by(schedule=schedule.id)
        new = 0 if (claimed := session.exec(last).one()) is None else claimed + 1
        begun = sorted({claim.entry for claim, _ in claims})
        in_view = [*begun, *range(new, min(work.size, new + schedule.concurrency))]
        tries = work.tries()
        entries = plan.progress(in_view, tries, repeats=schedule.repeats, waits=work.waits)
        self._work, self._closing = work, plan.finished(entries, tries)
        self._finished = len(self._closing) == len(in_view)
        self._reason_to_stop = None if self._finished else work.reason_to_stop(entries)
        ready = [] if self._reason_to_stop else plan.due(entries, schedule.concurrency, time.time())
        self._granted = work.grant(ready)
        self._auditing = schedule.kind == EVAL and all(each.state == "done" for each in entries)
        self._opening = [claim for claim, run in claims if run is None and not claim.refusal]
        self.changes = bool(
            self._closing or self._granted or self._reason_to_stop or self._finished
        )

    def take(self, session: Session) -> None:
        work = self._work
        closing = [each for each in work.claims if each[0].entry in self._closing]
        for claim, _ in closing:
            claim.closed = True
        work.close(closing)
        first = 1 + max((claim.number for claim, _ in work.claims), default=-1)
        for number, (entry, allowance_usd) in enumerate(self._granted, start=first):
            claim = ScheduledRunRow(
                run=secrets.token_hex(8),
                schedule=work.schedule.id,
                entry=entry.entry,
                repeat_of=entry.to_repeat,
                number=number,
                allowance_usd=allowance_usd,
            )
            session.add(claim)
            self._opening.append(claim)
        if self._finished:
            work.schedule.state = "done"
        elif self._reason_to_stop:
            work.stop(self._reason_to_stop)

    def add_to(self, due: Due) -> None:
        if self._work.schedule.state == "open":
            due.applications += map(self._work.application, self._opening)
            due.unfinished |= {claim.run for claim in self._opening}
            due.unfinished |= {claim.run for claim, _ in self._work.claims if not claim.closed}
            due.auditing |= self._auditing
