"""`bashpar score`"""

import codecs
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from bashpar.cli.options import AsJson
from bashpar.cli.output import print_result, say, scorecard_table
from bashpar.errors import InvalidError
from bashpar.rules.ledger import ChainError, verify_chain
from bashpar.rules.play import replay


def score(
    ledger: Annotated[Path, typer.Argument(help="A ledger, as JSON Lines.")],
    as_json: AsJson = False,
) -> None:
    """Verify a ledger's chain, classify its attempts again, and print the scorecard.

    It takes the verdicts on trust; `bashpar audit` judges them again.
    """
    with ledger.open("rb") as file:
        try:
            lines = (line.removeprefix(codecs.BOM_UTF8) for line in file)
            opening, play = replay(verify_chain(lines))
        except ChainError as error:
            raise InvalidError(f"{ledger}: {error}") from None
    if not opening.rooms:
        raise InvalidError(f"{ledger} is of a world task; `bashpar audit` recomputes its result")
    card = play.card()
    named = {"entrant": opening.entrant, "season": opening.season, "course": opening.course}
    table = scorecard_table(card, f"{opening.entrant} on {opening.course}, {opening.mode}")
    print_result(named | msgspec.to_builtins(card), table, as_json)
    if card.status == "live" and not as_json:
        say("This ledger has no end: the run was live, or the file is cut short.", error=True)
