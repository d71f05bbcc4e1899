"""The pricing rules that a code base is made from.

A slot is a place where the wording and the code can go more than one way. The seed picks the
wording, so a line that is right in one room is the bug in another.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

CATEGORIES = ("books", "garden", "glass", "tools", "toys")
COUNTRIES = ("DE", "FR", "NL", "PL", "SE")
TIERS = ("basic", "silver", "gold")
COUPONS = ("SPRING", "WELCOME", "THANKS")
DAYS = tuple(f"2026-03-{day:02}" for day in range(9, 23))


@dataclass(frozen=True)
class Slot:
    readings: Mapping[str, str]
    """Each wording that the specification may use, and its code."""
    slips: Sequence[str] = ()
    """Code that no wording asks for."""


@dataclass(frozen=True)
class Rule:
    """In the text and the code, $name stands for a slot."""

    name: str
    module: str
    text: str
    code: str
    slots: Mapping[str, Slot]


def _one_of(*values: object) -> Slot:
    return Slot({str(value): repr(value) for value in values})


_EDGE = Slot({"at least": ">=", "more than": ">"})
_ADD = Slot({"": "+="}, slips=["="])
_BASE = Slot({"running total": "total", "subtotal": "subtotal(order)"})
_RATE = _one_of(3, 4, 6, 7, 9, 12, 15)
_FEE = _one_of(149, 194, 275, 325, 352, 490)
_CATEGORY = _one_of(*CATEGORIES)

HELPERS = Rule(
    "amounts",
    "money",
    "Amounts are whole cents. A line's price is its unit price times its quantity, and an order's "
    "subtotal is the sum of its lines' prices. Each percentage is rounded as soon as it is taken, "
    "$rounding.",
    """\
def percent(cents, rate):
    return $rounding


def line_price(line):
    return line["unit_cents"] * line["quantity"]


def subtotal(order):
    return sum($prices)
""",
    {
        "rounding": Slot(
            {
                "down to a whole cent": "cents * rate // 100",
                "up to a whole cent": "-(-cents * rate // 100)",
                "to the nearest cent, with halves going up": "(cents * rate + 50) // 100",
            },
            slips=["round(cents * rate / 100)", "cents // 100 * rate"],
        ),
        "prices": Slot(
            {"": 'line_price(line) for line in order["lines"]'},
            slips=['{line["sku"]: line_price(line) for line in order["lines"]}.values()'],
        ),
    },
)

RULES = (
    Rule(
        "bulk",
        "discounts",
        "For each line with a quantity of $edge $count, take off $rate% of that line's price.",
        """\
saved = 0
for line in order["lines"]:
    if line["quantity"] $edge $count:
        saved $add percent(line_price(line), $rate)
return -saved
""",
        {"edge": _EDGE, "count": _one_of(3, 4, 5, 6), "rate": _RATE, "add": _ADD},
    ),
    Rule(
        "gift",
        "discounts",
        "If the order has at least $count $things, take off its $which unit price.",
        """\
lines = order["lines"]
if $things < $count:
    return 0
return -$which(line["unit_cents"] for line in lines)
""",
        {
            "count": _one_of(3, 4),
            "things": Slot(
                {
                    "lines": "len(lines)",
                    "different SKUs": 'len({line["sku"] for line in lines})',
                    "different categories": 'len({line["category"] for line in lines})',
                },
                slips=['len([line["category"] for line in lines[1:]])'],
            ),
            "which": Slot({"lowest": "min", "highest": "max"}),
        },
    ),
    Rule(
        "membership",
        "discounts",
        "Take off $silver% of the $base for the silver tier, and $gold% for the gold tier.",
        """\
rates = {"silver": $silver, "gold": $gold}
return -percent($base, rates.get(order["tier"], $otherwise))
""",
        {
            "silver": _one_of(2, 3, 4, 5),
            "gold": _one_of(6, 8, 9, 11),
            "base": _BASE,
            "otherwise": Slot({"": "0"}, slips=['rates["silver"]']),
        },
    ),
    Rule(
        "coupon",
        "discounts",
        "Take off $amount cents if the coupon is $coupon, $case, and the order was placed $until "
        "$day.",
        """\
if $case != $coupon:
    return 0
