"""A tariff of surcharges, each of which applies where two fields of a booking meet."""

import json
from collections.abc import Mapping
from itertools import combinations

from bashpar.kit import Dice, Instance
from rooms.common.budgets import scarce_budget

_MOST_EUROS = 20
_FIELDS = {
    "account": ["retail", "trade", "partner", "staff"],
    "booking": ["web", "phone", "counter", "agent"],
    "contents": ["documents", "goods", "food", "liquids"],
    "cover": ["basic", "extended", "full", "declared"],
    "day": ["weekday", "saturday", "holiday", "sunday"],
    "delivery": ["door", "locker", "shop", "neighbour"],
    "handling": ["normal", "fragile", "upright", "secure"],
    "packaging": ["box", "tube", "sack", "crate"],
    "payment": ["card", "invoice", "cash", "prepaid"],
    "pickup": ["depot", "kerb", "desk", "dock"],
    "proof": ["scan", "photo", "signature", "code"],
    "service": ["economy", "standard", "express", "overnight"],
    "size": ["small", "medium", "large", "oversize"],
    "temperature": ["ambient", "chilled", "frozen", "warm"],
    "weight": ["light", "middling", "heavy", "freight"],
    "zone": ["city", "country", "islands", "abroad"],
}

_BRIEF = """\
We resell a carrier's shipping, and our copy of its tariff was lost with the old billing server. The
carrier won't send another, but its desk will quote a few shipments. Rebuild the tariff.

form.json lists the {fields} fields of a shipment, and the four values of each. The contract says:
- A shipment costs {base} euros, plus every surcharge that applies to it.
- There are exactly {count} surcharges. Each names two different fields and one value of each, and
  applies when the shipment has both values. No two surcharges name the same two fields.
- A surcharge is a whole number of euros from 1 to {most}.
Any such tariff is as likely as any other: what the words mean tells nothing.

`quote` prices one shipment. Send all the surcharges with `submit_tariff`. A wrong tariff, even
one with too few surcharges, is shown one shipment, drawn at random, that it misprices, and the true
price.
"""


def generate(dice: Dice, dials: Mapping[str, int]) -> Instance:
    count = dials["surcharges"]
    names = sorted(dice.sample(_FIELDS, min(len(_FIELDS), 4 + 2 * count // 3)))
    form = {name: _FIELDS[name] for name in names}
    base = dice.between(5, 15)
    surcharges = [
        {
            "when": {name: dice.pick(form[name]) for name in pair},
            "euros": dice.between(1, _MOST_EUROS),
        }
        for pair in sorted(dice.sample(combinations(names, 2), count))
    ]
    return Instance(
        brief=_BRIEF.format(fields=len(form), base=base, count=count, most=_MOST_EUROS),
        files={"form.json": json.dumps(form, indent=1) + "\n"},
        evidence=[["form.json"]],
        answer={"form": form, "base": base, "surcharges": surcharges, "salt": dice.hex(32)},
        budgets={"quote": scarce_budget(4 * count, dials["scarcity"])},
    )
