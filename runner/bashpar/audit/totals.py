"""Recomputes what a record claims from its ledger, and follows the rulings in it."""

from collections.abc import Iterator
from dataclasses import asdict, replace

from bashpar.audit.documents import Documents
from bashpar.audit.record import Record, capped_rooms, in_force
from bashpar.audit.report import Check, DiffersError, expect, make
from bashpar.rules.entries import IDLE_REASON
from bashpar.wire import Scorecard
from bashpar.wording import counted


def voided_card(card: Scorecard) -> Scorecard:
    rooms = [replace(room, to_par=None, label="") for room in card.rooms]
    return replace(card, status="void", to_par=None, rooms=rooms)


def check_totals(documents: Documents) -> Iterator[Check]:
    totals = _Totals(documents)
    yield make("splits", totals.splits)
    yield from documents.examiner.check_result(documents)
    yield make("score", totals.score)
    yield make("usage", totals.usage)
    yield make("publication", totals.publication)


def follow_rulings(record: Record, check: Check) -> Check:
    """A failed check stands ruled if a ruling took the consequence of it."""
    # Who signed, and what the entrant was told, are not for the signer to rule on.
    if check.status != "failed" or check.name in ("signer", "receipts"):
        return check
    scoreless = record.facts.void and record.facts.to_par is None and record.card.to_par is None
    for ruling in in_force(record.rulings):
        if ruling.decision == "void" and scoreless and check.name in ruling.disputed:
            return replace(check, status="ruled", detail="it fails, and the run is void by ruling")
        if check.recorded and check.room in ruling.capped:
            return replace(check, status="ruled", detail=f"{check.detail}; the room scores the cap")
        if check.recorded == "failed" and check.room in ruling.upheld:
            return replace(check, status="ruled", detail=f"{check.detail}; the failure is upheld")
    return check


class _Totals:
    def __init__(self, documents: Documents) -> None:
        self._record, self._facts = documents.record, documents.record.facts
        self._play, self._reason = documents.transcript.play, documents.transcript.reason
        self._effects = documents.effects

    def splits(self) -> str:
        card, claimed = self._card(), self._record.card
        expect("the splits", expected=_splits(card), found=_splits(claimed))
        for seconds in claimed.seconds, self._facts.seconds:
            expect("the run's seconds", expected=card.seconds, found=seconds)
        return f"the times are those of the ledger's play clock, {card.seconds:.1f} s in all"

    def score(self) -> str:
        card, facts, status = self._card(), self._facts, self._play.status
        expect("card", expected=asdict(card), found=asdict(self._record.card))
        expected = {
            "status": card.status,
            "to_par": card.to_par,
            "cleared": tuple(room.cleared for room in card.rooms),
            "abandoned": status == "gave_up" or self._reason == IDLE_REASON,
        }
        expect("facts", expected=expected, found={name: getattr(facts, name) for name in expected})
        total = card.status if card.to_par is None else f"{card.to_par:+d} to par, {card.status}"
        return "; ".join([f"{total}, as recorded", *self._effects]) if self._effects else total

    def usage(self) -> str:
        usage, facts = self._play.usage, self._facts
        used = usage.to_meta() if usage.tokens else None
        expect("usage", expected=used, found=self._record.usage)
        expect("facts.tokens", expected=usage.tokens or None, found=facts.tokens)
        expect("facts.cost_usd", expected=used and usage.cost_usd, found=facts.cost_usd)
        expect("facts.outage", expected=self._play.outage, found=facts.outage)
        return f"the gateway measured {counted(usage.tokens, 'token')}"

    def publication(self) -> str:
        if self._facts.publication != "published":
            raise DiffersError("the run failed the server's own audit, and waits for a ruling")
        said = (f"{it.admin} ruled {it.decision}: {it.reason}" for it in self._record.rulings)
        return "; ".join(said) or ("published" if self._effects else "published without a ruling")

    def _card(self) -> Scorecard:
        capped = capped_rooms(self._record.rulings)
        if not capped <= set(range(len(self._play.rooms))):
            raise DiffersError("a ruling caps a room that wasn't played")
        card = self._play.card(sorted(capped))
        return card if self._record.voiding is None else voided_card(card)


def _splits(card: Scorecard) -> list[float | None]:
    return [room.seconds for room in card.rooms]
