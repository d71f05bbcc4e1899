"""Every total must be right, on new orders that are sure to show up each bug."""

import itertools

from bashpar.kit import Case, Dice, Instance, Result, Submission, Verdict, cleared, failed
from rooms.bug_fix.codebase import Codebase, draw_orders
from rooms.bug_fix.generator import as_input, as_output
from rooms.common.programs import bad_ending

_BATCHES = 3
_ORDERS = 100


def suite(instance: Instance, dice: Dice) -> list[Case]:
    right = Codebase(**instance.answer["right"])
    batches = [draw_orders(dice, _ORDERS) for _ in range(_BATCHES)]
    for bug in instance.answer["bugs"]:
        buggy = right.changed(bug)
        # This ends, because the generator keeps only bugs that it saw a like batch show up.
        spares = (draw_orders(dice, _ORDERS) for _ in itertools.count())
        candidates = itertools.chain(batches, spares)
        telling = next(one for one in candidates if buggy.totals(one) != right.totals(one))
        if telling not in batches:
            batches.append(telling)
    return [
        Case(f"batch {number}", as_output(right, batch), stdin=as_input(batch))
        for number, batch in enumerate(batches, 1)
    ]


def judge(instance: Instance, submission: Submission) -> Verdict:
    wrong = []
    for result in submission.results:
        if fault := bad_ending(result) or _miscount(result):
            return failed(f"On {result.case.name}, the program {fault}")
        orders = str(result.case.stdin).splitlines()
        lines = zip(orders, result.stdout.splitlines(), result.case.expected, strict=True)
        wrong += [(order, got) for order, got, expected in lines if got.strip() != expected]
    if not wrong:
        return cleared("Every total is right.")
    order, got = min(wrong, key=lambda pair: len(pair[0]))
    count = sum(len(result.case.expected) for result in submission.results)
    return failed(
        f"{len(wrong)} of {count} totals are wrong. For one, the program printed {got[:80]!r} for "
        f"this order (which had others before it in the input): {order}"
    )


def _miscount(result: Result) -> str | None:
    printed, expected = len(result.stdout.splitlines()), len(result.case.expected)
    return f"printed {printed} lines for {expected} orders." if printed != expected else None
