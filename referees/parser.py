"""Runs the entrant's parser on documents made for this attempt alone.

Feedback quotes a document that it got wrong. That costs nothing, since the next attempt has others.
"""

import json

from bashpar.kit import (
    Case,
    Dice,
    Instance,
    Result,
    Submission,
    UnreadableError,
    Verdict,
    cleared,
    failed,
)
from rooms.common.documents import first_difference, read_json
from rooms.common.programs import bad_ending
from rooms.parser.dialect import Dialect
from rooms.parser.document import write_document

# Shortest first, so that feedback quotes as little as will show the fault.
_LENGTHS = (6, 12, 20, 30, 45, 60, 80, 80)


def suite(instance: Instance, dice: Dice) -> list[Case]:
    dialect, edges = Dialect(**instance.answer["dialect"]), instance.answer["edges"]
    cases = []
    for number, length in enumerate(_LENGTHS, 1):
        text, parsed = write_document(dice, dialect, edges, length, show_policies=number == 2)
        cases.append(Case(f"document {number}", expected=parsed, stdin=text))
    return cases


def judge(instance: Instance, submission: Submission) -> Verdict:
    faults = [(result.case, fault) for result in submission.results if (fault := _fault(result))]
    if not faults:
        return cleared()
    case, fault = faults[0]
    return failed(
        f"parse.py failed on {len(faults)} of {len(submission.results)} documents. {fault}\n"
        f"The document was:\n{case.stdin!s}"
    )


def _fault(result: Result) -> str | None:
    if ending := bad_ending(result):
        return f"It {ending}"
    try:
        path = first_difference(result.case.expected, read_json(result.stdout, "Its output"))
    except UnreadableError as error:
        return str(error)
    if path is None:
        return None
    if not path:
        return "Its output is not a JSON object."
    return f"Its output is wrong at {json.dumps(path)[:200]}."
