"""`bashpar trajectory`"""

from pathlib import Path
from typing import Annotated

import typer

from bashpar.cli.connection import connect
from bashpar.cli.output import say
from bashpar.client.client import api_path


def trajectory(
    run: Annotated[str, typer.Argument(help="A run whose ledger you may pull.")],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="RUN.atif.json by default.")
    ] = None,
) -> None:
    """Export a run in the Agent Trajectory Interchange Format, which Harbor reads."""
    target = out or Path(f"{run}.atif.json")
    with connect() as client:
        client.download(api_path("runs", run, "trajectory"), target)
    say(str(target))
