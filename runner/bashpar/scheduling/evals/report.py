"""An eval's progress and report, from the database. Every function blocks."""

import time

from sqlmodel import Session, col, select

from bashpar.league.run_queries import scheduled_runs
from bashpar.league.seasons import Seasons
from bashpar.rules.access import Viewer, has_power
from bashpar.rules.eval_report import EvalReport, build_report
from bashpar.rules.evals import EvalProgress, EvalState
from bashpar.rules.statistics import Interval
from bashpar.scheduling.evals.booking import find_eval
from bashpar.scheduling.evals.cells import read_cells
from bashpar.scheduling.evals.workload import BUDGET_REACHED, EvalWorkload
from bashpar.store.database import Database
from bashpar.store.tables.agents import ScheduleRow
from bashpar.store.tables.evals import EvalRow

_STATES: dict[str, EvalState] = {"open": "running", "done": "done"}


def show_progress(database: Database, viewer: Viewer, eval_id: str) -> EvalProgress:
    with database.read() as session:
        return progress_of(session, find_eval(session, viewer, eval_id)[0])


def list_evals(database: Database, viewer: Viewer, offset: int, limit: int) -> list[EvalProgress]:
    """Newest first."""
    query = select(ScheduleRow).join(EvalRow).order_by(col(ScheduleRow.starts_at).desc())
    if not has_power(viewer, "oversee"):
        query = query.where(EvalRow.entrant == viewer.name)
    with database.read() as session:
        found = session.exec(query.offset(offset).limit(limit)).all()
        return [progress_of(session, schedule) for schedule in found]


def report_of(
    session: Session, seasons: Seasons, schedule: ScheduleRow, row: EvalRow
) -> EvalReport:
    season, first = seasons.get(schedule.season), row.rooms[0]
    rules = season.manifest.rules
    rooms = 1 if first["alone"] else len(season.courses[first["course"]].rooms)
    bounds = Interval(-rooms * (rules.par_allowance + 1), rooms * rules.cap)
    fixed = {room["name"] for room in row.rooms if not room["seeded"]}
    progress = progress_of(session, schedule)
    return build_report(progress, *read_cells(session, schedule, row), bounds, fixed)


def progress_of(session: Session, schedule: ScheduleRow) -> EvalProgress:
    work = EvalWorkload(session, schedule, [*scheduled_runs(session, schedule.id, closed=False)])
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
