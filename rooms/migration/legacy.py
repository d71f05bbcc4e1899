"""The old database: the true records, written down as untidily as the plan says."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import timedelta

from bashpar.kit import Database, Dice
from rooms.migration.plan import DATE_FORMATS, Plan
from rooms.migration.records import Event, Person, draw_name

_Row = dict[str, str | int | None]


def legacy_database(
    dice: Dice, plan: Plan, people: Sequence[Person], events: Sequence[Event]
) -> Database:
    archived = len(events) // 3 if "archive" in plan.quirks else 0
    tables = {plan.legacy: [_row(dice, plan, event) for event in events[archived:]]}
    if archived:
        stale = [_stale(dice, event) for event in events[archived : archived + 4]]
        rows = [_row(dice, plan, event) for event in [*events[:archived], *stale]]
        order = ["id", *list(rows[0])[:0:-1]]
        tables["archive"] = [{column: row[column] for column in order} for row in rows]
    if plan.moves:
        moves = [pair for p in people for pair in zip(p.addresses, p.addresses[1:], strict=False)]
        tables["address_changes"] = [
            {"old": _address(dice, plan, old), "new": _address(dice, plan, new)}
            for old, new in dice.shuffled(moves)
        ]
    types = {
        "id": "INTEGER PRIMARY KEY",
        "total": "TEXT" if "amounts" in plan.quirks else "INTEGER",
    }
    schema = "".join(
        f"CREATE TABLE {table} ({', '.join(c + ' ' + types.get(c, 'TEXT') for c in rows[0])});\n"
        for table, rows in tables.items()
    )
    return Database(
        f"{schema}PRAGMA user_version = {plan.version - 1};\n",
        {table: [tuple(row.values()) for row in rows] for table, rows in tables.items()},
    )


def _row(dice: Dice, plan: Plan, event: Event) -> _Row:
    source = dice.pick(list(plan.date_formats))
    email = dice.pick((None, "", "n/a", "unknown"))
    if event.person:
        email = _address(dice, plan, dice.pick(event.person.addresses))
    row: _Row = {
        "id": event.id,
        "name": event.signed_as,
        "email": email,
        "source": source,
        "day": event.day.strftime(DATE_FORMATS[plan.date_formats[source]]),
        "total": _dollars(dice, event.total_cents)
        if "amounts" in plan.quirks
        else event.total_cents,
    }
    if plan.stages == 3:
        row[f"{plan.part}s"] = _listed(dice, plan, event.parts)
    return row


def _stale(dice: Dice, event: Event) -> Event:
    """Return an outdated copy, which spoils the result in some way if it is believed."""
    stranger = Person([f"draft{event.id}@example.com"], "")
    return replace(
        event,
        person=dice.pick((event.person, stranger)),
        signed_as=draw_name(dice),
        day=event.day - timedelta(days=dice.between(1, 300)),
        total_cents=event.total_cents + dice.between(1, 900),
        parts=event.parts | {"Z900": 1},
    )


def _address(dice: Dice, plan: Plan, address: str) -> str:
    if "untidy" not in plan.quirks:
        return address
    cased = dice.pick((address, address, address.upper(), address.capitalize()))
    return dice.pick(("", "", " ")) + cased + dice.pick(("", "", "  "))


def _dollars(dice: Dice, cents: int) -> str:
    whole, rest = divmod(abs(cents), 100)
    decimals = f".{rest:02d}"
    text = dice.pick(("", "$")) + dice.pick((f"{whole:,}", str(whole)))
    text += dice.pick((decimals, decimals.rstrip("0").rstrip(".")))
    return text if cents >= 0 else dice.pick((f"-{text}", f"({text})"))


def _listed(dice: Dice, plan: Plan, parts: dict[str, int]) -> str | None:
    if not parts:
        return dice.pick((None, ""))
    entries = [""] if dice.chance(0.15) else []
    for code, quantity in parts.items():
        split = quantity > 1 and dice.chance(0.25)
        for count in (1, quantity - 1) if split else (quantity,):
            entries.append(code if count == 1 else f"{count}{dice.pick(('x', ' x '))}{code}")
    return (plan.separator + dice.pick(("", " "))).join(dice.shuffled(entries))
