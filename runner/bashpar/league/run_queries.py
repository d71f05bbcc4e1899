"""Every read of the run table. Everything here blocks.

`RunQueries` opens its own sessions, and applies the rules of access. The functions take a session,
so that they can be part of the caller's transaction.
"""

import time
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple, get_args

import msgspec
import sqlalchemy
from sqlalchemy import union_all
from sqlalchemy.orm import aliased
from sqlmodel import Session, col, func, or_, select

from bashpar.errors import InvalidError, NotFoundError
from bashpar.league.disclosure import Disclosure
from bashpar.league.summary import RunSummary
from bashpar.rules.access import Part, Subject, Viewer, has_power, refusal, require_sight
from bashpar.rules.facts import Mode, Publication, RunFacts
from bashpar.seasons.manifest import Manifest
from bashpar.store.database import Database
from bashpar.store.tables.agents import HostedRunRow, ScheduledRunRow, ScheduleRow
from bashpar.store.tables.audit import AuditRow
from bashpar.store.tables.core import LedgerRow, RunRow
from bashpar.store.tables.search import SearchBacklogRow, SearchSegmentRow
from bashpar.store.tables.worlds import LateCostRow

_NOT_VOID = col(RunRow.status) != "void"
_RANKED_FIRST = RunRow.mode == "ranked", col(RunRow.repeat_of).is_(None), _NOT_VOID
_RESULT = "id", "entrant", "course", "mode", "number", "status", "to_par", "cleared", "repeat_of"
_ID_DIGITS = 16
_LEADS: tuple[tuple[str, ...], ...] = (
    ("nonce",),
    ("agent_name", "agent_version", "mode"),
    ("agent_name", "mode"),
    ("entrant", "mode"),
    ("season", "mode"),
    ("mode",),
)
"""The columns before `opened_at` in each index of lists, the narrowest first."""


@dataclass(frozen=True, kw_only=True)
class RunFilter:
    """None matches anything."""

    season: str | None = None
    course: str | None = None
    entrant: str | None = None
    mode: Mode | None = None
    status: Literal["live", "void"] | None = None
    """Only these two, since how a holdout run ended is sealed."""
    publication: Publication | None = None
    agent: str | None = None
    """NAME or NAME@VERSION."""
    seed: str | None = None
    """The name of a practice run's seed."""


class RunScope(NamedTuple):
    """The columns of a run that decide who may read its ledger, and that searches select by."""

    id: str
    entrant: str
    season: str
    course: str
    mode: str
    status: str
    opened_at: float
    repeat_of: str | None


_SCOPE = [getattr(RunRow, name) for name in RunScope._fields]


class RunQueries:
    def __init__(self, database: Database, manifest_of: Callable[[str], Manifest]) -> None:
        self._database, self._manifest_of = database, manifest_of

    def get(self, run_id: str) -> RunRow:
        return self._database.query(get_run, run_id)

    def disclosure(self, session: Session, rows: Sequence[RunRow]) -> Disclosure:
        firsts = {row.repeat_of or row.id for row in rows if row.mode != "practice"}
        repeats = repeats_of(session, firsts) if firsts else None
        return Disclosure(session, self._manifest_of, rows, repeats)

    def disclosure_of_ledgers(self, session: Session) -> Disclosure:
        """It serves any run, but knows of no repeat, which matters only to seeds."""
        return Disclosure(session, self._manifest_of, repeats={}, rows=[])

    def visible(self, viewer: Viewer | None, part: Part, run_id: str) -> RunRow:
        """Return a run if the viewer may see this part of it; otherwise raise the reason."""
        row = self.get(run_id)
        require_sight(viewer, part, self.subject(row), time.time())
        return row

    def refusal(self, viewer: Viewer | None, part: Part, row: RunRow) -> str | None:
        """Say why this part of a run is hidden from the viewer, if it is."""
        return refusal(viewer, part, self.subject(row), time.time())

    def subject(self, row: RunRow) -> Subject:
        """Return what `rules.access` needs to know of a run."""
        return self._database.query(self.disclosure, [row]).subject(row)

    def summary(self, viewer: Viewer | None, run_id: str) -> RunSummary:
        with self._database.read() as session:
            row = get_run(session, run_id)
            disclosure = self.disclosure(session, [row])
        return disclosure.summary(viewer, row)

    def summaries(
        self, viewer: Viewer | None, wanted: RunFilter, offset: int = 0, limit: int = 100
    ) -> list[RunSummary]:
        """List runs, newest first. Practice is listed only to its entrant, admins and auditors."""
        if not (kinds := [*_visible_kinds(viewer, wanted)]):
            return []
        # Each mode is read apart, so that no one's list passes over a large eval of another's.
        newest = union_all(*(_newest(equal, offset + limit) for equal in kinds)).subquery()
        page = select(newest.c.id).order_by(newest.c.opened_at.desc()).offset(offset).limit(limit)
        query = select(RunRow).where(col(RunRow.id).in_(page))
        query = query.order_by(col(RunRow.opened_at).desc())
        with self._database.read() as session:
            rows = session.exec(query).all()
            disclosure = self.disclosure(session, rows)
        return [disclosure.summary(viewer, row) for row in rows]


