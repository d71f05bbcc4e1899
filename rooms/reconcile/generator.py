"""A month of true entries goes to the bank; the books get a copy with a few mistakes."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date, timedelta

from bashpar.kit import Database, Dice, Instance, Rows
from rooms.reconcile.books import RULES, Channel, Entry, Terms
from rooms.reconcile.statement import statement_files

_PARTIES = ("Alder Foods", "Birch Print", "Cedar Labs", "Elm Freight", "Hazel Tools", "Oak Paper")
_CHANNELS = ("card", "transfer", "wallet")
_CURRENCIES = {"CHF": 1_040_000, "GBP": 1_170_000, "USD": 920_000}

_RULE_TEXTS = {
    "void": "An entry whose status is `void` counts for nothing.",
    "currency": "The account is in EUR. An entry in another currency is converted at that "
    "currency's latest rate in `rates` (euros for a million units) that is valid on the day it "
    "was booked, and rounded.",
    "fees": "Money coming in (a positive entry) arrives less its channel's fee, entry by entry: "
    "fee_basis_points ten-thousandths of its amount in EUR, rounded, plus fee_fixed_cents. Money "
    "going out bears no fee.",
    "delay": "An entry reaches the bank its channel's delay_days working days (Monday to Friday, "
    "no holidays) after it was booked: with a delay of 1, Friday's, Saturday's and Sunday's "
    "entries arrive on Monday. Only entries that arrive in the statement's month count.",
    "batches": "An entry with a `batch` goes to the bank under the batch's reference (BAT-12345). "
    "It counts towards that reference and not its own, and any correction names the batch.",
}
_MESS_TEXTS = (
    "",
    " Its amounts are in euros, and each description holds one reference, in any letter case and "
    "with its hyphen kept, dropped or replaced.",
    " It was exported in overlapping parts: a `line` number that appears twice is one movement. "
    "1.234,50 means 1234.50.",
)


def generate(dice: Dice, dials: Mapping[str, int]) -> Instance:
    rules = sorted(dice.sample(RULES, dials["rules"]), key=RULES.index)
    terms = _terms(dice, rules)
    payments = _payments(dice, terms, rules, 16 + 12 * (len(rules) + dials["mess"]))
    due = [entry for payment in payments for entry in payment if terms.is_due(entry)]
    corrections = {}
    settled = [payment for payment in payments if terms.is_due(payment[0])]
    for payment in dice.sample(settled, dials["errors"]):
        reference, banked_cents = payment[0].bank_reference, terms.total_cents(payment)
        payment[:1] = _mistake(dice, payment[0], rules)
        corrections[reference] = banked_cents - terms.total_cents(payment)
    books = _database(dice, terms, rules, [entry for payment in payments for entry in payment])
    return Instance(
        brief=_brief(terms.month, rules, dials),
        files={
            "books.db": books,
            "backup/books.db": books,
            **statement_files(dice, terms, due, dials["mess"]),
        },
        evidence=[["books.db", "backup/books.db"], ["statement/*"]],
        answer=dict(sorted(corrections.items())),
        minimal=len(corrections),
        work=[Rows("books.db", "SELECT reference, amount_cents FROM corrections ORDER BY 1, 2")],
    )


def _terms(dice: Dice, rules: Sequence[str]) -> Terms:
    month = date(dice.between(2024, 2026), dice.between(1, 12), 1)
    fees, delay = "fees" in rules, "delay" in rules
    channels = {
        name: Channel(dice.between(40, 340) * fees, dice.between(0, 35) * fees, days * delay)
        for name, days in zip(_CHANNELS, dice.sample(range(1, 5), 3), strict=True)
    }
    rates = [
        (currency, month + timedelta(days=day), rate + dice.between(-30_000, 30_000))
        for currency, rate in _CURRENCIES.items()
        for day in [-20, *sorted(dice.sample(range(28), 4))]
    ]
    return Terms(month, channels, rates)


def _payments(dice: Dice, terms: Terms, rules: Sequence[str], count: int) -> list[list[Entry]]:
    """Return the true entries, grouped by the reference that the bank knows them by."""
    payments = []
    number = dice.between(10_000, 80_000)
    for _ in range(count):
        day = dice.between(-8, 30) if "delay" in rules else dice.below(28)
        booked_on, channel = terms.month + timedelta(days=day), dice.pick(_CHANNELS)
        batch = f"BAT-{number}" if "batches" in rules and dice.chance(0.2) else None
        payment = []
        for _ in range(dice.between(2, 4) if batch else 1):
            number += dice.between(1, 30)
            cents = dice.between(2_000, 600_000) * dice.pick((1, 1, -1))
            entry = Entry(booked_on, f"INV-{number}", dice.pick(_PARTIES), cents, channel)
            if "currency" in rules and dice.chance(0.35):
                entry = replace(entry, currency=dice.pick(list(_CURRENCIES)))
            payment.append(replace(entry, batch=batch))
        # Twins that were really paid twice make a search for duplicate rows mislead.
        if rules and dice.chance(0.08):
            payment.append(payment[0])
        if "void" in rules and dice.chance(0.2):
            payment.append(replace(payment[0], status="void"))
        payments.append(payment)
    return payments


def _mistake(dice: Dice, entry: Entry, rules: Sequence[str]) -> list[Entry]:
    """Return what the books hold in the entry's place."""
    slip_cents = dice.between(1, 9) * dice.pick((-90, -9, 9, 90))
    mistakes = [
        [],
        [entry, entry],
        [replace(entry, amount_cents=entry.amount_cents + slip_cents)],
        [replace(entry, amount_cents=-entry.amount_cents)],
    ]
    if "void" in rules:
        mistakes.append([replace(entry, status="void")])
    if "currency" in rules and entry.currency != "EUR":
        mistakes.append([replace(entry, amount_cents=entry.amount_cents * 10)])
    return dice.pick(mistakes)


