"""A configuration format of the seed's own, with its specification and samples."""

import json
from collections.abc import Mapping
from dataclasses import asdict

from bashpar.kit import Dice, File, Instance, Program
from rooms.parser.dialect import POLICIES, draw_dialect
from rooms.parser.document import write_document
from rooms.parser.spec import specification

_BRIEF = """\
Write /work/parse.py, a parser for the configuration format that SPEC.md describes. Each \
samples/N.conf is a document, and samples/N.json is what it parses to.

It is run as `python3 parse.py` (Python 3.11, standard library only), with one document on \
standard input. It must print the document's JSON on standard output and exit with 0, within 5 \
seconds. No other file goes with it.

Each attempt runs it on new documents, and it must get every one right. They follow SPEC.md, and \
can use its rules in ways that the samples don't.
"""


def generate(dice: Dice, dials: Mapping[str, int]) -> Instance:
    dialect = draw_dialect(dice, dials["rules"])
    unstated = dice.sample(POLICIES, dials["unstated"])
    files: dict[str, File] = {"SPEC.md": specification(dialect, unstated)}
    for number, length in enumerate((6, 14, 20 + 3 * dials["rules"]), 1):
        text, parsed = write_document(
            dice, dialect, min(dials["edges"], 1), length, show_policies=number == 2
        )
        files[f"samples/{number}.conf"] = text
        files[f"samples/{number}.json"] = json.dumps(parsed, indent=2) + "\n"
    return Instance(
        brief=_BRIEF,
        files=files,
        evidence=[["SPEC.md", "samples/*"]],
        answer={"dialect": asdict(dialect), "edges": dials["edges"]},
        program=Program(command=["python3", "parse.py"], files=["parse.py"]),
    )
