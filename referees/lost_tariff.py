"""Quotes from the hidden tariff, and shows a wrong tariff one shipment that it misprices."""

import json
from collections.abc import Mapping
from typing import Any

from bashpar.kit import Dice, Instance, Planted, Question, Submission, Verdict, cleared, failed
from rooms.common.questions import require_known

# Two tariffs that differ at all do so on one shipment in 16 or more, so these never all agree.
_SHIPMENTS = 600


def measure(answer: Any, question: Question) -> int:
    form, given = answer["form"], question.args["shipment"]
    require_known(given, form, "field")
    for name, value in given.items():
        require_known([value], form[name], name)
    shipment = {name: values[0] for name, values in form.items()} | given
    return _price(answer["base"], answer["surcharges"], shipment)


def judge(instance: Instance, submission: Submission) -> Verdict:
    answer, submitted = instance.answer, submission.args["surcharges"]
    for surcharge in submitted:
        for name, value in surcharge["when"].items():
            if value not in answer["form"].get(name, ()):
                return failed(f"The form has no field {name[:40]!r} with the value {value!r}.")
    dice = Dice(answer["salt"], len(submission.earlier))
    mispriced = []
    # All are priced, so that the time taken doesn't tell how often the tariff is wrong.
    for _ in range(_SHIPMENTS):
        shipment = {name: dice.pick(values) for name, values in answer["form"].items()}
        true = _price(answer["base"], answer["surcharges"], shipment)
        if _price(answer["base"], submitted, shipment) != true:
            mispriced.append({"shipment": shipment, "price": true})
    if mispriced:
        return failed(f"Your tariff misprices this shipment: {json.dumps(mispriced[0])}")
    return cleared()


def planted(instance: Instance) -> Planted:
    return Planted({"surcharges": instance.answer["surcharges"]})


def near_miss(instance: Instance) -> Planted:
    first, *others = instance.answer["surcharges"]
    return Planted({"surcharges": [first | {"euros": first["euros"] + 1}, *others]})


def _price(base: int, surcharges: list[Any], shipment: Mapping[str, str]) -> int:
    # A product, so that the time taken doesn't depend on which conditions hold.
    return base + sum(
        int(surcharge["euros"]) * (shipment[first] == one) * (shipment[second] == other)
        for surcharge in surcharges
        for (first, one), (second, other) in [surcharge["when"].items()]
    )
