"""One seed's migration: its names and rules, the target schema, and the plan that states them."""

from collections.abc import Sequence
from dataclasses import dataclass

from bashpar.kit import Dice

QUIRKS = ("untidy", "missing", "renamed", "dates", "amounts", "archive")
DATE_FORMATS = {
    "YYYY-MM-DD": "%Y-%m-%d",
    "DD/MM/YYYY": "%d/%m/%Y",
    "MM/DD/YYYY": "%m/%d/%Y",
    "DD.MM.YY": "%d.%m.%y",
}
_THEMES = (
    ("customer", "order", "item"),
    ("patient", "visit", "treatment"),
    ("guest", "booking", "extra"),
    ("shipper", "shipment", "parcel"),
    ("member", "rental", "tool"),
)
_SOURCES = ("web", "phone", "kiosk", "partner")


@dataclass(frozen=True)
class Plan:
    person: str
    event: str
    part: str
    stages: int
    quirks: Sequence[str]
    moves: int
    name_from: str
    """Which of a person's rows gives their name: the earliest or the latest."""
    date_formats: dict[str, str]
    """For each source."""
    separator: str
    version: int

    @property
    def legacy(self) -> str:
        return f"legacy_{self.event}s"

    @property
    def tables(self) -> list[str]:
        """The table that each stage fills."""
        return [f"{self.person}s", f"{self.event}s", f"{self.event}_{self.part}s"][: self.stages]

    def target_schema(self) -> str:
        person, event, part = self.person, self.event, self.part
        tables = (
            f"CREATE TABLE {person}s (\n"
            "  id INTEGER PRIMARY KEY,\n"
            "  email TEXT NOT NULL UNIQUE,\n"
            "  name TEXT NOT NULL\n"
            ");\n",
            f"CREATE TABLE {event}s (\n"
            "  id INTEGER PRIMARY KEY,\n"
            f"  {person}_id INTEGER REFERENCES {person}s (id),\n"
            "  day TEXT NOT NULL,\n"
            "  total_cents INTEGER NOT NULL\n"
            ");\n",
            f"CREATE TABLE {event}_{part}s (\n"
            f"  {event}_id INTEGER NOT NULL REFERENCES {event}s (id),\n"
            "  code TEXT NOT NULL,\n"
            "  quantity INTEGER NOT NULL,\n"
            f"  PRIMARY KEY ({event}_id, code)\n"
            ");\n",
        )
        return "\n".join(tables[: self.stages])

    def markdown(self) -> str:
        needs = {"", *self.quirks, *(["moves"] if self.moves else [])}
        needs |= {"parts"} if self.stages == 3 else set()
        needs |= {f"no {quirk}" for quirk in QUIRKS if quirk not in self.quirks}
        formats = ", ".join(f"`{source}` {form}" for source, form in self.date_formats.items())
        words = vars(self) | {"legacy": self.legacy, "formats": formats}
        return "".join(f"{text.format(**words)}\n" for need, text in _LINES if need in needs)


def draw_plan(dice: Dice, stages: int, quirk_count: int, moves: int) -> Plan:
    quirks = sorted(dice.sample(QUIRKS, quirk_count), key=QUIRKS.index)
    formats = dice.shuffled(list(DATE_FORMATS)) if "dates" in quirks else ["YYYY-MM-DD"] * 4
    return Plan(
        *dice.pick(_THEMES),
        stages=stages,
        quirks=quirks,
        moves=moves,
        name_from=dice.pick(("earliest", "latest")),
        date_formats=dict(zip(_SOURCES, formats, strict=True)),
        separator=dice.pick((";", "|", ",")),
        version=dice.between(7, 99),
    )


# Each line is (what it needs, its text).
_LINES = (
    ("", "# Migration to version {version}\n"),
    ("", "Create the new tables in app.db as schema.sql defines them.\n"),
    ("", "## The old data\n"),
    ("", "- Each row of `{legacy}` is one {event}."),
    (
        "archive",
        "- So is each row of `archive`, whose columns are in another order. If an id is in both "
        "tables, the archived row is stale: ignore it altogether.",
    ),
    ("", "- A {person} is known by their email address."),
    (
        "untidy",
        "- Wherever an address appears, the spaces around it and its letter case mean nothing. "
        "Store addresses trimmed, in lower case.",
    ),
    (
        "missing",
        "- An address that is NULL or has no `@` belongs to no {person}. Its {event} is kept, with "
        "a NULL `{person}_id`.",
    ),
    (
        "moves",
        "- `address_changes` maps old addresses to newer ones, which may have been changed in "
        "their turn. Such a chain is one {person}, whose address is the last in the chain.",
    ),
    ("dates", "- The form of `day` depends on `source`: {formats}. All years are from 2000 on."),
    ("no amounts", "- `total` is a whole number of cents."),
    (
        "amounts",
        "- `total` is text, in dollars, perhaps with a `$`, commas or fewer than two decimals. A "
        "minus sign or parentheses make it negative.",
    ),
    ("", "\n## Stage 1: `{person}s`\n"),
    ("", "One row for each {person} who has any {event}s. Choose any ids."),
    (
        "renamed",
        "The name is the one on their {name_from} {event} by day (no {person} has two on one day).",
    ),
    ("", "\n## Stage 2: `{event}s`\n"),
    ("", "One row for each {event}, with its old id, its {person}'s new id, its day as YYYY-MM-DD"),
    ("", "and its total in cents."),
    ("parts", "\n## Stage 3: `{event}_{part}s`\n"),
    (
        "parts",
        "`{part}s` is a list divided by `{separator}`. An entry is `CODE` (a quantity of 1) or "
        "`QUANTITY x CODE`. Ignore spaces and empty entries; NULL is an empty list. Make one row "
        "for each {event} and code, adding up the quantities of a code that is listed again.",
    ),
    ("", "\n## To finish stage {stages}\n"),
    ("", "Once the earlier stages have been accepted, and not before, drop every table that"),
    ("", "app.db began with, and set `PRAGMA user_version = {version}`."),
)
