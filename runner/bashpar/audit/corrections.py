"""Checks that a run's corrections are all that its season's rulings call for, and no others."""

from collections.abc import Sequence
from dataclasses import asdict

from bashpar.audit.record import Record
from bashpar.audit.report import DiffersError, expect
from bashpar.audit.transcript import Transcript
from bashpar.rules.rulings import (
    Correction,
    Rejudged,
    SeasonRuling,
    correct,
    rescore,
    room_rulings,
    rooms_to_rejudge,
)


def check_corrections(
    record: Record,
    transcript: Transcript,
    chain: Sequence[SeasonRuling],
    claimed: Sequence[Correction],
) -> None:
    """It takes the new verdicts' word. The re-grade puts those to the corrected referee."""
    facts, opened_under = record.facts, transcript.opening.rulings
    if opened_under > len(chain):
        raise DiffersError(f"the run opened under ruling {opened_under}, which is left out")
    verdicts = {(it.ruling, each.room): each.verdicts for it in claimed for each in it.rejudged}

    def rejudged(ruling: SeasonRuling) -> list[Rejudged]:
        rooms = rooms_to_rejudge(record.card, ruling, opened_under)
        if any((ruling.number, index) not in verdicts for index in rooms):
            raise DiffersError(f"ruling {ruling.number} wasn't applied to this run")
        return [rescore(transcript.play, at, verdicts[ruling.number, at]) for at in rooms]

    rulings = room_rulings(chain, facts.course) if facts.correctable else []
    due = correct(record.card, opened_under, rulings, rejudged)
    if missed := {each.ruling for each in due} - {each.ruling for each in claimed}:
        raise DiffersError(f"ruling {min(missed)} wasn't applied to this run")
    expect("corrections", expected=[*map(asdict, due)], found=[*map(asdict, claimed)])
