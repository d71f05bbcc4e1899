"""`bashpar admin`"""

from typing import Annotated, Any, Literal

import typer

from bashpar.cli import rulings
from bashpar.cli.accounts import Days, print_invite
from bashpar.cli.connection import connect, current_season
from bashpar.cli.main import new_app
from bashpar.cli.options import AsJson, Limit, Offset, Role, RunId, Season, Tier
from bashpar.cli.output import print_json, print_result, say
from bashpar.cli.runs import print_runs
from bashpar.client.client import api_path
from bashpar.errors import InvalidError
from bashpar.rules.review import Review
from bashpar.tables import Table, moment, printable
from bashpar.wording import counted

admin = new_app("Manage entrants, settle held runs, and read the admins' log.")
_STRIKE = "Take a run or an entrant off the ranks. They stay listed."
admin.command("strike", help=_STRIKE)(rulings.strike_or_lift)
admin.command("lift", help="Lift a strike.")(rulings.strike_or_lift)
admin.command()(rulings.move_baseline)


@admin.command()
def review(season: Season = None, as_json: AsJson = False) -> None:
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


@admin.command()
def entrants(as_json: AsJson = False) -> None:
    """List everyone who has joined or holds an invite."""
    with connect(admin=True) as client:
        people = client.get(api_path("entrants"), list[dict[str, Any]])
    rows = [
        (
            each["name"],
            each["role"],
            each["tier"],
            each["joined_at"] and moment(each["joined_at"]),
            each["has_token"],
            each["invited_until"] and moment(each["invited_until"]),
        )
        for each in people
    ]
    columns = "name", "role", "tier", "joined", "token", "invite expires"
    print_result(people, Table(columns, rows), as_json)


@admin.command("set")
def set_account(
    name: str, role: Role | None = None, tier: Tier | None = None, as_json: AsJson = False
) -> None:
    """Change someone's role or tier."""
    if not role and not tier:
        raise InvalidError("say what to change, with --role or --tier")
    with connect(admin=True) as client:
        change = {"role": role, "tier": tier}
        now = client.request("PATCH", api_path("entrants", name), change, dict[str, str])
    print_result(now, f"{now['name']}: {now['role']}, {now['tier']} tier", as_json)


@admin.command()
def readmit(name: str, days: Days = 14, as_json: AsJson = False) -> None:
    """Make a code for someone whose token is lost or revoked. They keep their runs."""
    with connect(admin=True) as client:
        made = client.post(api_path("entrants", name, "readmit"), {"days": days}, dict[str, Any])
        print_invite(client, made, as_json)


@admin.command()
def live(limit: Limit = 1000, as_json: AsJson = False) -> None:
    """List the runs that are being played, or are waiting for their audit."""
    none = "No run is live or being audited."
    print_runs(none, as_json, admin=True, publication="pending", limit=limit)


@admin.command()
def held(limit: Limit = 1000, as_json: AsJson = False) -> None:
    """List the runs that failed their audit and wait for `bashpar admin settle`."""
    print_runs("No run is held.", as_json, admin=True, publication="held", limit=limit)


@admin.command()
def settle(
    run_id: RunId,
    decision: Literal["cap", "uphold", "void", "recheck"],
    reason: Annotated[str, typer.Option(help="It is signed and published with the run.")],
    as_json: AsJson = False,
) -> None:
    """Rule on a held or disputed run. `bashpar runs show` says what its audit found.

    \b
    cap      A room whose pass didn't reproduce scores the cap.
    uphold   Only failed attempts are in dispute, and they stand.
    void     The fault was the server's own.
    recheck  Audit it again, and reopen any automatic ruling.
    """
    with connect(admin=True) as client:
        ruling = {"decision": decision, "reason": reason}
        report = client.post(api_path("runs", run_id, "ruling"), ruling, dict[str, Any])
    print_result(report, f"Ruled {decision}. {run_id} is now {report['publication']}.", as_json)


@admin.command()
def log(limit: Limit = 50, offset: Offset = 0, as_json: AsJson = False) -> None:
    """Show what admins have done, newest first."""
    with connect(admin=True) as client:
        path = api_path("admin", "log", limit=limit, offset=offset)
        actions = client.get(path, list[dict[str, Any]])
    columns = ("admin", "action", "details", "outcome")
    rows = [(moment(each["at"]), *(each[name] for name in columns)) for each in actions]
    print_result(actions, Table(("time", *columns), rows), as_json)
