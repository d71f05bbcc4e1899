"""`bashpar admin review`"""

from typing import Annotated

import typer

from bashpar.cli.connection import connect, current_season
from bashpar.cli.options import AsJson
from bashpar.cli.output import print_json, say
from bashpar.client.client import api_path
from bashpar.rules.review import Review
from bashpar.tables import printable
from bashpar.wording import counted


def review(
    season: Annotated[str | None, typer.Option(help="By default, the open one.")] = None,
    as_json: AsJson = False,
) -> None:
    """List what deserves a look, each with its evidence. A flag changes no score."""
    with connect(admin=True) as client:
        found = client.get(api_path("seasons", season or current_season(client), "review"), Review)
    if as_json:
        print_json(found)
        return
    for flag in found.flags:
        say(printable(f"{flag.kind}: {'; '.join(flag.entrants)}"))
        say(f"  {flag.summary}")
        for each in flag.evidence:
            place = (each.run or "") + ("" if each.seq is None else f" entry {each.seq}")
            say(printable(f"    {place}  {each.text}" if place else f"    {each.text}"))
        say()
    say(f"{counted(len(found.flags), 'flag')} in {counted(found.runs, 'run')} of {found.season}.")
