"""Reads a holdout's rounds as the values that `rules.rounds` takes. Every function blocks."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any, cast

from sqlmodel import Session, col, func, select

from bashpar.league.ruling_chain import rulings_on
from bashpar.league.run_queries import scheduled_runs
from bashpar.rules.rounds import MeanRow, Round, RoundSchedule, latest_round
from bashpar.rules.settings import Rules
from bashpar.store.tables.agents import ScheduleRow
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.rounds import RoundRow


@dataclass(frozen=True)
class StoredRound:
    number: int
    schedules: list[RoundSchedule]
    runs: list[RunRow]


def stored_rounds(session: Session, season: str, course: str) -> Iterator[StoredRound]:
    """The newest comes first. A round's runs are read only when it is reached."""
    query = select(RoundRow.number, RoundRow.id).join(ScheduleRow)
    query = query.where(ScheduleRow.season == season, ScheduleRow.course == course)
    query = query.where(col(RoundRow.number) > 0).order_by(
        col(RoundRow.number).desc(), col(RoundRow.joins), col(RoundRow.started_at)
    )
    for number, group in groupby(session.exec(query).all(), key=lambda pair: pair[0] or 0):
        found = StoredRound(number, [], [])
        for _, schedule_id in group:
            row = session.get_one(ScheduleRow, schedule_id)
            opened = [(claim, run) for claim, run in scheduled_runs(session, row.id) if run]
            entrants = sorted({entry["entrant"] for entry in row.entries})
            seeds = {run.id: row.entries[claim.entry]["seed"] for claim, run in opened}
            found.schedules.append(RoundSchedule(number, cast(Any, row.state), entrants, seeds))
            found.runs.extend(run for _, run in opened)
        yield found


def last_round(session: Session, season: str, course: str) -> int:
    """Return the number of the newest that has started; 0 if none has."""
    query = select(func.max(RoundRow.number)).join(ScheduleRow)
    return session.exec(query.filter_by(season=season, course=course)).one() or 0


def round_schedules(session: Session, season: str, course: str) -> list[RoundSchedule]:
    """Return all that have started, in order."""
    rounds = reversed([each.schedules for each in stored_rounds(session, season, course)])
    return [schedule for each in rounds for schedule in each]


def round_states(session: Session, season: str, course: str) -> dict[str, str]:
    """By schedule."""
    query = select(ScheduleRow.id, ScheduleRow.state).filter_by(season=season, course=course)
    return dict(session.exec(query).all())


def rank_round(
    session: Session, season: str, course: str, rules: Rules
) -> tuple[Round | None, list[MeanRow]]:
    """Rank the latest complete round, without reading the runs of those before it."""
    for stored in stored_rounds(session, season, course):
        facts = [row.facts for row in stored.runs]
        rulings = rulings_on(session, season, stored.runs)
        played, rows = latest_round(stored.schedules, facts, rules, rulings)
        if played:
            return played, rows
    return None, []
