"""Starting and resuming evals. Every function blocks."""

import json
import math
import secrets
import time
from hashlib import sha256
from pathlib import Path

from sqlmodel import Session, func, select

from bashpar.agents.hosted import allowance, versions
from bashpar.errors import ConflictError, InvalidError, NotFoundError
from bashpar.league.accounts import LOCAL
from bashpar.league.admission import SOLVER_PIN
from bashpar.league.run_queries import scheduled_runs
from bashpar.league.seasons import Season
from bashpar.rules.access import Viewer, has_power, require_power
from bashpar.rules.evals import DEFAULT_SEEDS, EvalRequest, Grid, Resumption, Seeds
from bashpar.scheduling.evals.choices import pick_agents, pick_rooms
from bashpar.scheduling.evals.workload import KIND, cost_of, was_cut_short
from bashpar.store.database import Database
from bashpar.store.tables.agents import ScheduleRow
from bashpar.store.tables.evals import EvalRow

MAX_CELLS, MAX_CONCURRENCY = 100_000, 256
MAX_RUNNING, MAX_KEPT = 8, 1000
"""Evals, for each entrant."""


def entrant_for(viewer: Viewer) -> str:
    """An admin doesn't compete, so their evals are played as the entrant `local`."""
    if has_power(viewer, "administer"):
        return LOCAL.name
    require_power(viewer, "compete")
    return viewer.name


def find_eval(session: Session, viewer: Viewer, eval_id: str) -> tuple[ScheduleRow, EvalRow]:
    row = session.get(EvalRow, eval_id)
    if row is None or not (row.entrant == viewer.name or has_power(viewer, "oversee")):
        raise NotFoundError(f"you have no eval {eval_id[:60]!r}; `bashpar eval --list` lists yours")
    return session.get_one(ScheduleRow, eval_id), row


def book(
    database: Database, home: Path, season: Season, viewer: Viewer, request: EvalRequest
) -> str:
    """Return the eval's id. If one that plays the same is unfinished, that one is resumed."""
    entrant, pace = entrant_for(viewer), Resumption(request.concurrency, request.budget_usd)
    _check_pace(pace)
    rooms = pick_rooms(season, request)
    agents = pick_agents(database, home, entrant, request)
    usual = DEFAULT_SEEDS if any(room["seeded"] for room in rooms) else "1"
    seeds = usual if request.seeds is None else request.seeds
    size = Grid(len(agents), len(rooms), len(Seeds(seeds)), request.repeats).size
    if not 1 <= size <= MAX_CELLS:
        raise InvalidError(f"an eval has 1 to {MAX_CELLS:,} runs, and this would have {size:,}")
    # An agent counts by its content, since the same may have been submitted again.
    contents = [(each["agent"]["name"], each["agent"]["sha256"]) for each in agents]
    played = season.manifest.name, contents, rooms, seeds, request.repeats
    fingerprint = sha256(json.dumps(played, sort_keys=True).encode()).hexdigest()
    with database.write() as session:
        same = select(ScheduleRow, EvalRow).join(EvalRow).where(ScheduleRow.state != "done")
        same = same.where(EvalRow.entrant == entrant, EvalRow.fingerprint == fingerprint)
        if found := session.exec(same).first():
            # The same agent may have been built again, in place of a version that is gone.
            pairs = zip(agents, found[0].entries, strict=True)
            found[0].entries = [new | {"label": old["label"]} for new, old in pairs]
            found[1].budget_usd = None
            _resume(session, home, *found, pace)
            return found[0].id
        _require_fewer(session, entrant, MAX_KEPT, "evals; `bashpar eval --delete ID` deletes one")
        schedule = ScheduleRow(
            id=secrets.token_hex(4),
            kind=KIND,
            season=season.manifest.name,
            course=rooms[0]["course"],
            starts_at=time.time(),
            zone="UTC",
            concurrency=request.concurrency,
            repeats=False,
            entries=agents,
            state="stopped",
        )
        session.add(schedule)
        session.flush()
        row = EvalRow(
            id=schedule.id,
            entrant=entrant,
            fingerprint=fingerprint,
            rooms=rooms,
            seeds=seeds,
            repeats=request.repeats,
            budget_usd=None,
            resumed_at=0,
        )
        session.add(row)
        _resume(session, home, schedule, row, pace)
    return schedule.id


def resume(database: Database, home: Path, viewer: Viewer, eval_id: str, pace: Resumption) -> None:
    _check_pace(pace)
    entrant_for(viewer)
    with database.write() as session:
        _resume(session, home, *find_eval(session, viewer, eval_id), pace)


def _resume(
    session: Session, home: Path, schedule: ScheduleRow, row: EvalRow, pace: Resumption
) -> None:
    schedule.concurrency = pace.concurrency or schedule.concurrency
    row.budget_usd = row.budget_usd if pace.budget_usd is None else pace.budget_usd
    for pin in (each["agent"] for each in schedule.entries if each["agent"] != SOLVER_PIN):
        versions.require_pinned(session, row.entrant, pin)
        for model in versions.models_of(pin) if row.budget_usd is not None else ():
            allowance.require_price(home, model)
    if schedule.state != "open":
        refusal = "running evals; wait for one, or `bashpar eval --stop ID`"
        _require_fewer(session, row.entrant, MAX_RUNNING, refusal, state="open")
        _reopen_unscored(session, row)
        schedule.state, row.reason = "open", None
        row.resumed_at, row.played_before = time.time(), row.played


def _reopen_unscored(session: Session, row: EvalRow) -> None:
    """Give the queue back each cell that stayed void, or whose run has been deleted."""
    scored, others = set(), []
    for claim, run in scheduled_runs(session, row.id, closed=True):
        if run and run.status != "void" and not was_cut_short(run.status, run.reason):
            scored.add(claim.entry)
        else:
            others.append((claim, run))
    unscored = [(claim, run) for claim, run in others if claim.entry not in scored]
    for claim, _ in unscored:
        claim.closed = False
    row.played = len(scored)
    row.spent_usd -= cost_of(run for _, run in unscored)


def _require_fewer(session: Session, entrant: str, limit: int, what: str, **equal: str) -> None:
    query = select(func.count()).select_from(ScheduleRow).filter_by(**equal).join(EvalRow)
    if session.exec(query.where(EvalRow.entrant == entrant)).one() >= limit:
        raise ConflictError(f"you have reached the limit of {limit:,} {what}")


def _check_pace(pace: Resumption) -> None:
    if pace.concurrency is not None and not 1 <= pace.concurrency <= MAX_CONCURRENCY:
        raise InvalidError(f"an eval plays 1 to {MAX_CONCURRENCY} runs at once")
    if pace.budget_usd is not None and not 0 < pace.budget_usd < math.inf:
        raise InvalidError("a budget is a number of dollars above 0")
