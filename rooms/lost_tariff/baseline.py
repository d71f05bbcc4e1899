"""Quotes random shipments, and greedily fits the surcharges to their prices."""

import json
import random
import re
from collections.abc import Callable
from contextlib import suppress
from itertools import combinations
from pathlib import Path
from typing import Any

_PASSES = 10


def attempt(brief: str, feedback: list[str], ask: Callable[..., Any]) -> dict[str, Any]:
    form = json.loads(Path("form.json").read_text())
    base, count = map(int, re.findall(r"(?:costs|exactly) (\d+)", brief)[:2])
    quotes = [json.loads(text[text.index("{") :]) for text in feedback]
    draws = random.Random(0)
    with suppress(EOFError):
        while True:
            shipment = {name: draws.choice(values) for name, values in form.items()}
            quotes.append({"shipment": shipment, "price": ask("quote", shipment=shipment)})
    rows: dict[Any, list[int]] = {}
    for row, quote in enumerate(quotes):
        for condition in combinations(quote["shipment"].items(), 2):
            rows.setdefault(condition, []).append(row)
    unexplained = [quote["price"] - base for quote in quotes]

    def fit(condition: Any) -> tuple[int, int, Any]:
        total, hits = sum(unexplained[row] for row in rows[condition]), len(rows[condition])
        euros = max(1, round(total / hits))
        return euros * (2 * total - euros * hits), euros, condition

    rules: list[tuple[Any, int]] = []
    for _ in range(count * _PASSES):
        if len(rules) == count:
            condition, euros = rules.pop(0)
            for row in rows[condition]:
                unexplained[row] += euros
        _, euros, condition = max(map(fit, rows))
        rules.append((condition, euros))
        for row in rows[condition]:
            unexplained[row] -= euros
    return {"surcharges": [{"when": dict(when), "euros": euros} for when, euros in rules]}
