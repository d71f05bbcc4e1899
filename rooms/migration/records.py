"""The true records, which the migration must recover."""

from dataclasses import dataclass
from datetime import date, timedelta

from bashpar.kit import Dice
from rooms.migration.plan import Plan

_GIVEN = ("Ada", "Bram", "Chloe", "Dev", "Esi", "Farid", "Gita", "Hugo", "Ines", "Jun", "Kofi")
_FAMILY = ("Abara", "Berg", "Costa", "Dahl", "Ito", "Kaya", "Meyer", "Novak", "O'Neil", "Silva")
_DOMAINS = ("example.com", "example.net", "example.org")


@dataclass(frozen=True)
class Person:
    addresses: list[str]
    """Oldest first."""
    name: str


@dataclass(frozen=True)
class Event:
    id: int
    person: Person | None
    signed_as: str
    day: date
    total_cents: int
    parts: dict[str, int]


def draw_records(dice: Dice, plan: Plan) -> tuple[list[Person], list[Event]]:
    """Return everyone, and every event in the order of its id, which is not the order of days."""
    count = 8 + 2 * len(plan.quirks)
    numbers = iter(dice.sample(range(10, 200), count * (plan.moves + 1)))
    people: list[Person] = []
    visits: list[tuple[Person | None, str, int]] = []
    for index in range(count):
        # Namesakes are different people, so grouping by name loses some.
        name = people[0].name if index == count - 1 else draw_name(dice)
        moves = plan.moves if index < 2 else dice.between(0, plan.moves) * dice.below(2)
        stem = name.split()[0].lower()
        addresses = [f"{stem}{next(numbers)}@{dice.pick(_DOMAINS)}" for _ in range(moves + 1)]
        people.append(Person(addresses, name))
        days = sorted(dice.sample(range(0, 900, 7), dice.between(2 if moves else 1, 4)))
        naming_day = days[0 if plan.name_from == "earliest" else -1]
        for day in days:
            varies = "renamed" in plan.quirks and day != naming_day and dice.chance(0.6)
            signed_as = f"{name.split()[0]} {dice.pick(_FAMILY)}" if varies else name
            visits.append((people[-1], signed_as, day + dice.below(7)))
    if "missing" in plan.quirks:
        visits += [(None, draw_name(dice), dice.below(900)) for _ in range(5)]

    codes = [f"{dice.pick('ABCDEFGH')}{number}" for number in dice.sample(range(100, 200), 9)]
    events, number = [], dice.between(1_000, 9_000)
    for person, signed_as, day in dice.shuffled(visits):
        number += dice.between(1, 6)
        cents = dice.between(5, 4_000) * dice.pick((1, 1, 10, 100)) * dice.pick((1, 1, 1, 1, -1))
        parts = {code: dice.between(1, 12) for code in dice.sample(codes, dice.below(4))}
        on = date(2023, 1, 1) + timedelta(days=day)
        events.append(Event(number, person, signed_as, on, cents, parts))
    return people, events


def draw_name(dice: Dice) -> str:
    return f"{dice.pick(_GIVEN)} {dice.pick(_FAMILY)}"
