"""The books, and the rules by which their entries reach the bank."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import date, timedelta

RULES = ("void", "currency", "fees", "delay", "batches")
MILLION = 1_000_000


@dataclass(frozen=True)
class Entry:
    booked_on: date
    reference: str
    party: str
    amount_cents: int
    channel: str
    currency: str = "EUR"
    status: str = "posted"
    batch: str | None = None

    @property
    def bank_reference(self) -> str:
        return self.batch or self.reference


@dataclass(frozen=True)
class Channel:
    fee_basis_points: int
    fee_fixed_cents: int
    delay_days: int


@dataclass(frozen=True)
class Terms:
    """A rule that is not in play has neutral terms: no fee, no delay, no foreign entries."""

    month: date
    channels: Mapping[str, Channel]
    rates: Sequence[tuple[str, date, int]]
    """(currency, valid from, euros per million), oldest first."""

    def settles_on(self, entry: Entry) -> date:
        day, waits = entry.booked_on, self.channels[entry.channel].delay_days
        while waits:
            day += timedelta(days=1)
            waits -= day.weekday() < 5
        return day

    def is_due(self, entry: Entry) -> bool:
        """Say whether the entry belongs on this month's statement."""
        return entry.status != "void" and self.settles_on(entry).replace(day=1) == self.month

    def bank_cents(self, entry: Entry) -> int:
        rates = [
            r for c, since, r in self.rates if c == entry.currency and since <= entry.booked_on
        ]
        cents = _share(entry.amount_cents, rates[-1], MILLION) if rates else entry.amount_cents
        if cents > 0:
            channel = self.channels[entry.channel]
            cents -= _share(cents, channel.fee_basis_points, 10_000) + channel.fee_fixed_cents
        return cents

    def total_cents(self, entries: Sequence[Entry]) -> int:
        return sum(self.bank_cents(entry) for entry in entries if self.is_due(entry))


def _share(cents: int, parts: int, whole: int) -> int:
    """Round to the nearest cent, halves away from zero."""
    size = (2 * abs(cents) * parts + whole) // (2 * whole)
    return size if cents > 0 else -size
