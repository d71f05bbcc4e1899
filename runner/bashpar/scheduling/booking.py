"""What admins do: schedule, and retire a holdout. Every function blocks."""

import secrets
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, get_args

from sqlmodel import Session, col, select

from bashpar.agents.hosted import versions
from bashpar.errors import ConflictError, InvalidError, NotFoundError
from bashpar.files import require_known
from bashpar.league.boards import has_baseline
from bashpar.league.run_queries import first_unpublished
from bashpar.league.seasons import Seasons
from bashpar.scheduling import rounds
from bashpar.scheduling.entries import MAX_ENTRIES, line_up, refuse_double
from bashpar.scheduling.shapes import ScheduleRequest
from bashpar.scheduling.times import is_recurring, next_occurrence, parse_time
from bashpar.seasons.manifest import Manifest
from bashpar.store.database import Database
from bashpar.store.tables.agents import UNFINISHED, ScheduleRow
from bashpar.store.tables.core import SeasonRow, SecretRow
from bashpar.store.tables.rounds import RoundRow

Kind = Literal["holdout", "heat"]

HOLDOUT_CONCURRENCY = 4
_TIME_CHARACTERS = 100
_IS_UNFINISHED = col(ScheduleRow.state).in_(UNFINISHED)


def book(
    database: Database, seasons: Seasons, home: Path, kind: Kind, request: ScheduleRequest
) -> str:
    """Return the new schedule's id. A round pins its agents when it starts, and any other now."""
    if len(request.at) > _TIME_CHARACTERS:
        raise InvalidError(f"a time has at most {_TIME_CHARACTERS} characters")
    if request.concurrency is not None and not 1 <= request.concurrency <= MAX_ENTRIES:
        raise InvalidError(f"concurrency is from 1 to {MAX_ENTRIES}")
    now, recurs = datetime.now(UTC), request.at if is_recurring(request.at) else None
    start = next_occurrence(recurs, now) if recurs else parse_time(request.at, now)
    season = request.season or seasons.current()
    if season is None:
        raise NotFoundError("there is no season yet; `bashpar season freeze` opens one")
    manifest = seasons.get(season).manifest
    _check_course(manifest, kind, request.course)
    is_holdout, is_course = kind == "holdout", request.course in manifest.courses
    is_round = manifest.plays_rounds(request.course)
    if not is_round and (recurs or request.new_round):
        why = f"{season} was frozen with one seed for each holdout" if is_holdout else "not a heat"
        raise InvalidError(f"only a holdout's round recurs or is new: {why}")
    # Who plays a later round that is open to everyone is seen when it starts.
    unseen = is_round and not request.entrants and start > now
    lineup = None if unseen else line_up(database, home, request.entrants, holdout=is_holdout)
    # No entrant's choice of agent may block a round that is open to all. It lists who is left out.
    agents = lineup.require_whole(or_some=is_round and not request.entrants) if lineup else []
    if is_course and not is_holdout:
        _require_baselines(database, season, request.course, {each.entrant for each in agents})
    row = ScheduleRow(
        id=secrets.token_hex(4),
        kind=kind,
        season=season,
        course=request.course,
        starts_at=start.timestamp(),
        zone=str(start.tzinfo),
        concurrency=request.concurrency or (HOLDOUT_CONCURRENCY if is_holdout else len(agents)),
        repeats=is_course,
        entries=[{"entrant": each.entrant, "agent": versions.pin_of(each)} for each in agents],
    )
    with database.write() as session:
        if session.get_one(SeasonRow, season).closing_at:
            raise ConflictError(f"{season} is closed to new ranked runs")
        if is_holdout and session.get_one(SecretRow, (season, row.course)).revealed_at:
            raise ConflictError(f"{row.course} is retired, and its secret is public")
        if is_round:
            row.state, row.entries = "waiting", []
            named = sorted(request.entrants)
            is_new = request.new_round or recurs is not None
            asked = RoundRow(id=row.id, named=named, recurs=recurs, is_new=is_new)
            rounds.add(session, manifest.rules, row, asked)
        else:
            _add_pinned(session, row)
    if is_round:
        rounds.start_due(database, seasons, home)
    return row.id


def cancel_waiting(database: Database, season: str) -> None:
    """Cancel the holdouts and heats that haven't started, which a closing season would refuse."""
    query = select(ScheduleRow).filter_by(season=season)
    query = query.where(col(ScheduleRow.kind).in_(get_args(Kind)), _IS_UNFINISHED)
    with database.write() as session:
        for row in session.exec(query).all():
            if row.state == "waiting" or row.starts_at > time.time():
                row.state = "cancelled"


def retire(database: Database, seasons: Seasons, season: str, course: str) -> str:
    """Reveal a holdout's secret, which unseals its runs, and return it."""
    _check_course(seasons.get(season).manifest, "holdout", course)
    scheduled = select(ScheduleRow.id).filter_by(season=season, course=course).where(_IS_UNFINISHED)
    seasons.load_all()
    with database.write() as session:
        if waiting := session.exec(scheduled).first():
            raise ConflictError(
                f"the holdout {waiting} isn't over; wait, or `bashpar holdout cancel {waiting}`"
            )
        if run := first_unpublished(session, season=season, course=course):
            raise ConflictError(f"run {run} is live, being audited or held; retire after it")
        pins = seasons.get(season).courses[course]
        seasons.seals(session).require_openable((season, course), pins, f"retiring {course}")
        secret = session.get_one(SecretRow, (season, course))
        secret.revealed_at = secret.revealed_at or time.time()
    return secret.secret


def _check_course(manifest: Manifest, kind: Kind, course: str) -> None:
    holdouts = manifest.holdouts
    others = [name for name in manifest.formats if name not in holdouts]
    if kind == "heat" and course in holdouts:
        raise InvalidError(f"{course} is a holdout; use `bashpar holdout schedule`")
    if kind == "holdout" and course in others:
        raise InvalidError(f"{course} is not a holdout; `bashpar heat start` schedules it")
    known = holdouts if kind == "holdout" else others
    missing = f"{manifest.name} has no {'holdout' if kind == 'holdout' else 'task or course'}"
    require_known(course, known, missing, if_none="freeze a season that has one")
    if not manifest.ranked:
        raise ConflictError(f"{manifest.name} offers only practice")


def _require_baselines(database: Database, season: str, course: str, entrants: set[str]) -> None:
    """An entrant is warned before their baseline, so no admin may play it for them."""
    with database.read() as session:
        lacking = [name for name in entrants if not has_baseline(session, season, course, name)]
    if names := ", ".join(sorted(lacking)[:20]):
        raise ConflictError(
            f"this heat would become the baseline on {course} of {names}; "
            "leave out whoever has no baseline there yet"
        )


def _add_pinned(session: Session, row: ScheduleRow) -> None:
    refuse_double(session, row)
    for entry in row.entries:
        versions.require_pinned(session, entry["entrant"], entry["agent"])
    session.add(row)