return -$amount if order["placed"] $until $day else 0
""",
        {
            "amount": _FEE,
            "coupon": _one_of(*COUPONS),
            "case": Slot(
                {"in any letter case": 'order["coupon"].upper()', "in capitals": 'order["coupon"]'}
            ),
            "until": Slot({"before": "<", "on or before": "<="}),
            "day": _one_of(*DAYS[5:10]),
        },
    ),
    Rule(
        "loyalty",
        "discounts",
        "Take off $rate% of the running total if $edge $count of the earlier orders in the input "
        "have the same $same.",
        """\
seen = sum(1 for other in $earlier if $same)
return -percent(total, $rate) if seen $edge $count else 0
""",
        {
            "rate": _RATE,
            "edge": _EDGE,
            "count": _one_of(2, 3),
            "earlier": Slot({"": "earlier"}, slips=["earlier[:-1]", "earlier[-10:]"]),
            "same": Slot(
                {
                    "customer": 'other["customer"] == order["customer"]',
                    "country": 'other["country"] == order["country"]',
                },
                slips=['other["customer"] in order["customer"]'],
            ),
        },
    ),
    Rule(
        "shipping",
        "fees",
        "Add $fee cents for each $steps 1000 grams that the order's units weigh together, unless "
        "the $base is at least $free cents.",
        """\
if $base >= $free:
    return 0
grams = sum($weight for line in order["lines"])
return $fee * $steps
""",
        {
            "fee": _FEE,
            "steps": Slot(
                {"full": "(grams // 1000)", "started": "((grams + 999) // 1000)"},
                slips=["(grams // 1000 + 1)"],
            ),
            "base": _BASE,
            "free": _one_of(12_000, 15_000, 18_000),
            "weight": Slot({"": 'line["unit_grams"] * line["quantity"]'}, ['line["unit_grams"]']),
        },
    ),
    Rule(
        "rush",
        "fees",
        "Add $rate% of the $base if the order was placed on $days.",
        """\
day = date.fromisoformat(order["placed"]).$numbering()
return percent($base, $rate) if day in $days else 0
""",
        {
            "rate": _RATE,
            "base": _BASE,
            "numbering": Slot({"": "weekday"}, slips=["isoweekday"]),
            "days": Slot(
                {
                    "a Saturday or Sunday": "(5, 6)",
                    "a Friday or Saturday": "(4, 5)",
                    "a Sunday or Monday": "(6, 0)",
                }
            ),
        },
    ),
    Rule(
        "handling",
        "fees",
        "Add $fee cents for each $each in the category $category, but no more than $cap cents.",
        """\
fee = 0
for line in order["lines"]:
    if line["category"] == $category:
        fee $add $fee$each
return $limit(fee, $cap)
""",
        {
            "fee": _one_of(45, 54, 80, 95),
            "each": Slot({"line": "", "unit": ' * line["quantity"]'}),
            "category": _CATEGORY,
            "cap": _one_of(150, 240, 420),
            "add": _ADD,
            "limit": Slot({"": "min"}, slips=["max"]),
        },
    ),
    Rule(
        "small_order",
        "fees",
        "If the $base is under $least cents, add $charge.",
        """\
shortfall = $least - $base
if shortfall <= 0:
    return 0
return $charge
""",
        {
            "base": _BASE,
            "least": _one_of(4500, 5400, 6000, 7500),
            "charge": Slot(
                {
                    "the shortfall": "shortfall",
                    "half of the shortfall, rounded down": "shortfall // 2",
                    "half of the shortfall, rounded up": "(shortfall + 1) // 2",
                }
            ),
        },
    ),
    Rule(
        "tax",
        "taxes",
        "Add $rate% of the running total if the country is $country, and $other% if not. An order "
        "is exempt if $exempt in the category $category.",
        """\
if $exempt(line["category"] == $category for line in order["lines"]):
    return 0
return percent(total, $rate if order["country"] == $country else $other)
""",
        {
            "rate": _one_of(19, 21, 23, 25),
            "other": _one_of(12, 17, 20),
            "country": _one_of(*COUNTRIES),
            "exempt": Slot({"all of its lines are": "all", "any of its lines is": "any"}),
            "category": _CATEGORY,
        },
    ),
    Rule(
        "deposit",
        "taxes",
        "Add $fee cents for each $counted whose unit weight is $edge $grams grams.",
        """\
heavy = [line for line in order["lines"] if line["unit_grams"] $edge $grams]
return $fee * $counted
""",
        {
            "fee": _FEE,
            "counted": Slot(
                {"line": "len(heavy)", "unit": 'sum(line["quantity"] for line in heavy)'},
                slips=["bool(heavy)"],
            ),
            "edge": _EDGE,
            "grams": _one_of(500, 750, 1000),
        },
    ),
)
