"""`bashpar runs` and `bashpar trajectory`"""

import sys
from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from bashpar.cli.connection import connect, connect_to_play, every_page
from bashpar.cli.main import new_app
from bashpar.cli.options import AsJson, Limit, Offset, RunId
from bashpar.cli.output import print_json, print_result, print_table, say, scorecard_table
from bashpar.client import Client
from bashpar.client.client import api_path
from bashpar.errors import InvalidError
from bashpar.league.board_view import dollars
from bashpar.league.summary import RunSummary
from bashpar.rules.facts import Mode
from bashpar.tables import Table, ToPar, moment, printable

runs = new_app("List, search, show or delete runs, or save a ledger or bundle.")


@runs.command("list")
def list_runs(
    entrant: str | None = None,
    season: str | None = None,
    course: str | None = None,
    mode: Mode | None = None,
    agent: Annotated[str | None, typer.Option(metavar="NAME[@VERSION]")] = None,
    seed: Annotated[str | None, typer.Option(help="A practice run's.")] = None,
    void: Annotated[bool, typer.Option("--void", help="Only void runs, with causes.")] = False,
    limit: Limit = 20,
    offset: Offset = 0,
    as_json: AsJson = False,
) -> None:
    """List runs, newest first: everyone's ranked ones, and your own practice."""
    wanted = {"entrant": entrant, "season": season, "course": course, "mode": mode}
    wanted |= {"agent": agent, "seed": seed, "status": "void" if void else None}
    none = "There are no such runs."
    print_runs(none, as_json, admin=False, **wanted, limit=limit, offset=offset)


def print_runs(if_none: str, as_json: bool, *, admin: bool, **query: object) -> None:
    with connect(admin=admin) as client:
        found = client.get(api_path("runs", **query), list[RunSummary])
    print_result(found, _runs_table(found) if found else if_none, as_json)


def run_summary(client: Client, run_id: str) -> RunSummary:
    return client.get(api_path("runs", run_id, "summary"), RunSummary)


@runs.command()
def show(run_id: RunId, as_json: AsJson = False) -> None:
    """Show a run's scorecard, its standing, its tokens and cost, and what its audit found."""
    with connect() as client:
        run = run_summary(client, run_id)
        audit = client.get(api_path("runs", run_id, "audit"), dict[str, Any])
    if as_json:
        print_json({**vars(run), "audit": audit})
        return
    agent = run.agent and ", ".join(filter(None, (_agent_name(run.agent), run.agent["model"])))
    facts = {
        "entrant": run.entrant,
        "agent": agent,
        "played": f"{run.course} in {run.season}, {run.mode}, {moment(run.opened_at)}",
        "room": run.room,
        "dials": ", ".join(f"{name}={value}" for name, value in (run.dials or {}).items()),
        "status": run.status + (" (⚠ provider outage)" if run.outage else ""),
        "reason": run.reason,
        "to par": None if run.to_par is None else str(ToPar(run.to_par)),
        "as recorded": _before_rulings(run),
        "standing": _standing(run),
        "repeat of": run.repeat_of,
        "repeated by": run.repeated_by,
        "tokens": run.tokens or (run.reported_tokens and f"{run.reported_tokens}, self-reported"),
        "cost": dollars(run.cost_usd),
        "seed": run.seed,
        "ledger head": run.head,
        "you may see": ", ".join(run.visible).replace("_", " "),
        **{name.replace("_", " "): value for name, value in (run.result or {}).items()},
    }
    say(run.id)
    for name, value in facts.items():
        if value not in (None, ""):
            say(f"  {name:12} {printable(str(value))}")
    if run.card and run.card.rooms:
        say()
        print_table(scorecard_table(run.card))
    for finding in _findings(audit):
        say(printable(finding))
    if run.notice:
        say(f"\nFor admins:\n{run.notice}")


@runs.command()
def search(
    text: str,
    entrant: str | None = None,
    season: str | None = None,
    mode: Mode | None = None,
    limit: Limit = 50,
    as_json: AsJson = False,
) -> None:
    """Find text, in any case, in the commands and outputs of the runs that you may read."""
    with connect() as client:
        matches = client.search(text, limit, entrant=entrant, season=season, mode=mode)
        found = list(islice(matches, limit))
    rows = [(m.run, m.entrant, m.seq, m.kind, " ".join(m.excerpt.split())) for m in found]
    more = f"These are the first {limit}; see --limit." if len(found) == limit else ""
    table = Table(("run", "entrant", "entry", "kind", "text"), rows, caption=more)
    print_result(found, table if found else "No run that you may read holds that text.", as_json)


