"""`bashpar board`"""

from typing import Annotated, Any

import msgspec
import typer

from bashpar.cli.connection import connect, current_season
from bashpar.cli.options import AsCsv, AsJson, Offset, Season
from bashpar.cli.output import print_data, print_table, say
from bashpar.client import Client
from bashpar.client.client import api_path
from bashpar.league.board_view import Board
from bashpar.league.round_view import RoundBoard
from bashpar.rules.boards import BoardName

_TERMINAL_ROWS = 50
_ALL_ROWS = 100_000


def board(
    name: Annotated[BoardName | None, typer.Argument(help="The season's lead by default.")] = None,
    season: Season = None,
    course: Annotated[str | None, typer.Option(help="`main` by default.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help=f"{_TERMINAL_ROWS} rows in a table; else all.")
    ] = None,
    offset: Offset = 0,
    as_csv: AsCsv = False,
    as_json: AsJson = False,
) -> None:
    """Show the growth, absolute, tokens or holdout board."""
    with connect() as client:
        season = season or current_season(client)
        if name is None:
            rules = client.get(api_path("seasons", season), dict[str, Any])["manifest"]["rules"]
            name = rules.get("lead_board", "growth")
        most = limit or (_ALL_ROWS if as_csv or as_json else _TERMINAL_ROWS)
        page = fetch_board(client, season, name, course=course, offset=offset, limit=most)
    if not print_data(page, page.csv_table, as_json=as_json, as_csv=as_csv):
        empty = f"The {name} board of {page.season}, {page.course} has {page.total or 'no'} rows."
        print_table(page.terminal_table()) if page.rows else say(empty)


def fetch_board(client: Client, season: str, name: BoardName, **query: object) -> Board:
    page = client.get(api_path("seasons", season, "boards", name, **query), dict[str, Any])
    return msgspec.convert(page, RoundBoard if "round" in page else Board)
