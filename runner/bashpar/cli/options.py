"""The options that several commands share."""

from typing import Annotated, Literal

import typer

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