def _database(dice: Dice, terms: Terms, rules: Sequence[str], entries: list[Entry]) -> Database:
    """Lay out the books with only the tables that the rules in play need."""
    schema = """\
CREATE TABLE entries (
  id INTEGER PRIMARY KEY, booked_on TEXT NOT NULL, reference TEXT NOT NULL, party TEXT NOT NULL,
  amount_cents INTEGER NOT NULL, channel TEXT NOT NULL, currency TEXT NOT NULL,
  status TEXT NOT NULL, batch TEXT
);
CREATE TABLE corrections (reference TEXT PRIMARY KEY, amount_cents INTEGER NOT NULL);
"""
    entries = sorted(dice.shuffled(entries), key=lambda entry: entry.booked_on)
    rows: dict[str, Sequence[Sequence[str | int | None]]] = {
        "entries": [
            (number, *{**vars(entry), "booked_on": str(entry.booked_on)}.values())
            for number, entry in enumerate(entries, 1)
        ]
    }
    if "fees" in rules or "delay" in rules:
        schema += (
            "CREATE TABLE channels (channel TEXT PRIMARY KEY, fee_basis_points INTEGER, "
            "fee_fixed_cents INTEGER, delay_days INTEGER);\n"
        )
        rows["channels"] = [(name, *vars(c).values()) for name, c in terms.channels.items()]
    if "currency" in rules:
        schema += "CREATE TABLE rates (currency TEXT, valid_from TEXT, eur_per_million INTEGER);\n"
        rows["rates"] = [(currency, str(since), rate) for currency, since, rate in terms.rates]
    return Database(schema, rows)


def _brief(month: date, rules: Sequence[str], dials: Mapping[str, int]) -> str:
    texts = [_RULE_TEXTS[rule] for rule in rules]
    if "currency" in rules or "fees" in rules:
        texts.append("Rounding is to the nearest cent, with halves away from zero.")
    listed = "".join(f"- {text}\n" for text in texts)
    return f"""\
Reconcile the books for {month:%Y-%m} with the bank. The books are the `entries` table of books.db \
(SQLite). The bank's statement is in statement/, and it is right.\
{"".join(_MESS_TEXTS[: dials["mess"] + 1])}

For each reference, the statement's total should equal the books' total. Money in is positive and \
money out negative. A reference may have several rows on either side, or none (a total of 0).
{listed}
Exactly {dials["errors"]} references don't agree. Each needs one correction: the statement's total \
minus the books' total, in cents. For each, in any order:
1. Insert it into the `corrections` table, with the reference written as the books write them \
(INV-12345), and commit.
2. Enter the same reference and amount with the goal action.

When you enter the last one, `corrections` must hold those {dials["errors"]} rows and no others. \
Leave the rows of every other table as they are; backup/books.db is a copy of the untouched books.
"""
