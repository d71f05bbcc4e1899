"""`bashpar invite` and `bashpar join`"""

from typing import Annotated, Literal

import typer

from bashpar.cli.connection import connect, local_server
from bashpar.cli.output import AsJson, print_json, say
from bashpar.client import Client
from bashpar.client.client import api_path
from bashpar.client.login import Login, save_login


def invite(
    name: str,
    role: Literal["entrant", "auditor", "admin"] = "entrant",
    tier: Literal["free", "member", "unlimited"] = "free",
    as_json: AsJson = False,
) -> None:
    """Make a code that one person can join with, once."""
    with connect(admin=True) as client:
        request = {"name": name, "role": role, "tier": tier}
        made = client.post(api_path("invites"), request, dict[str, str])
    if as_json:
        print_json(made)
    else:
        say(f"bashpar join {made['code']}")


def join(
    code: str,
    url: Annotated[str | None, typer.Option(envvar="BASHPAR_URL", help="The server.")] = None,
    as_json: AsJson = False,
) -> None:
    """Trade an invite's code for a token, and save it for later commands."""
    server = None if url else local_server()
    with Client(server.url if server else url) as client:
        joined = client.post(api_path("join"), {"code": code}, dict[str, str])
    save_login(Login(client.url, joined["token"]))
    if as_json:
        print_json(joined)
    else:
        say(f"Joined {client.url} as {joined['name']}. Your token: {joined['token']}")