def _visible_kinds(viewer: Viewer | None, wanted: RunFilter) -> Iterator[dict[str, Any]]:
    """For each mode of which the viewer may list runs, yield what its columns must equal."""
    equal = {name: value for name, value in vars(wanted).items() if value is not None}
    if (agent := equal.pop("agent", None)) is not None:
        equal["agent_name"], at, version = agent.partition("@")
        if at:
            if not (version.isdecimal() and len(version) < 10):
                raise InvalidError(f"{agent[:60]!r} is neither NAME nor NAME@VERSION")
            equal["agent_version"] = int(version)
    if "seed" in equal:
        equal["nonce"] = equal.pop("seed")
    for mode in [wanted.mode] if wanted.mode else get_args(Mode):
        if mode != "practice":
            if wanted.seed is None:
                yield equal | {"mode": mode}
        elif has_power(viewer, "oversee"):
            yield equal | {"mode": mode}
        elif viewer and wanted.entrant in (None, viewer.name):
            yield equal | {"mode": mode, "entrant": viewer.name}


def _newest(equal: dict[str, Any], most: int) -> sqlalchemy.Select[Any, Any]:
    """Select the newest runs through the one index that narrows them most.

    SQLite keeps no statistics here, and would as soon walk a whole season to find a few runs.
    """
    lead = next(names for names in _LEADS if equal.keys() >= set(names))
    query = select(RunRow.id, RunRow.opened_at)
    if equal.get("status") == "live":
        query, lead = query.where(*_live({})), ()
    elif equal.get("publication") in ("pending", "held"):
        lead = ("publication",)
    elif "status" in equal and "season" in equal:
        lead = ("season", "status")
    rest = {name: value for name, value in equal.items() if name not in lead}
    query = query.filter_by(**{name: equal[name] for name in lead}).where(*_unindexed(rest))
    return query.order_by(col(RunRow.opened_at).desc()).limit(most).subquery().select()


def find_run(session: Session, run_id: str) -> RunRow | None:
    return session.get(RunRow, run_id)


def get_run(session: Session, run_id: str) -> RunRow:
    row = find_run(session, run_id)
    if row is None:
        form = "" if len(run_id) == _ID_DIGITS else f"; a run's id has {_ID_DIGITS} hex digits"
        raise NotFoundError(f"there is no run {run_id[:60]!r}{form}")
    return row


def live_runs(session: Session, /, **equal: str | None) -> Sequence[RunRow]:
    return session.exec(select(RunRow).where(*_live(equal))).all()


def count_live(session: Session, **equal: str | None) -> int:
    return session.exec(select(func.count()).where(*_live(equal))).one()


def live_counts(session: Session) -> dict[str, int]:
    """By entrant."""
    return Counter(session.exec(select(RunRow.entrant).where(*_live({}))))


def count_held(session: Session) -> int:
    return session.exec(select(func.count()).where(RunRow.publication == "held")).one()


def first_unpublished(session: Session, **equal: str) -> str | None:
    """Name a run that is live, being audited or held."""
    query = select(RunRow.id).where(col(RunRow.publication).in_(["pending", "held"]))
    return session.exec(query.where(*_unindexed(equal)).limit(1)).first()


def pending_owners(session: Session) -> dict[str, tuple[str, bool]]:
    """By pending run, return its manager and whether it is live."""
    query = select(RunRow.id, RunRow.manager, RunRow.status).filter_by(publication="pending")
    return {run_id: (manager, status == "live") for run_id, manager, status in session.exec(query)}


