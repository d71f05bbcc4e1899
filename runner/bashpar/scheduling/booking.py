"""What admins do: schedule, cancel, and retire a holdout. Every function blocks."""

import secrets
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from sqlmodel import Session, col, select

from bashpar.agents.hosted import harnesses, versions
from bashpar.agents.hosted.manifest import AgentManifest
from bashpar.errors import BashparError, ConflictError, InvalidError, NotFoundError
from bashpar.files import suggest
from bashpar.league.boards import has_baseline
from bashpar.league.run_queries import first_unpublished
from bashpar.league.seasons import Seasons
from bashpar.scheduling.report import find_schedule
from bashpar.scheduling.shapes import ScheduleRequest
from bashpar.scheduling.times import parse_time
from bashpar.seasons.manifest import Manifest
from bashpar.store.database import Database
from bashpar.store.tables.agents import AgentRow, ScheduleRow
from bashpar.store.tables.core import SeasonRow, SecretRow
from bashpar.store.tables.league import EntrantRow

Kind = Literal["holdout", "heat"]

HOLDOUT_CONCURRENCY = 4
MAX_ENTRIES = 1000
_TIME_CHARACTERS = 100


def book(
    database: Database, seasons: Seasons, home: Path, kind: Kind, request: ScheduleRequest
) -> str:
    """Pin each entry's agent as it is now, and return the new schedule's id."""
    if len(request.at) > _TIME_CHARACTERS:
        raise InvalidError(f"a time has at most {_TIME_CHARACTERS} characters")
    if request.concurrency is not None and not 1 <= request.concurrency <= MAX_ENTRIES:
        raise InvalidError(f"concurrency is from 1 to {MAX_ENTRIES}")
    start = parse_time(request.at, datetime.now(UTC))
    season = request.season or seasons.current()
    if season is None:
        raise NotFoundError("there is no season yet; `bashpar season freeze` opens one")
    manifest = seasons.get(season).manifest
    _check_course(manifest, kind, request.course)
    agents = _pick_agents(database, home, kind, request.entrants)
    is_holdout, is_course = kind == "holdout", request.course in manifest.courses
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
        _refuse_double(session, row)
        for entry in row.entries:
            versions.require_pinned(session, entry["entrant"], entry["agent"])
        session.add(row)
    return row.id


def cancel(database: Database, schedule_id: str) -> None:
    """Start no more of its runs. Their managers void the live ones."""
    with database.write() as session:
        row = find_schedule(session, schedule_id)
        if row.state == "done":
            raise ConflictError(f"{row.id} has been played, and its results stand")
        row.state = "cancelled"


def retire(database: Database, seasons: Seasons, season: str, course: str) -> str:
    """Reveal a holdout's secret, which unseals its runs, and return it."""
    _check_course(seasons.get(season).manifest, "holdout", course)
    scheduled = select(ScheduleRow.id).filter_by(season=season, course=course, state="open")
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
    if course not in known:
        fix = suggest(course[:60], known) if known else "freeze a season that has one"
        what = "holdout" if kind == "holdout" else "task or course"
        raise NotFoundError(f"{manifest.name} has no {what} {course[:60]!r}; {fix}")
    if not manifest.ranked:
        raise ConflictError(f"{manifest.name} offers only practice")


def _pick_agents(database: Database, home: Path, kind: Kind, named: list[str]) -> list[AgentRow]:
    """Report every entry that can't play, so that the admin can mend them all at once."""
    with database.read() as session:
        competing = select(EntrantRow.name).where(EntrantRow.role == "entrant")
        with_agent = competing.where(col(EntrantRow.name).in_(select(AgentRow.entrant)))
        eligible = session.exec(with_agent.order_by(col(EntrantRow.name))).all()
    if not 1 <= len(named or eligible) <= MAX_ENTRIES:
        raise InvalidError(f"a schedule needs 1 to {MAX_ENTRIES} entrants who submitted an agent")
    agents: dict[object, AgentRow] = {}
    mistakes = []
    for entry in named or eligible:
        entrant, _, reference = entry.partition("/")
        try:
            if entrant not in eligible:
                fix = suggest(entrant[:60], list(eligible)[:50]) if eligible else "none has yet"
                raise NotFoundError(f"no entrant of this name has submitted an agent; {fix}")
            agent = versions.find_agent(database, entrant, reference or None)
            manifest = AgentManifest.model_validate(agent.manifest)
            harnesses.api_for(manifest, home, holdout=kind == "holdout")
            key = entrant if kind == "holdout" else (entrant, agent.name, agent.version)
            if agents.setdefault(key, agent) is not agent:
                raise InvalidError("entered twice")
        except BashparError as error:
            mistakes.append(f"{entry[:100]}: {error}")
    if mistakes:
        raise InvalidError("\n".join(mistakes[:20]))
    return list(agents.values())


def _require_baselines(database: Database, season: str, course: str, entrants: set[str]) -> None:
    """An entrant is warned before their baseline, so no admin may play it for them."""
    with database.read() as session:
        lacking = [name for name in entrants if not has_baseline(session, season, course, name)]
    if names := ", ".join(sorted(lacking)[:20]):
        raise ConflictError(
            f"this heat would become the baseline on {course} of {names}; "
            "leave out whoever has no baseline there yet"
        )


def _refuse_double(session: Session, row: ScheduleRow) -> None:
    """A command that is typed or sent again must not have everyone play again."""
    alike = select(ScheduleRow).filter_by(season=row.season, course=row.course, state="open")
    for other in session.exec(alike):
        if abs(other.starts_at - row.starts_at) < 60 and other.entries == row.entries:
            raise ConflictError(f"these agents are scheduled for that time already, as {other.id}")
