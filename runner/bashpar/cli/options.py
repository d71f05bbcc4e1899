"""The options that several commands share."""

from typing import Annotated, Literal

import typer

from bashpar.errors import InvalidError

# As in `rules.access`, whose package takes too long to import.
Role = Literal["entrant", "auditor", "admin"]
Tier = Literal["free", "member", "unlimited"]

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
AsCsv = Annotated[bool, typer.Option("--csv", help="Print CSV.")]
Season = Annotated[str | None, typer.Option(help="The open season by default.")]
Seed = Annotated[str | None, typer.Option(help="For practice; random by default.")]
Ranked = Annotated[bool, typer.Option("--ranked", help="Play for the boards.")]
Yes = Annotated[bool, typer.Option("--yes", help="Don't ask before a baseline.")]
Limit = Annotated[int, typer.Option(min=1, max=1000, help="The most to list.")]
Offset = Annotated[int, typer.Option(min=0, help="How many to skip.")]
RunId = Annotated[str, typer.Argument(metavar="RUN", help="A run's id, as in `bashpar runs list`.")]
RunOrBundle = Annotated[
    str, typer.Argument(metavar="RUN_OR_BUNDLE", help="A run's id, a bundle or an export.")
]
Room = Annotated[str | None, typer.Option(help="Practise this room of the course alone.")]
Dials = Annotated[
    list[str] | None, typer.Option("--dial", metavar="NAME=N", help="Set a dial of that room.")
]


def read_dials(settings: list[str] | None) -> dict[str, int]:
    dials = {}
    for setting in settings or ():
        name, _, value = setting.partition("=")
        try:
            dials[name] = int(value)
        except ValueError:
            raise InvalidError(f"--dial takes NAME=NUMBER, and not {setting!r}") from None
    return dials


def mode_of(ranked: bool) -> Literal["practice", "ranked"]:
    return "ranked" if ranked else "practice"