@runs.command()
def grades(run_id: RunId, as_json: AsJson = False) -> None:
    """For admins and auditors: each attempt's reward at a Harbor task, and the tests' output."""
    with connect(admin=True) as client:
        found = client.get(api_path("runs", run_id, "grades"), list[dict[str, Any]])
    lines = []
    for each in found:
        rewards = ", ".join(f"{name} {value:g}" for name, value in each["rewards"].items())
        facts = "passed" if each["passed"] else "failed", rewards, each["cause"]
        lines.append(f"{each['room']}.{each['attempt']}: {'; '.join(filter(None, facts))}")
        lines += [f"  {line}" for line in each["output"].splitlines()]
    none = "This run has no attempt at a Harbor task."
    print_result(found, map(printable, lines) if found else none, as_json)


@runs.command()
def ledger(
    run_id: RunId,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="Else standard output.")] = None,
) -> None:
    """Save a run's ledger, as JSON Lines."""
    path = api_path("runs", run_id, "ledger")
    with connect() as client:
        if out:
            client.download(path, out)
            return
        for line in client.lines("GET", path):
            if sys.stdout.isatty():
                say(line.decode(errors="replace").rstrip("\n"))
            else:
                sys.stdout.buffer.write(line)


@runs.command()
def bundle(
    run_id: RunId,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="RUN_ID.zip by default.")] = None,
) -> None:
    """Save all that `bashpar audit` needs to check a run offline."""
    _save(run_id, "bundle", out or Path(f"{run_id}.zip"))


def trajectory(
    run: Annotated[str, typer.Argument(help="A run whose ledger you may pull.")],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="RUN.atif.json by default.")
    ] = None,
) -> None:
    """Export a run in the Agent Trajectory Interchange Format, which Harbor reads."""
    _save(run, "trajectory", out or Path(f"{run}.atif.json"))


def _save(run_id: str, what: str, out: Path) -> None:
    with connect() as client:
        client.download(api_path("runs", run_id, what), out)
    say(str(out))


@runs.command()
def delete(
    run_ids: Annotated[list[str] | None, typer.Argument(metavar="[RUN]...")] = None,
    every: Annotated[bool, typer.Option("--all", help="All your practice that is over.")] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Don't ask before --all.")] = False,
) -> None:
    """Delete practice runs of yours for good, to free your disk quota. Spending isn't refunded."""
    if bool(run_ids) == every:
        raise InvalidError("name the runs to delete, or give --all")
    with connect_to_play() as client:
        if not run_ids:
            me = client.get(api_path("me"), dict[str, Any])["name"]
            found = every_page(client, "runs", list[RunSummary], entrant=me, mode="practice")
            run_ids = list(dict.fromkeys(run.id for run in found if run.status != "live"))
            if run_ids and not yes:
                typer.confirm(f"Delete {len(run_ids):,} practice runs?", abort=True, err=True)
        for run_id in run_ids:
            client.delete_run(run_id)
        say(f"Deleted {len(run_ids):,}. Your disk quota is at {client.disk_usage()}.")


def _runs_table(found: list[RunSummary]) -> Table:
    rows = [
        (
            run.id,
            run.entrant,
            _agent_name(run.agent) if run.agent else None,
            f"{run.course}/{run.room}" if run.room not in (None, run.course) else run.course,
            run.seed if run.mode == "practice" else None,
            moment(run.opened_at).removesuffix(" UTC"),
            run.status,
            None if run.to_par is None else ToPar(run.to_par),
            dollars(run.cost_usd),
            run.reason if run.status == "void" else _standing(run),
        )
        for run in found
    ]
    played = "run", "entrant", "agent", "course", "seed", "opened (UTC)"
    return Table((*played, "status", "to par", "cost", ""), rows)


def _agent_name(agent: dict[str, Any]) -> str:
    return f"{agent['name']}@{agent['version']}" if agent["version"] else str(agent["name"])


def _findings(audit: dict[str, Any]) -> list[str]:
    failures = [
        f"Audit failed: {check['name']} {check['subject'] or ''}: {check['detail']}"
        for check in audit["checks"]
        if check["status"] == "failed"
    ]
    rulings = [
        f"Ruled {each['decision']} by {each['admin']}, {moment(each['at'])}: {each['reason']}"
        for each in audit["rulings"]
    ]
    return [*failures, *rulings, *([f"Audit delayed: {audit['delay']}"] if audit["delay"] else [])]


def _before_rulings(run: RunSummary) -> str | None:
    if run.recorded_to_par is None or run.recorded_to_par == run.to_par:
        return None
    return f"{ToPar(run.recorded_to_par)}, before the season's rulings"


def _standing(run: RunSummary) -> str:
    if run.struck:
        return f"struck by ruling {run.struck}"
    if run.publication == "held":
        return "held for a ruling"
    if run.publication == "pending" and run.status != "live":
        return "being audited"
    return run.confirmation or ("repeat" if run.repeat_of else run.mode)
