"""Reads a season's rulings, and what they have made of its runs. Everything here blocks."""

import math
from collections.abc import Iterable, Mapping, Sequence

import msgspec
from sqlmodel import Session, col, func, select

from bashpar.audit.season_rulings import SignedRuling
from bashpar.errors import UnavailableError
from bashpar.rules.facts import RunFacts
from bashpar.rules.rulings import (
    Correction,
    Rejudged,
    Rulings,
    SeasonRuling,
    correct,
    corrected,
    room_rulings,
)
from bashpar.store.tables.core import RunRow
from bashpar.store.tables.rulings import AmendmentRow, RejudgmentRow, SeasonRulingRow
from bashpar.wire import Scorecard


def signed_chain(session: Session, season: str) -> list[SignedRuling]:
    query = select(SeasonRulingRow).filter_by(season=season).order_by(col(SeasonRulingRow.number))
    return [SignedRuling(row.body.decode(), row.signature) for row in session.exec(query)]


def chain_of(session: Session, season: str) -> list[SeasonRuling]:
    return [each.ruling for each in signed_chain(session, season)]


def count_rulings(session: Session, season: str) -> int:
    return session.exec(select(func.count()).where(SeasonRulingRow.season == season)).one()


def corrections_of(row: RunRow, made: float = math.inf) -> list[Correction]:
    """`made` leaves out the rulings after that many."""
    stored = msgspec.convert(row.corrections, list[Correction]) if row.corrections else []
    return [each for each in stored if each.ruling <= made]


def card_of(row: RunRow) -> Scorecard | None:
    """Return the scorecard that counts."""
    corrections = corrections_of(row)
    return corrections[-1].card if corrections else msgspec.convert(row.card, Scorecard | None)


def current_facts(row: RunRow) -> RunFacts:
    return corrected(row.facts, corrections_of(row))


def rulings_on(session: Session, season: str, rows: Iterable[RunRow]) -> Rulings:
    return bearing_on(chain_of(session, season), rows)


def bearing_on(chain: Sequence[SeasonRuling], rows: Iterable[RunRow]) -> Rulings:
    rows = list(rows) if chain else []
    return Rulings(
        chain,
        {row.id: row.opened_under for row in rows},
        {row.id: corrections_of(row, len(chain)) for row in rows},
    )


def amendments_in_force(session: Session, season: str) -> dict[int, str]:
    """Return their ids, by the number of the ruling."""
    query = select(AmendmentRow.ruling, AmendmentRow.id).filter_by(season=season, state="in force")
    return {number or 0: amendment for number, amendment in session.exec(query)}


def due_corrections(
    session: Session, row: RunRow, chain: Sequence[SeasonRuling], amendments: Mapping[int, str]
) -> list[Correction]:
    """Raise UnavailableError if an amendment has yet to judge the run again."""

    def rejudged(ruling: SeasonRuling) -> list[Rejudged]:
        found = session.get(RejudgmentRow, (amendments[ruling.number], row.id))
        if found is None:
            raise UnavailableError(
                f"run {row.id} has yet to be judged under ruling {ruling.number}; "
                "if it is held, rule `recheck`"
            )
        return msgspec.convert(found.rooms, list[Rejudged])

    rulings = room_rulings(chain, row.course)
    if not rulings or not row.facts.correctable:
        return []
    return correct(row.scorecard, row.opened_under, rulings, rejudged)
