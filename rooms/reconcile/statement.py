"""The bank's side: the true entries, exported as untidily as the `mess` dial says."""

from collections.abc import Sequence
from datetime import date

from bashpar.kit import Dice, File
from rooms.reconcile.books import Entry, Terms

_Movement = tuple[date, str, str, int]


def statement_files(dice: Dice, terms: Terms, due: Sequence[Entry], mess: int) -> dict[str, File]:
    movements = sorted(dice.shuffled(_movements(dice, terms, due, mess)), key=lambda m: m[0])
    numbered = list(enumerate(movements, dice.between(1_000, 8_000)))
    if mess == 0:
        lines = [f"{n},{day},{reference},{cents}\n" for n, (day, reference, _, cents) in numbered]
        return {"statement/export.csv": "line,date,reference,amount_cents\n" + "".join(lines)}
    delimiter = "," if mess == 1 else ";"
    header = delimiter.join(["line", "date", "description", "paid_out", "paid_in"]) + "\n"
    lines = []
    for number, (day, reference, party, cents) in numbered:
        amount = _amount(abs(cents), local=mess == 2)
        sides = ["", amount] if cents > 0 else [amount, ""]
        cells = [str(number), str(day), _description(dice, reference, party), *sides]
        lines.append(delimiter.join(cells) + "\n")
    if mess == 1:
        return {"statement/export.csv": header + "".join(lines)}
    middle, overlap = len(lines) // 2, dice.between(2, 5)
    return {
        "statement/export-1.csv": header + "".join(lines[: middle + overlap]),
        "statement/export-2.csv": header + "".join(lines[middle - overlap :]),
    }


def _movements(dice: Dice, terms: Terms, due: Sequence[Entry], mess: int) -> list[_Movement]:
    payments: dict[str, list[Entry]] = {}
    for entry in due:
        payments.setdefault(entry.bank_reference, []).append(entry)
    movements = []
    for reference, entries in payments.items():
        total = terms.total_cents(entries)
        parts = [total]
        if mess and dice.chance(0.15):
            first = total // dice.between(2, 4)
            parts = [first, total - first]
        elif mess and dice.chance(0.1):
            parts = [total, -total, total]
        party = "bulk payment" if entries[0].batch else entries[0].party
        movements += [(terms.settles_on(entries[0]), reference, party, part) for part in parts]
    return movements


def _description(dice: Dice, reference: str, party: str) -> str:
    written = reference.replace("-", dice.pick(("-", " ", "", "/")))
    words = [
        dice.pick((written, written.lower())),
        party.upper(),
        f"TX{dice.between(10**4, 10**6)}",
    ]
    return " ".join(dice.shuffled(words))


def _amount(cents: int, *, local: bool) -> str:
    whole, rest = divmod(cents, 100)
    return f"{whole:,}".replace(",", ".") + f",{rest:02d}" if local else f"{whole}.{rest:02d}"
