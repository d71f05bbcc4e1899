"""Books a holdout's rounds, and starts them: pins agents, draws seeds, books the next. It blocks.

Once it has started, a round is a schedule like any other, with an entry for each entrant and seed.
"""

import logging
import secrets
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from sqlmodel import Session, col, select

from bashpar.agents.hosted import versions
from bashpar.errors import BashparError, ConflictError
from bashpar.league.rounds import last_round, stored_rounds
from bashpar.league.seasons import Seasons
from bashpar.rules.rounds import latest_round
from bashpar.rules.seeds import round_nonce
from bashpar.rules.settings import Rules
from bashpar.scheduling.entries import Lineup, eligible_entrants, entrant_of, line_up, refuse_double
from bashpar.scheduling.times import next_occurrence
from bashpar.store.database import Database
from bashpar.store.tables.agents import ScheduleRow
from bashpar.store.tables.core import SeasonRow
from bashpar.store.tables.rounds import RoundRow

logger = logging.getLogger(__name__)


def add(session: Session, rules: Rules, schedule: ScheduleRow, request: RoundRow) -> None:
    """Store a round that waits for its time."""
    refuse_double(session, schedule, request.named)
    if joined := _round_to_join(session, rules, schedule, request):
        number, players = joined
        if again := sorted(players.intersection(map(entrant_of, request.named))):
            raise ConflictError(
                f"{', '.join(again[:20])} can't play round {number} again, and a new round "
                "would take its other entrants off the board; name only latecomers, or no one "
                "to enter everyone, or ask for that with --new-round"
            )
    _store(session, schedule, request)


def start_due(database: Database, seasons: Seasons, home: Path) -> None:
    """Start each round whose time has come. Any number of managers may."""
    due = select(ScheduleRow.season, RoundRow).join(RoundRow)
    due = due.where(ScheduleRow.state == "waiting", ScheduleRow.starts_at <= time.time())
    with database.read() as session:
        waiting = session.exec(due.order_by(col(ScheduleRow.starts_at))).all()
    for season, request in waiting:
        try:
            rules = seasons.get(season).manifest.rules
            lineup = line_up(database, home, request.named, holdout=True)
            with database.write() as session:
                _start(session, rules, request.id, lineup)
        except BashparError as error:
            logger.warning("the round %s is put off: %s", request.id, error)


def _start(session: Session, rules: Rules, schedule_id: str, lineup: Lineup) -> None:
    schedule = session.get_one(ScheduleRow, schedule_id)
    request = session.get_one(RoundRow, schedule_id)
    if schedule.state != "waiting":
        return
    if session.get_one(SeasonRow, schedule.season).closing_at:
        schedule.state = "cancelled"
        return
    if request.recurs:
        _book_next(session, schedule, request, request.recurs)
    joined = _round_to_join(session, rules, schedule, request)
    # A cancelled round keeps its number, since agents may have met its seeds.
    number, players = joined or (last_round(session, schedule.season, schedule.course) + 1, set())
    again = {each.entrant for each in lineup.agents} & players
    request.left_out = dict(lineup.mistakes) | dict.fromkeys(again, f"has played round {number}")
    pins = {
        each.entrant: versions.pin_of(each) for each in lineup.agents if each.entrant not in again
    }
    if not pins:
        schedule.state = "cancelled"
        return
    for entrant, pin in pins.items():
        versions.require_pinned(session, entrant, pin)
    request.number, request.joins, request.started_at = number, joined is not None, time.time()
    schedule.state = "open"
    # Entries go seed by seed, so that a provider's bad hour falls on everyone alike.
    schedule.entries = [
        {"entrant": entrant, "agent": pin, "seed": seed, "nonce": round_nonce(number, seed)}
        for seed in range(1, rules.round_seeds + 1)
        for entrant, pin in pins.items()
    ]


def _book_next(session: Session, schedule: ScheduleRow, request: RoundRow, recurs: str) -> None:
    """The times that passed while no server ran are played once, by the round that starts now."""
    following: dict[str, Any] = schedule.model_dump() | {
        "id": secrets.token_hex(4),
        "starts_at": next_occurrence(recurs, datetime.now(UTC)).timestamp(),
    }
    again = RoundRow(id=following["id"], named=request.named, recurs=recurs, is_new=True)
    _store(session, ScheduleRow(**following), again)


def _store(session: Session, schedule: ScheduleRow, request: RoundRow) -> None:
    session.add(schedule)
    session.flush()
    session.add(request)


def _round_to_join(
    session: Session, rules: Rules, schedule: ScheduleRow, request: RoundRow
) -> tuple[int, set[str]] | None:
    """Return the latest round and who has played it, unless this schedule opens a new one.

    The board shows one round, so only a schedule that leaves none of its entrants out replaces it.
    """
    named = set(map(entrant_of, request.named))
    if request.is_new or not named:
        return None
    for stored in stored_rounds(session, schedule.season, schedule.course):
        facts = [row.facts for row in stored.runs]
        if stored.schedules[0].state == "open" or latest_round(stored.schedules, facts, rules)[0]:
            playing = [each.entrants for each in stored.schedules if each.state == "open"]
            players = {run.entrant for run in facts if not run.void}.union(*playing)
            eligible = eligible_entrants(session)
            replaces = players & named and not any(eligible.get(name) for name in players - named)
            return None if replaces else (stored.number, players)
    return None
