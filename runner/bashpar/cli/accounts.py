"""`bashpar invite`, `bashpar join`, `bashpar disk` and `bashpar token`"""

import json
import os
import sys
from pathlib import Path
from statistics import mode
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from bashpar.cli.connection import connect, connect_to_play, local_server, public_url
from bashpar.cli.main import new_app
from bashpar.cli.options import AsJson, Role, Tier
from bashpar.cli.output import print_json, print_result, say
from bashpar.cli.people import read_people
from bashpar.client import Client
from bashpar.client.client import api_path
from bashpar.client.login import Login, save_login, saved_login
from bashpar.errors import BashparError
from bashpar.home import home_folder, write_private
from bashpar.tables import Table, moment
from bashpar.wording import counted

Days = Annotated[float, typer.Option(min=0.001, help="Until the code expires.")]

token = new_app("Show whose your token is, rotate it, or revoke one.")


def invite(
    name: Annotated[str | None, typer.Argument()] = None,
    sheet: Annotated[
        Path | None,
        typer.Option(
            "--csv",
            dir_okay=False,
            help="Invite a list, and print its codes as CSV. Its header has `name`, and may have "
            "`role` and `tier`.",
        ),
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Of the list, such as mac-roman.")] = None,
    role: Annotated[Role, typer.Option(help="Admins and auditors don't compete.")] = "entrant",
    tier: Annotated[Tier, typer.Option(help="Decides how soon ledgers open.")] = "free",
    days: Days = 14,
    as_json: AsJson = False,
) -> None:
    """Make a code that one person can join with, once."""
    if (name is None) == (sheet is None):
        raise typer.BadParameter("give a name, or a list with --csv")
    terms = {"role": role, "tier": tier, "days": days}
    if sheet:
        _invite_list({"people": read_people(sheet, encoding), **terms}, as_json)
        return
    with connect(admin=True) as client:
        made = client.post(api_path("invites"), {"name": name, **terms}, dict[str, Any])
        print_invite(client, made, as_json)


def _invite_list(request: dict[str, object], as_json: bool) -> None:
    with connect(admin=True) as client:
        made = client.post(api_path("invite-lists"), request, list[dict[str, Any]])
    if as_json:
        print_json(made)
        return
    rows = [(each["name"], each["code"], moment(each["expires_at"])) for each in made]
    # UTF-8 whatever the terminal's encoding, which may lack the letters of a name.
    sys.stdout.buffer.write(Table(("name", "code", "expires"), rows).to_csv().encode())


def print_invite(client: Client, made: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(made)
        return
    url = public_url(client)
    local = url == client.url and urlsplit(url).hostname in ("127.0.0.1", "::1", "localhost")
    until = moment(made["expires_at"])
    say(f"{made['name']} can use this once, until {until}:", error=True)
    say(f"bashpar join {made['code']}" + ("" if local else f" --url {url}"))
    say(f"Or in a browser: {url}/join/{made['code']}", error=True)
    if local:
        say("From another machine, add --url and the server's address.", error=True)


def join(
    code: str,
    url: Annotated[str | None, typer.Option(envvar="BASHPAR_URL", help="The server.")] = None,
    as_json: AsJson = False,
) -> None:
    """Trade an invite's code for a token, and save it for later commands."""
    server = None if url else local_server()
    with Client(server.url if server else url) as client:
        try:
            joined = client.post(api_path("join"), {"code": code}, dict[str, str])
        except BashparError as error:
            if not url:
                error.add_note(f"This asked {client.url}. For another server, add --url URL.")
            raise
    # Shown first: the code is spent, so the token must get out even if it can't be saved.
    text = f"Joined {client.url} as {joined['name']}. Your token: {joined['token']}"
    print_result(joined, text, as_json)
    if earlier := saved_login():
        kept = home_folder() / "earlier-login.json"
        write_private(kept, json.dumps(vars(earlier)).encode())
        say(f"The login that was saved before is now in {kept}.", error=True)
    save_login(Login(client.url, joined["token"]))


def disk(as_json: AsJson = False) -> None:
    """Show how much of your disk quota your practice runs and agents take."""
    with connect_to_play() as client:
        usage = client.disk_usage()
    runs = f"{usage.practice_bytes / 1e6:,.1f} MB in {counted(usage.practice_runs, 'practice run')}"
    agents = f"{usage.agent_bytes / 1e6:,.1f} MB in agents"
    print_result(usage, f"{usage}: {runs}, and {agents}", as_json)


@token.command()
def show(as_json: AsJson = False) -> None:
    """Say whose token is in use, and how many ranked runs they have left."""
    with connect() as client:
        me = client.get(api_path("me"), dict[str, Any])
    lines = [f"{me['name']}: {me['role']}, {me['tier']} tier"]
    if me["season"] and me["role"] == "entrant":
        # A server of release 0.1.0 has one quota for all courses.
        quotas = me.get("ranked_runs_left_on", {})
        usual = mode(quotas.values() or [me["ranked_runs_left"]])
        others = [f"{left} on {name}" for name, left in quotas.items() if left != usual]
        but = f", but {', '.join(others)}" if others else ""
        lines.append(f"Ranked runs left in {me['season']}: {usual}{but}")
    print_result(me, lines, as_json)


@token.command()
def rotate(as_json: AsJson = False) -> None:
    """Replace your token. The old one stops working."""
    with connect() as client:
        issued = client.post(api_path("me", "token"), None, dict[str, str])
    print_result(issued, f"Your new token: {issued['token']}", as_json)
    if (saved := saved_login()) and saved.token == client.token:
        save_login(Login(saved.url, issued["token"]))
    if os.environ.get("BASHPAR_TOKEN"):
        say("BASHPAR_TOKEN still holds the old one; set it to the new.", error=True)


@token.command()
def revoke(
    name: Annotated[str, typer.Argument(help="Your own name; an admin may give anyone's.")],
) -> None:
    """Revoke a token, and any unused invite. `bashpar admin readmit` lets its holder back in."""
    with connect() as client:
        own = client.token and client.get(api_path("me"), dict[str, Any])["name"] == name
        if own:
            client.delete(api_path("me", "token"))
    if not own:
        with connect(admin=True) as client:
            client.delete(api_path("entrants", name, "token"))
    say(f"{name} has no token or invite now.")