def numbered_runs(session: Session, entrant: str, **equal: str | None) -> Sequence[RunRow]:
    """Return ranked and holdout runs. Practice has the number 0, so the index passes over it."""
    query = select(RunRow).filter_by(entrant=entrant, **equal).where(RunRow.number > 0)
    return session.exec(query).all()


def season_results(session: Session, season: str) -> list[RunFacts]:
    """Return who played each of a season's runs, practice too, and its result, oldest first."""
    query = sqlalchemy.select(*(getattr(RunRow, name) for name in _RESULT)).filter_by(season=season)
    rows = session.connection().execute(query.order_by(col(RunRow.opened_at)))
    return [msgspec.convert(dict(zip(_RESULT, row, strict=True)), RunFacts) for row in rows]


def serial_runs(session: Session, season: str, course: str | None) -> Sequence[RunRow]:
    """Return the ranked and holdout runs of a course, or of every course, in order."""
    query = select(RunRow).filter_by(season=season).where(col(RunRow.serial).is_not(None))
    query = query.filter_by(course=course) if course else query
    return session.exec(query.order_by(col(RunRow.serial))).all()


def next_numbers(session: Session, season: str, entrant: str) -> tuple[int, int]:
    """Return the entrant's next run number, and the season's next serial."""
    own = select(func.max(RunRow.number)).filter_by(season=season, entrant=entrant)
    serial = select(func.max(RunRow.serial)).filter_by(season=season)
    return (session.exec(own).one() or 0) + 1, (session.exec(serial).one() or 0) + 1


def repeats_of(session: Session, firsts: Collection[str]) -> dict[str | None, RunRow]:
    """By first run, return its repeat that isn't void."""
    query = select(RunRow).where(col(RunRow.repeat_of).in_(firsts), _NOT_VOID)
    return {row.repeat_of: row for row in session.exec(query)}


def any_repeatable(session: Session, season: str) -> bool:
    repeat = aliased(RunRow)
    repeated = select(repeat.id).where(repeat.repeat_of == RunRow.id, repeat.status != "void")
    query = select(RunRow.id).where(RunRow.season == season, *_RANKED_FIRST, ~repeated.exists())
    return session.exec(query.limit(1)).first() is not None


def with_estimated_usage(session: Session, run_ids: list[str]) -> list[str]:
    query = select(RunRow.id, RunRow.usage).where(col(RunRow.id).in_(run_ids))
    return [run for run, usage in session.exec(query) if usage and usage.get("estimated")]


def endings(session: Session, run_ids: list[str]) -> dict[str, str]:
    query = select(RunRow.id, RunRow.status).where(col(RunRow.id).in_(run_ids))
    return dict(session.exec(query).all())


def practice_ids(session: Session) -> Iterable[str]:
    return session.exec(select(RunRow.id).filter_by(mode="practice"))


def played_by(session: Session, entrant: str, name: str, version: int) -> RunRow | None:
    """Return a run of this agent: a ranked or holdout run, if it played any."""
    query = select(RunRow).filter_by(agent_name=name, agent_version=version)
    query = query.where(*_unindexed({"entrant": entrant})).order_by(col(RunRow.mode) == "practice")
    return session.exec(query.limit(1)).first()


def held_usd(session: Session, entrant: str) -> float:
    """Return what the entrant's live runs have set aside of their budget."""
    own = select(RunRow.id).where(*_live({"entrant": entrant, "schedule": None}))
    query = select(func.sum(HostedRunRow.allowance_usd)).where(col(HostedRunRow.run).in_(own))
    return session.exec(query).one() or 0


def scheduled_runs(
    session: Session,
    schedule: str,
    *,
    closed: bool | None = None,
    entries: Sequence[int] | None = None,
) -> Iterable[tuple[ScheduledRunRow, RunRow | None]]:
    """Stream the runs that a schedule has claimed, in order, each with its row once it opened."""
    claim = ScheduledRunRow
    query = select(claim, RunRow).where(claim.schedule == schedule)
    if closed is not None:
        query = query.where(claim.closed == closed)
    if entries is not None:
        query = query.where(col(claim.entry).in_(entries))
    query = query.outerjoin(RunRow, col(RunRow.id) == claim.run).order_by(col(claim.number))
    return session.exec(query.execution_options(yield_per=200))


