"""`bashpar board`"""

import sys
from typing import Annotated

import typer

from bashpar.cli.connection import connect
from bashpar.cli.output import AsJson, print_json, print_table, say
from bashpar.cli.season import current_season
from bashpar.client import Client
from bashpar.client.client import api_path
from bashpar.errors import InvalidError
from bashpar.league.board_view import Board, csv_table, terminal_table
from bashpar.rules.boards import BoardName

_TERMINAL_ROWS = 50
_ALL_ROWS = 100_000


def board(
    name: Annotated[BoardName, typer.Argument()] = "growth",
    season: Annotated[str | None, typer.Option(help="The open season by default.")] = None,
    course: Annotated[str | None, typer.Option(help="`main` by default.")] = None,
    limit: Annotated[
        int | None, typer.Option(min=1, help=f"{_TERMINAL_ROWS} rows in a table; else all.")
    ] = None,
    offset: Annotated[int, typer.Option(min=0, help="Rows to skip.")] = 0,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show the growth, absolute, tokens or holdout board."""
    if as_csv and as_json:
        raise InvalidError("choose one of --csv and --json")
    with connect() as client:
        if as_csv or as_json:
            page = _fetch(client, name, season, course, offset, limit or _ALL_ROWS)
        else:
            print_board(client, name, season, course, offset, limit or _TERMINAL_ROWS)
    if as_csv:
        sys.stdout.write(csv_table(page).to_csv())
    elif as_json:
        print_json(page)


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
        print_table(terminal_table(page))
    else:
        say(f"The {name} board of {page.season}, {page.course} has {page.total or 'no'} rows.")


def _fetch(
    client: Client, name: BoardName, season: str | None, course: str | None, offset: int, limit: int
) -> Board:
    season = season or current_season(client)
    path = api_path("seasons", season, "boards", name, course=course, offset=offset, limit=limit)
    return client.get(path, Board)
