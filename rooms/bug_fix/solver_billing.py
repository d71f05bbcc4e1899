"""A billing program that follows the words of a specification, and shares no code with the room."""

import json
import re
import sys
from collections.abc import Sequence
from datetime import date
from typing import Any

Order = dict[str, Any]


class Bill:
    """One order on its way through the rules. Each rule's method returns the cents to add."""

    def __init__(self, specification: str, order: Order, earlier: Sequence[Order]) -> None:
        self.specification, self.order, self.earlier = specification, order, earlier
        self.lines: list[dict[str, Any]] = order["lines"]
        self.subtotal: int = sum(line["unit_cents"] * line["quantity"] for line in self.lines)
        self.total = self.subtotal
        self.text = ""

    def apply(self, rule: str, text: str) -> None:
        self.text = text
        numbers = map(int, re.findall(r"(?<![\d-])\d+(?![\d-])", text))
        self.total = max(0, self.total + getattr(self, rule)(*numbers))

    def bulk(self, count: int, rate: int) -> int:
        lines = [line for line in self.lines if self._reaches(line["quantity"], count)]
        return -sum(self._percent(line["unit_cents"] * line["quantity"], rate) for line in lines)

    def gift(self, count: int) -> int:
        field = "sku" if "SKUs" in self.text else "category"
        different = {line[field] for line in self.lines}
        if len(different if "different" in self.text else self.lines) < count:
            return 0
        prices: list[int] = sorted(line["unit_cents"] for line in self.lines)
        return -prices[0 if "lowest" in self.text else -1]

    def membership(self, silver: int, gold: int) -> int:
        rate = {"basic": 0, "silver": silver, "gold": gold}[self.order["tier"]]
        return -self._percent(self._base(), rate)

    def coupon(self, amount: int) -> int:
        given, placed, day = self.order["coupon"], self.order["placed"], self._after("before")
        matches = (given.upper() if "any letter" in self.text else given) == self._after(
            "coupon is"
        )
        in_time = placed < day or (placed == day and "on or" in self.text)
        return -amount if matches and in_time else 0

    def loyalty(self, rate: int, count: int) -> int:
        field = self._after("the same")
        seen = [other[field] for other in self.earlier].count(self.order[field])
        return -self._percent(self.total, rate) if self._reaches(seen, count) else 0

    def shipping(self, fee: int, step: int, free: int) -> int:
        grams: int = sum(line["unit_grams"] * line["quantity"] for line in self.lines)
        steps = grams // step + ("started" in self.text and grams % step > 0)
        return fee * steps if self._base() < free else 0

    def rush(self, rate: int) -> int:
        day = date.fromisoformat(self.order["placed"]).strftime("%A")
        return self._percent(self._base(), rate) if day in self.text else 0

    def handling(self, fee: int, cap: int) -> int:
        lines = [line for line in self.lines if line["category"] == self._after("category")]
        return min(cap, fee * self._count(lines))

    def small_order(self, least: int) -> int:
        shortfall = max(0, least - self._base())
        return (shortfall + ("up" in self.text)) // 2 if "half" in self.text else shortfall

    def tax(self, rate: int, other: int) -> int:
        exempt = [line["category"] == self._after("category") for line in self.lines]
        if all(exempt) if "all of" in self.text else any(exempt):
            return 0
        at_home = self.order["country"] == self._after("country is")
        return self._percent(self.total, rate if at_home else other)

    def deposit(self, fee: int, grams: int) -> int:
        heavy = [line for line in self.lines if self._reaches(line["unit_grams"], grams)]
        return fee * self._count(heavy)

    def _after(self, words: str) -> str:
        return self.text.partition(words)[2].split()[0].rstrip(".,")

    def _base(self) -> int:
        return self.subtotal if "subtotal" in self.text else self.total

    def _count(self, lines: Sequence[dict[str, Any]]) -> int:
        return sum(line["quantity"] if "each unit" in self.text else 1 for line in lines)

    def _reaches(self, value: int, limit: int) -> bool:
        return value > limit if "more than" in self.text else value >= limit

    def _percent(self, cents: int, rate: int) -> int:
        whole, hundredths = divmod(cents * rate, 100)
        if "down to a whole" in self.specification:
            return whole
        return whole + (hundredths >= (50 if "halves" in self.specification else 1))


def main(specification: str) -> None:
    # An amendment in force comes later, so it replaces the text and keeps the place.
    rules = dict(re.findall(r"### (\w+)(?: \(in force\))?\n\n(.+)", specification))
    earlier: list[Order] = []
    for order in map(json.loads, sys.stdin):
        bill = Bill(specification, order, earlier)
        for rule, text in rules.items():
            bill.apply(rule, text)
        print(order["id"], bill.total)
        earlier.append(order)
