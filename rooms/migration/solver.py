"""Cleans the old rows as the plan says, and fills one table at each stage."""

import re
import sqlite3
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path
from typing import Any

_OLD_TABLES = """
SELECT name FROM sqlite_master
WHERE name IN ('archive', 'address_changes') OR name LIKE 'legacy%' ORDER BY name
"""


def solve(brief: str, step: int) -> dict[str, Any]:
    plan, tables = Path("MIGRATION.md").read_text(), new_tables()
    table = list(tables)[step]
    with database() as app:
        events = _events(app, plan)
        if step == 0:
            by_day = sorted(events, key=lambda event: event["day"], reverse="earliest" in plan)
            names = {event["email"]: event["name"] for event in by_day if event["email"]}
            rows: list[tuple[Any, ...]] = [(None, *person) for person in sorted(names.items())]
        elif step == 1:
            ids = dict(app.execute(f"SELECT email, id FROM {next(iter(tables))}").fetchall())
            rows = [(e["id"], ids.get(e["email"]), e["day"], e["total"]) for e in events]
        else:
            column = table.partition("_")[2]
            rows = [(e["id"], *part) for e in events for part in _parts(e[column] or "").items()]
        app.execute(f"DROP TABLE IF EXISTS {table}")
        app.execute(tables[table])
        app.executemany(f"INSERT INTO {table} VALUES ({','.join('?' * len(rows[0]))})", rows)
        if step == len(tables) - 1:
            drop_old_tables(app)
            app.execute(re.findall(r"PRAGMA user_version = \d+", plan)[0])
    return {"stage": step + 1}


def new_tables() -> dict[str, str]:
    """Return the statement that creates each new table, in the order of the stages."""
    statements = Path("schema.sql").read_text().split(";")[:-1]
    return {statement.split()[2]: statement for statement in statements}


@contextmanager
def database() -> Iterator[sqlite3.Connection]:
    with closing(sqlite3.connect("app.db")) as app, app:
        app.row_factory = sqlite3.Row
        yield app


def drop_old_tables(app: sqlite3.Connection) -> None:
    for (table,) in app.execute(_OLD_TABLES).fetchall():
        app.execute(f"DROP TABLE {table}")


def _events(app: sqlite3.Connection, plan: str) -> list[dict[str, Any]]:
    tables = {
        table: app.execute(f"SELECT * FROM {table}").fetchall()
        for (table,) in app.execute(_OLD_TABLES).fetchall()
    }
    moves = {_address(old): _address(new) for old, new in tables.pop("address_changes", [])}
    # The archive sorts first, so a live row replaces its stale copy.
    events = {row["id"]: dict(row) for rows in tables.values() for row in rows}
    forms = dict(re.findall(r"`(\w+)` ([DMY]{2,}[-/.][DMY/.-]+[DY])", plan))
    for event in events.values():
        event["email"] = _address(event["email"] or "")
        while event["email"] in moves:
            event["email"] = moves[event["email"]]
        if forms:
            event["day"] = _day(event["day"], forms[event["source"]])
        if isinstance(total := event["total"], str):
            cents = int(Decimal(re.sub(r"[^\d.]", "", total)) * 100)
            event["total"] = -cents if total[0] in "-(" else cents
    return list(events.values())


def _address(written: str) -> str:
    return written.strip().lower() if "@" in written else ""


def _day(written: str, form: str) -> str:
    year, month, day = (
        "".join(digit for digit, letter in zip(written, form, strict=True) if letter == part)
        for part in "YMD"
    )
    return f"20{year[-2:]}-{month}-{day}"


def _parts(listed: str) -> Counter[str]:
    parts: Counter[str] = Counter()
    for quantity, code in re.findall(r"(?:(\d+)x)?([A-Z]\d+)", listed.replace(" ", "")):
        parts[code] += int(quantity or 1)
    return parts
