"""Schedules and their results, as far as a viewer may see them. Every function blocks."""

import time
from datetime import datetime

from sqlmodel import Session, col, select

from bashpar.errors import NotFoundError
from bashpar.league.run_queries import RunQueries, count_played, scheduled_runs
from bashpar.rules.access import Viewer, has_power
from bashpar.scheduling import plan
from bashpar.scheduling.shapes import EntryView, RoundView, ScheduleView
from bashpar.scheduling.times import describe, zone_named
from bashpar.scheduling.workload import as_planned
from bashpar.store.database import Database
from bashpar.store.tables.agents import UNFINISHED, ScheduleRow
from bashpar.store.tables.rounds import RoundRow


def list_schedules(
    database: Database,
    queries: RunQueries,
    viewer: Viewer | None,
    *,
    kind: str | None = None,
    season: str | None = None,
    unfinished: bool = False,
    entries: bool = False,
    offset: int = 0,
    limit: int = 50,
) -> list[ScheduleView]:
    """The latest start comes first. Those that are over list their entries only if asked."""
    wanted = {"kind": kind, "season": season}
    query = select(ScheduleRow).filter_by(**{key: each for key, each in wanted.items() if each})
    query = query.where(ScheduleRow.kind != "eval")
    if unfinished:
        query = query.where(col(ScheduleRow.state).in_(UNFINISHED))
    query = query.order_by(col(ScheduleRow.starts_at).desc(), col(ScheduleRow.id))
    with database.read() as session:
        rows = session.exec(query.offset(offset).limit(limit)).all()
        return [_view(queries, session, viewer, row, entries) for row in rows]


def show_schedule(
    database: Database, queries: RunQueries, viewer: Viewer | None, schedule_id: str
) -> ScheduleView:
    with database.read() as session:
        return _view(queries, session, viewer, find_schedule(session, schedule_id), True)


def find_schedule(session: Session, schedule_id: str) -> ScheduleRow:
    if (row := session.get(ScheduleRow, schedule_id)) and row.kind != "eval":
        return row
    raise NotFoundError(f"there is no holdout or heat with the id {schedule_id[:60]!r}")


def _entries(
    queries: RunQueries, session: Session, viewer: Viewer | None, row: ScheduleRow
) -> list[EntryView]:
    claims = list(scheduled_runs(session, row.id))
    runs = [run for _, run in claims if run]
    disclosure = queries.disclosure(session, runs)
    summaries = {run.id: disclosure.summary(viewer, run) for run in runs}
    problems = {run.id: f"void: {run.reason}" for run in runs if run.status == "void"}
    for claim, _ in claims:
        if claim.refusal:
            # A refusal may name files on the server.
            cause = f": {claim.refusal}" if has_power(viewer, "oversee") else ""
            problems[claim.run] = f"the run could not be opened{cause}"
    planned = [as_planned(*each) for each in claims]
    entries, numbers = [], range(len(row.entries))
    for each in plan.progress(numbers, planned, repeats=row.repeats, waits=plan.REQUEUE_AFTER_S):
        entry, last = row.entries[each.entry], each.repeat or each.first
        cut_off = row.state == "cancelled" and each.state != "done"
        entries.append(
            EntryView(
                entrant=entry["entrant"],
                agent=entry["agent"],
                seed=entry.get("seed"),
                state="cancelled" if cut_off else each.state,
                run=summaries.get(each.first.run) if each.first else None,
                repeat=summaries.get(each.repeat.run) if each.repeat else None,
                problem=problems.get(last.run) if last else None,
            )
        )
    return entries


def _view(
    queries: RunQueries, session: Session, viewer: Viewer | None, row: ScheduleRow, whole: bool
) -> ScheduleView:
    entries = _entries(queries, session, viewer, row) if whole or row.state in UNFINISHED else []
    return ScheduleView(
        id=row.id,
        kind=row.kind,
        season=row.season,
        course=row.course,
        starts_at=row.starts_at,
        when=describe(datetime.fromtimestamp(row.starts_at, zone_named(row.zone))),
        concurrency=row.concurrency,
        state=_state(row, entries),
        entries=entries,
        round=_round_view(session.get(RoundRow, row.id), viewer),
        played=sum(it.state == "done" for it in entries) if entries else count_played(session, row),
        total=len(row.entries),
    )


def _round_view(row: RoundRow | None, viewer: Viewer | None) -> RoundView | None:
    if row is None:
        return None
    # A reason may name files on the server.
    shown = has_power(viewer, "oversee")
    left_out = row.left_out if shown else dict.fromkeys(row.left_out, "an admin can see why")
    return RoundView(row.number, row.joins, row.recurs, row.named, left_out)


def _state(row: ScheduleRow, entries: list[EntryView]) -> str:
    if row.state != "open":
        return row.state
    if time.time() < row.starts_at:
        return "waiting"
    return "running" if any(each.state in ("queued", "playing") for each in entries) else "auditing"
