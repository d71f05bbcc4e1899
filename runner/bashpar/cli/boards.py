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
        name = name or _lead_board(client, season)
        if as_csv or as_json:
            page = _fetch(client, name, season, course, offset, limit or _ALL_ROWS)
            print_data(page, page.csv_table, as_json=as_json, as_csv=as_csv)
        else:
            print_board(client, name, season, course, offset, limit or _TERMINAL_ROWS)


def print_board(
    client: Client,
    name: BoardName,
    season: str | None = None,
    course: str | None = None,
    offset: int = 0,
    limit: int = _TERMINAL_ROWS,
) -> None:
    page = _fetch(client, name, season, course, offset, limit)
    if page.rows:
        print_table(page.terminal_table())
    else:
        say(f"The {name} board of {page.season}, {page.course} has {page.total or 'no'} rows.")


def _lead_board(client: Client, season: str) -> BoardName:
    rules = client.get(api_path("seasons", season), dict[str, Any])["manifest"]["rules"]
    lead: BoardName = rules.get("lead_board", "growth")
    return lead


def _fetch(
    client: Client, name: BoardName, season: str | None, course: str | None, offset: int, limit: int
) -> Board:
    season = season or current_season(client)
    path = api_path("seasons", season, "boards", name, course=course, offset=offset, limit=limit)
    page = client.get(path, dict[str, Any])
    return msgspec.convert(page, RoundBoard if "round" in page else Board)
