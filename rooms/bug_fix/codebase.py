"""A code base as a set of choices, which can be written out as files or run in this process."""

import textwrap
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from string import Template
from typing import Any

from bashpar.kit import Dice
from rooms.bug_fix import catalogue

Order = dict[str, Any]

_RULES = {rule.name: rule for rule in (catalogue.HELPERS, *catalogue.RULES)}
_ENGINE = """\
def totals(orders):
    earlier = []
    for order in orders:
        total = subtotal(order)
        for rule in RULES:
            total = max(0, total + rule(order, total, earlier))
        earlier.append(order)
        yield total
"""
_MAIN = """\
import json
import sys

from billing.engine import totals

orders = [json.loads(line) for line in sys.stdin if line.strip()]
for order, total in zip(orders, totals(orders)):
    print(order["id"], total)
"""


@dataclass(frozen=True)
class Codebase:
    sequence: Sequence[str]
    """The names of its rules, in the order in which they run."""
    slots: Mapping[str, Mapping[str, str]]
    """The code in each slot of each rule, and of the helpers."""

    def changed(self, bug: Sequence[str]) -> "Codebase":
        """Put in a bug: a rule, a slot and its new code; or two rules that trade places."""
        if len(bug) == 2:
            traded = {bug[0]: bug[1], bug[1]: bug[0]}
            return replace(self, sequence=[traded.get(name, name) for name in self.sequence])
        rule, slot, code = bug
        return replace(self, slots={**self.slots, rule: {**self.slots[rule], slot: code}})

    def totals(self, orders: Sequence[Order]) -> list[int]:
        return list(self._namespace["totals"](orders))

    def files(self) -> dict[str, str]:
        modules: dict[str, list[str]] = {}
        for name in sorted(self.sequence):
            modules.setdefault(_RULES[name].module, []).append(name)
        files = {"billing/__main__.py": _MAIN, "billing/money.py": self._helpers()}
        imports = ["from billing.money import subtotal"]
        for module, names in modules.items():
            header = '"""Each rule returns the cents to add to the running total."""\n\n'
            header += "from datetime import date\n\n" if "rush" in names else ""
            header += "from billing.money import line_price, percent, subtotal\n"
            files[f"billing/{module}.py"] = "\n\n".join([header, *map(self._function, names)])
            imports.append(f"from billing.{module} import {', '.join(names)}")
        files["billing/engine.py"] = "\n".join([*sorted(imports), "", self._engine()])
        return files

    @cached_property
    def _namespace(self) -> dict[str, Any]:
        namespace: dict[str, Any] = {"date": date}
        parts = [self._helpers(), *map(self._function, self.sequence), self._engine()]
        exec("\n".join(parts), namespace)
        return namespace

    def _code(self, name: str) -> str:
        return Template(_RULES[name].code).substitute(self.slots[name]).replace("'", '"')

    def _helpers(self) -> str:
        return self._code(catalogue.HELPERS.name)

    def _function(self, name: str) -> str:
        return f"def {name}(order, total, earlier):\n{textwrap.indent(self._code(name), '    ')}"

    def _engine(self) -> str:
        return f"RULES = [{', '.join(self.sequence)}]\n\n\n{_ENGINE}"


def draw_orders(dice: Dice, count: int) -> list[Order]:
    """Draw one input, from ranges so narrow that many orders sit right on a rule's boundary."""
    products = [
        {
            "sku": f"P{number}",
            "category": dice.pick(catalogue.CATEGORIES),
            "unit_cents": dice.pick((dice.between(99, 2500), 50 * dice.between(2, 40))),
            "unit_grams": 250 * dice.between(1, 5),
        }
        for number in dice.sample(range(100, 200), 8)
    ]
    coupons = ["", *catalogue.COUPONS * 2, *map(str.lower, catalogue.COUPONS)]
    first = dice.between(1000, 9000)
    return [
        {
            "id": f"A{first + index}",
            "customer": dice.pick(("c1", "c2", "c12", "c21", "c3")),
            "tier": dice.pick(catalogue.TIERS),
            "country": dice.pick(catalogue.COUNTRIES),
            "placed": dice.pick(catalogue.DAYS),
            "coupon": dice.pick(coupons),
            "lines": [
                dice.pick(products) | {"quantity": dice.between(1, 7)}
                for _ in range(dice.between(1, 5))
            ],
        }
        for index in range(count)
    ]
