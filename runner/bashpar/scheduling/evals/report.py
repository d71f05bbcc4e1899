"""An eval's progress and report, from the database. Every function blocks."""

import time
from collections.abc import Iterator
from dataclasses import replace

from sqlmodel import Session, col, select

from bashpar.league.facts import facts_of
from bashpar.league.run_queries import scheduled_runs, stream_scheduled_runs
from bashpar.league.seasons import Seasons
from bashpar.rules.access import Viewer, has_power
from bashpar.rules.eval_report import EvalCell, EvalReport, build_report
from bashpar.rules.evals import EvalProgress, EvalState, Seeds
from bashpar.rules.statistics import Interval
from bashpar.scheduling.evals.booking import find_eval
from bashpar.scheduling.evals.workload import BUDGET_REACHED, EvalWorkload, grid_of, was_cut_short
from bashpar.store.database import Database
from bashpar.store.tables.agents import ScheduleRow
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.evals import EvalRow

_STATES: dict[str, EvalState] = {"open": "running", "done": "done"}


def show_progress(database: Database, viewer: Viewer, eval_id: str) -> EvalProgress:
    with database.read() as session:
        return _progress(session, find_eval(session, viewer, eval_id)[0])


def list_evals(database: Database, viewer: Viewer, offset: int, limit: int) -> list[EvalProgress]:
    """Newest first."""
    query = select(ScheduleRow).join(EvalRow).order_by(col(ScheduleRow.starts_at).desc())
    if not has_power(viewer, "oversee"):
        query = query.where(EvalRow.entrant == viewer.name)
    with database.read() as session:
        found = session.exec(query.offset(offset).limit(limit)).all()
        return [_progress(session, schedule) for schedule in found]


def show_report(database: Database, seasons: Seasons, viewer: Viewer, eval_id: str) -> EvalReport:
    with database.read() as session:
        schedule, row = find_eval(session, viewer, eval_id)
        progress, cells, void = _progress(session, schedule), list(_queued(schedule, row)), []
        for claim, run in stream_scheduled_runs(session, eval_id):
            queued = cells[claim.entry]
            queued = EvalCell(queued.agent, queued.room, queued.seed, queued.repeat)
            if run is None:
                cell = replace(queued, status="deleted") if claim.closed else queued
            else:
                cell = _played(queued, run)
            if cell.status == "void":
                void.append(cell)
            cells[claim.entry] = queued if cell.status == "void" and not claim.closed else cell
    season, first = seasons.get(schedule.season), row.rooms[0]
    rules = season.manifest.rules
    rooms = 1 if first["alone"] else len(season.courses[first["course"]].rooms)
    bounds = Interval(-rooms * (rules.par_allowance + 1), rooms * rules.cap)
    fixed = {room["name"] for room in row.rooms if not room["seeded"]}
    return build_report(progress, cells, void, bounds, fixed)


def _queued(schedule: ScheduleRow, row: EvalRow) -> Iterator[EvalCell]:
    grid, seeds = grid_of(schedule, row), Seeds(row.seeds)
    for place in map(grid.place, range(grid.size)):
        agent, room = schedule.entries[place.agent]["label"], row.rooms[place.room]["name"]
        yield EvalCell(agent, room, seeds.as_written(place.seed), place.repeat + 1)


def _played(cell: EvalCell, run: RunRow) -> EvalCell:
    if was_cut_short(run.status, run.reason):
        return cell
    facts, rooms = facts_of(run), run.card["rooms"] if run.card else []
    cleared = run.status != "void" and bool(rooms) and all(run.cleared)
    return replace(
        cell,
        run=run.id,
        status=run.status,
        to_par=run.to_par,
        cleared=cleared,
        first_try=cleared and not any("failed" in room["outcomes"] for room in rooms),
        tokens=facts.tokens,
        cost_usd=facts.cost_usd,
        seconds=run.seconds if run.ended_at else None,
        reason=None if cleared else run.reason,
    )


def _progress(session: Session, schedule: ScheduleRow) -> EvalProgress:
    work = EvalWorkload(session, schedule, scheduled_runs(session, schedule.id, closed=False))
    row, outcomes = work.row, [each.outcome for each in work.tries()]
    played, seconds_left = row.played + outcomes.count("scored"), None
    if schedule.state == "open" and played > row.played_before:
        seconds_each = (time.time() - row.resumed_at) / (played - row.played_before)
        seconds_left = seconds_each * (work.size - played)
    return EvalProgress(
        id=row.id,
        entrant=row.entrant,
        season=schedule.season,
        agents=[entry["label"] for entry in schedule.entries],
        created_at=schedule.starts_at,
        state=_STATES.get(schedule.state, "stopped"),
        reason=row.reason,
        total=work.size,
        played=played,
        live=outcomes.count("live"),
        spent_usd=max(work.spent_usd, 0),
        budget_usd=row.budget_usd,
        budget_reached=(row.reason or "").startswith(BUDGET_REACHED),
        seconds_left=seconds_left,
    )
