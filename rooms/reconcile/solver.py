"""Totals both sides for each reference, and enters the differences in order."""

import csv
import re
import sqlite3
from collections import Counter
from contextlib import closing
from datetime import date, timedelta
from decimal import ROUND_HALF_UP, Decimal
from pathlib import Path
from typing import Any


def solve(brief: str, step: int) -> dict[str, Any]:
    return enter(*differences(brief)[step])


def differences(brief: str) -> list[tuple[str, int]]:
    totals = _statement_totals()
    totals.subtract(_book_totals(re.findall(r"\d{4}-\d\d", brief)[0]))
    return sorted((reference, cents) for reference, cents in totals.items() if cents)


def enter(reference: str, cents: int) -> dict[str, Any]:
    execute("INSERT OR REPLACE INTO corrections VALUES (?, ?)", reference, cents)
    return {"reference": reference, "amount_cents": cents}


def execute(query: str, *values: str | int) -> list[Any]:
    with closing(sqlite3.connect("books.db")) as books, books:
        books.row_factory = sqlite3.Row
        return books.execute(query, values).fetchall()


def _statement_totals() -> Counter[str]:
    lines = {}
    for path in Path("statement").iterdir():
        text = path.read_text().splitlines()
        for row in csv.DictReader(text, delimiter=";" if ";" in text[0] else ","):
            lines[row["line"]] = row
    totals: Counter[str] = Counter()
    for row in lines.values():
        if "reference" in row:
            totals[row["reference"]] += int(row["amount_cents"])
        else:
            kind, number = re.findall(r"(INV|BAT)\W?(\d+)", row["description"].upper())[0]
            cents = int(re.sub(r"\D", "", row["paid_in"] + row["paid_out"]))
            totals[f"{kind}-{number}"] += cents if row["paid_in"] else -cents
    return totals


def _book_totals(month: str) -> Counter[str]:
    tables = {row["name"] for row in execute("SELECT name FROM sqlite_master")}
    rates = execute("SELECT * FROM rates ORDER BY valid_from DESC") if "rates" in tables else []
    joined = "entries JOIN channels USING (channel)" if "channels" in tables else "entries"
    totals: Counter[str] = Counter()
    for entry in map(dict, execute(f"SELECT * FROM {joined} WHERE status != 'void'")):
        cents = entry["amount_cents"]
        for currency, since, rate in rates:
            if currency == entry["currency"] and since <= entry["booked_on"]:
                cents = _rounded(Decimal(cents * rate) / 1_000_000)
                break
        if cents > 0 and "channels" in tables:
            fee = _rounded(Decimal(cents * entry["fee_basis_points"]) / 10_000)
            cents -= fee + entry["fee_fixed_cents"]
        booked = date.fromisoformat(entry["booked_on"])
        later = (booked + timedelta(days=days) for days in range(1, 15))
        arrival = [booked, *(day for day in later if day.weekday() < 5)][entry.get("delay_days", 0)]
        if str(arrival).startswith(month):
            totals[entry["batch"] or entry["reference"]] += cents
    return totals


def _rounded(cents: Decimal) -> int:
    return int(cents.to_integral_value(ROUND_HALF_UP))