def count_played(session: Session, schedule: ScheduleRow) -> int:
    """Count the entries that have a score, and a repeat's too if the schedule asks for one."""
    claim = ScheduledRunRow
    query = select(func.count(col(claim.entry).distinct())).where(claim.schedule == schedule.id)
    query = query.join(RunRow, col(RunRow.id) == claim.run)
    query = query.where(_NOT_VOID, RunRow.status != "live")
    if schedule.repeats:
        first = aliased(RunRow)
        query = query.join(first, col(first.id) == claim.repeat_of).where(first.status != "void")
    return session.exec(query).one()


def signed_runs(session: Session, season: str) -> Iterable[tuple[RunRow, bytes | None, str | None]]:
    """Stream a season's ranked and holdout runs in order, each with its record and signature."""
    query = select(RunRow, AuditRow.record, AuditRow.signature).outerjoin(AuditRow)
    query = query.where(RunRow.season == season, col(RunRow.serial).is_not(None))
    return session.exec(query.order_by(col(RunRow.serial)).execution_options(yield_per=20))


def published_tasks(session: Session, **equal: str) -> Iterable[tuple[RunRow, LateCostRow | None]]:
    """Return ranked world runs in order, each with the cost that it was given later."""
    query = select(RunRow, LateCostRow).filter_by(format="task", mode="ranked", **equal)
    # Practice has no serial, so the index passes over it.
    query = query.where(RunRow.publication == "published", col(RunRow.serial).is_not(None))
    return session.exec(query.outerjoin(LateCostRow).order_by(col(RunRow.serial)))


def search_backlog(session: Session) -> Iterator[tuple[RunScope, int]]:
    """Yield each run that isn't wholly indexed, with its first entry that is in no segment."""
    # Without this subquery, SQLite would walk every run to find the few that wait.
    waiting = col(RunRow.id).in_(select(SearchBacklogRow.run))
    query = sqlalchemy.select(col(SearchBacklogRow.start), *_SCOPE)
    query = query.where(col(SearchBacklogRow.run) == RunRow.id, waiting)
    for start, *run in session.connection().execute(query):
        yield RunScope(*run), start


def segments_after(
    session: Session, last: int
) -> Iterator[tuple[RunScope, tuple[int, int, int, bytes]]]:
    """Stream the newer segments in order: each one's run, and its id, start, stop and filter."""
    segment = SearchSegmentRow
    own = col(segment.id), col(segment.start), col(segment.stop), col(segment.bloom_filter)
    query = sqlalchemy.select(*own, *_SCOPE).where(col(segment.run) == RunRow.id)
    query = query.where(col(segment.id) > last).order_by(col(segment.id))
    rows = session.connection().execute(query.execution_options(yield_per=100))
    for number, start, stop, bloom_filter, *run in rows:
        yield RunScope(*run), (number, start, stop, bloom_filter)


def due_for_indexing(session: Session, entries: int, most: int) -> list[tuple[str, str, bool]]:
    """Return each entrant's newest runs that are over, or have so many entries waiting.

    Each comes as its entrant, its id and whether it is live.
    """
    backlog, live = SearchBacklogRow, col(RunRow.status) == "live"
    enough = select(LedgerRow.seq).where(
        LedgerRow.run == backlog.run, LedgerRow.seq == backlog.start + entries - 1
    )
    place = func.row_number().over(
        partition_by=RunRow.entrant, order_by=col(RunRow.opened_at).desc()
    )
    query = select(RunRow.entrant, RunRow.id, live.label("live"), place.label("place"))
    query = query.where(backlog.run == RunRow.id, col(RunRow.id).in_(select(backlog.run)))
    due = query.where(or_(~live, enough.exists())).subquery()
    chosen = select(due.c.entrant, due.c.id, due.c.live).where(due.c.place <= most)
    return list(session.exec(chosen.order_by(due.c.place)))


def _live(equal: dict[str, Any]) -> list[Any]:
    return [RunRow.publication == "pending", RunRow.status == "live", *_unindexed(equal)]


def _unindexed(equal: dict[str, Any]) -> list[Any]:
    """Compare an expression, so that the planner keeps to the index that it is meant to use."""
    return [
        getattr(RunRow, name) + (0 if isinstance(value, int) else "") == value
        for name, value in equal.items()
    ]
