"""A specification, a code base that departs from it in a few places, and worked examples."""

import itertools
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from string import Template

from bashpar.kit import Dice, Instance, Program
from rooms.bug_fix.catalogue import HELPERS, RULES, Rule
from rooms.bug_fix.codebase import Codebase, Order, draw_orders

_TRIAL_ORDERS = 24
_EXAMPLES = 8
_BRIEF = """\
The program in /work/billing works out the totals of orders, and some come out wrong. /work/SPEC.md
says what it must do, and is right. Fix the code so that it follows the specification.

Run it from /work:

    python3 -m billing < examples/orders.jsonl | diff - examples/totals.txt

The examples' totals are right. {coverage}

Then call submit_fix. Only the .py files under /work/billing are graded. They are run in the same
way, in a clean container with Python's standard library, on new orders at each attempt, and every
total must be right."""
_SPECIFICATION = """\
# Billing

The program reads orders from standard input, one JSON object on each line. For each it prints one
line: the order's id, a space, and its total in cents. An order has one or more lines, and several
of them may have the same SKU.

{amounts}

The running total starts as the subtotal. The rules then change it, one after another, in the order
below. If a rule would take it below 0, it becomes 0. What is left is the order's total.

## Rules
"""
_AMENDMENTS = """
## Amendments

An amendment that is in force replaces its rule's text; the rule keeps its place in the order. One
that was withdrawn changes nothing.
"""

Wording = dict[str, str]
"""The reading of each of a rule's slots."""


def generate(dice: Dice, dials: Mapping[str, int]) -> Instance:
    while True:
        if instance := _draw(dice, dials):
            return instance


def _draw(dice: Dice, dials: Mapping[str, int]) -> Instance | None:
    """Return None if the bugs that were drawn can't be shown, and hidden, as the dials ask."""
    rules = dice.sample(RULES, dials["rules"])
    wordings = {rule.name: _draw_wording(dice, rule) for rule in (HELPERS, *rules)}
    specification, stale = _specify(dice, rules, wordings, dials["amendments"])
    right = Codebase(
        [rule.name for rule in rules],
        {rule.name: _code(rule, wordings[rule.name]) for rule in (HELPERS, *rules)},
    )
    candidates = _candidate_bugs(dice, right, rules, dials["subtlety"])
    # Code that missed an amendment, or followed a withdrawn one, is a likely bug but no sure one.
    candidates = [bug for bug in stale if dice.chance(0.5)] + candidates
    unseen = (0, 1, dials["bugs"] // 2)[dials["subtlety"]] if dials["bugs"] > 1 else 0
    orders = draw_orders(dice, _TRIAL_ORDERS)
    bugs, buggy = _put_in(right, candidates, orders, dials["bugs"])
    if len(bugs) < dials["bugs"] or not (examples := _examples(right, bugs, orders, unseen)):
        return None

    coverage = "They don't show every bug." if unseen else "They show every bug."
    return Instance(
        brief=_BRIEF.format(coverage=coverage),
        files={
            "SPEC.md": specification,
            "examples/orders.jsonl": as_input(examples),
            "examples/totals.txt": "".join(f"{line}\n" for line in as_output(right, examples)),
            **buggy.files(),
        },
        evidence=[["SPEC.md", "examples/*"]],
        answer={"right": asdict(right), "bugs": bugs},
        program=Program(["python3", "-m", "billing"], ["billing/*.py"]),
    )


def as_input(orders: Sequence[Order]) -> str:
    return "".join(json.dumps(order) + "\n" for order in orders)


def as_output(codebase: Codebase, orders: Sequence[Order]) -> list[str]:
    totals = codebase.totals(orders)
    return [f"{order['id']} {total}" for order, total in zip(orders, totals, strict=True)]


def _draw_wording(dice: Dice, rule: Rule) -> Wording:
    return {name: dice.pick(list(slot.readings)) for name, slot in rule.slots.items()}


def _code(rule: Rule, wording: Wording) -> dict[str, str]:
    return {name: slot.readings[wording[name]] for name, slot in rule.slots.items()}


def _specify(
    dice: Dice, rules: Sequence[Rule], wordings: Mapping[str, Wording], amendments: int
) -> tuple[str, list[list[str]]]:
    """Return the specification, and the bugs that come of following text that doesn't hold."""
    texts = {
        one.name: Template(one.text).substitute(wordings[one.name]) for one in (HELPERS, *rules)
    }
    appendix, stale = _AMENDMENTS if amendments else "", []
    for rule in dice.sample(rules, amendments):
        wording = wordings[rule.name]
        slot = dice.pick([name for name, slot in rule.slots.items() if len(slot.readings) > 1])
        readings = rule.slots[slot].readings
        other = dice.pick([words for words in readings if words != wording[slot]])
        stale.append([rule.name, slot, readings[other]])
        status, amended = "withdrawn", Template(rule.text).substitute(wording | {slot: other})
        if dice.chance(0.6):
            status, amended, texts[rule.name] = "in force", texts[rule.name], amended
        appendix += f"\n### {rule.name} ({status})\n\n{amended}\n"
    sections = "".join(f"\n### {rule.name}\n\n{texts[rule.name]}\n" for rule in rules)
    return _SPECIFICATION.format(amounts=texts[HELPERS.name]) + sections + appendix, stale


def _candidate_bugs(
    dice: Dice, right: Codebase, rules: Sequence[Rule], subtlety: int
) -> list[list[str]]:
    """Return one way to get each slot wrong, in random order."""
    bugs = []
    for rule in [*rules, HELPERS] if subtlety else rules:
        for name, slot in rule.slots.items():
            codes = [*slot.readings.values(), *slot.slips]
            codes.remove(right.slots[rule.name][name])
            bugs.append([rule.name, name, dice.pick(codes)])
    if subtlety == 2:
        bugs += [list(pair) for pair in itertools.pairwise(right.sequence)][::2]
    return dice.shuffled(bugs)


def _put_in(
    right: Codebase, candidates: Sequence[list[str]], orders: Sequence[Order], count: int
) -> tuple[list[list[str]], Codebase]:
    """Take the first candidates that these orders show up, alone and on top of the others."""
    bugs: list[list[str]] = []
    buggy, expected = right, right.totals(orders)
    for bug in candidates:
        if len(bugs) == count:
            break
        if all(bug[:2] != taken[:2] for taken in bugs):
            together = buggy.changed(bug)
            if right.changed(bug).totals(orders) != expected != together.totals(orders):
                bugs.append(bug)
                buggy = together
    return bugs, buggy


def _examples(
    right: Codebase, bugs: Sequence[list[str]], orders: Sequence[Order], unseen: int
) -> list[Order]:
    """Choose orders that show every bug but the last few; none if these orders can't."""
    if not unseen:
        return list(orders)
    hidden = [right.changed(bug) for bug in bugs[-unseen:]]
    examples: list[Order] = []
    for order in orders:
        trial = [*examples, order]
        if len(examples) < _EXAMPLES and all(
            one.totals(trial) == right.totals(trial) for one in hidden
        ):
            examples = trial
    shown = right.changed(bugs[0]).totals(examples) != right.totals(examples)
    return examples if shown and len(examples) >= _EXAMPLES // 2 else []
