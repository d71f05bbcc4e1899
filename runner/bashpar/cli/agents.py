"""`bashpar agent`"""

import contextlib
import os
import sys
import time
from pathlib import Path
from typing import Annotated

import msgspec
import typer

from bashpar.agents.hosted.shapes import AgentView, BuildEvent, LogPage, ShellCommand, ShellReply
from bashpar.cli.agent_log import LogPrinter
from bashpar.cli.connection import connect, connect_to_play, every_page, has_server
from bashpar.cli.main import new_app
from bashpar.cli.options import (
    AsJson,
    Dials,
    Ranked,
    Room,
    RunId,
    Season,
    Seed,
    Yes,
    mode_of,
    read_dials,
)
from bashpar.cli.output import print_json, print_result, print_table, say, scorecard_table
from bashpar.cli.ranked import warn_of_baseline, worth_repeating
from bashpar.cli.runs import run_summary
from bashpar.cli.typed import typed_lines
from bashpar.client import Client
from bashpar.client.client import api_path
from bashpar.errors import BashparError, InvalidError, UnavailableError, error_for
from bashpar.league.board_view import dollars
from bashpar.league.summary import RunSummary
from bashpar.tables import Table, moment, printable
from bashpar.wire import OpenRequest, RunView

agent = new_app("Submit and run a hosted agent.")

_POLL_S = 0.5
_AGENT = typer.Argument(help="NAME for its newest version, or NAME@VERSION.")


@agent.command()
def submit(
    folder: Annotated[Path, typer.Argument(help="It holds agent.toml.")] = Path(),
    as_json: AsJson = False,
) -> None:
    """Upload an agent, build it, and keep it as a new version."""
    from bashpar.agents.hosted.upload import pack

    archive, left_out = pack(folder)
    if left_out:
        say(f"Left out: {', '.join(left_out[:10])}", error=True)
    with connect_to_play() as client:
        made = build(client, archive)
    ready = f"{made.name}@{made.version} is ready ({made.sha256[:16]})."
    print_result(made, f"{ready}\nPractise with: bashpar agent run {made.name}", as_json)


def build(client: Client, archive: bytes, *, reuse: bool = False) -> AgentView:
    """Submit an agent, with its build's output on stderr."""
    for line in client.lines("POST", api_path("agent-builds", reuse=reuse), archive):
        event = msgspec.json.decode(line, type=BuildEvent)
        print(printable(event.output, multiline=True), end="", file=sys.stderr, flush=True)
        if event.agent:
            return event.agent
        if event.status and event.problem:
            raise error_for(event.status, event.problem.encode())
    raise UnavailableError("the server stopped in the middle of the build; submit again")


@agent.command()
def shell(
    name: Annotated[str, _AGENT],
    command: Annotated[str | None, typer.Option("--command", "-c", help="Run only this.")] = None,
) -> None:
    """Open your agent's container, and run each line that you type in it. Nothing is kept."""
    exit_code: int | None = 0
    with connect_to_play() as client:
        opened = client.post(api_path("agents", name, "shell"), None, ShellReply)
        path = api_path("agent-shells", opened.shell)
        try:
            if command is None and not sys.stdin.isatty():
                # What is piped in is one script.
                command = sys.stdin.read()
            for each in typed_lines(f"{name}$ ") if command is None else [command]:
                reply = client.post(path, ShellCommand(each), ShellReply)
                print(printable(reply.output, multiline=True), end="", flush=True)
                if reply.truncated:
                    say("[bashpar] the output was cut short", error=True)
                if (exit_code := reply.exit_code) is None:
                    say("[bashpar] the command was killed at its time limit", error=True)
        finally:
            with contextlib.suppress(BashparError):
                client.delete(path)
    raise typer.Exit(1 if exit_code is None else exit_code)


@agent.command("list")
def list_agents(as_json: AsJson = False) -> None:
    """List the versions of your agents; for an admin, everyone's."""
    with connect() as client:
        agents = every_page(client, "agents", list[AgentView])
    rows = [
        (
            each.entrant,
            f"{each.name}@{each.version}",
            each.harness,
            each.model,
            each.effort,
            each.sha256[:16],
            moment(each.submitted_at),
        )
        for each in agents
    ]
    columns = "entrant", "agent", "harness", "model", "effort", "hash", "submitted"
    print_result(agents, Table(columns, rows), as_json)


@agent.command()
def source(
    reference: Annotated[str, typer.Argument(metavar="[ENTRANT/]AGENT[@VERSION]")],
    out: Annotated[Path | None, typer.Option("--out", "-o", help="AGENT.zip by default.")] = None,
) -> None:
    """Save an agent's zip as it was uploaded. Admins and auditors can have anyone's."""
    entrant, _, name = reference.rpartition("/")
    with connect() as client:
        if not entrant:
            agents = every_page(client, "agents", list[AgentView])
            owners = {a.entrant for a in agents if name in (a.name, f"{a.name}@{a.version}")}
            if len(owners) != 1:
                raise InvalidError(
                    f"{len(owners) or 'no'} entrants have an agent {name[:60]!r}; "
                    "give ENTRANT/AGENT, as `bashpar agent list` shows them"
                )
            entrant = owners.pop()
        out = out or Path(f"{name}.zip")
        client.download(api_path("entrants", entrant, "agents", name, "source"), out)
    say(str(out))


@agent.command()
def nominate(
    name: Annotated[str | None, _AGENT] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Enter your latest submission.")] = False,
    as_json: AsJson = False,
) -> None:
    """Choose the agent that plays holdouts and heats for you, or without a name, show it."""
    if name is not None and clear:
        raise InvalidError("give an agent's name or --clear, not both")
    with connect_to_play() as client:
        if clear:
            client.withdraw_nomination()
        chosen = client.nomination() if name is None else client.nominate(name)
    why = f"you nominated {chosen.nominated}" if chosen.nominated else "your latest submission"
    text = f"A round that starts now enters {chosen.agent}: {why}."
    if chosen.unfit:
        text = f"Only heats would enter {chosen.agent} ({why}): {chosen.unfit}."
    print_result(chosen, text, as_json)


@agent.command()
def delete(version: Annotated[str, typer.Argument(metavar="NAME@VERSION")]) -> None:
    """Delete a version of your agent that no run or schedule uses."""
    with connect_to_play() as client:
        client.delete_agent(version)
        say(f"Deleted {version}. Your disk quota is at {client.disk_usage()}.")


@agent.command()
def run(
    name: Annotated[str, _AGENT],
    course: Annotated[str, typer.Option(help="A course or a world task.")] = "main",
    ranked: Ranked = False,
    repeat: Annotated[bool, typer.Option("--repeat", help="Then make its A/A repeat.")] = False,
    repeat_of: Annotated[str | None, typer.Option(help="A ranked run to confirm.")] = None,
    seed: Seed = None,
    room: Room = None,
    dials: Dials = None,
    season: Season = None,
    detach: Annotated[bool, typer.Option("--detach", help="Print the id and leave.")] = False,
    yes: Yes = False,
    as_json: AsJson = False,
) -> None:
    """Have the server play a run with your agent, and follow its log."""
    if repeat and (detach or repeat_of or not ranked):
        raise InvalidError(
            "--repeat needs --ranked, and goes with neither --detach nor --repeat-of"
        )
    if detach and not has_server():
        raise InvalidError("without a server the run ends with this command; start `bashpar serve`")
    nonce = os.urandom(16).hex() if ranked else None
    mode = mode_of(ranked)
    request = OpenRequest(course, mode, seed, nonce, repeat_of, season, room, read_dials(dials))
    with connect_to_play() as client:
        if ranked and not repeat_of:
            warn_of_baseline(client, course, season, yes=yes)
        runs = [_play(client, name, request, detach=detach, quiet=as_json)]
        if repeat and worth_repeating(runs[0]):
            again = OpenRequest(repeat_of=runs[0].id)
            runs.append(_play(client, name, again, detach=False, quiet=as_json))
    if as_json:
        print_json(runs if repeat else runs[0])
    elif detach:
        say(runs[0].id)
    if runs[-1].status == "void":
        raise typer.Exit(1)


@agent.command()
def logs(
    run_id: RunId,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Until the run ends.")] = False,
    as_json: AsJson = False,
) -> None:
    """Show what your agent printed in a run."""
    with connect() as client:
        if as_json:
            print_json(client.get(api_path("runs", run_id, "agent-log"), LogPage))
        elif follow:
            _follow(client, run_id, LogPrinter(client, run_id))
        else:
            LogPrinter(client, run_id).print_more(last=True)


def _play(
    client: Client, name: str, request: OpenRequest, *, detach: bool, quiet: bool
) -> RunSummary:
    run_id = client.post(api_path("agents", name, "runs"), request, RunView).id
    if detach:
        return run_summary(client, run_id)
    say(f"Run {run_id} has started.", error=True)
    try:
        is_claude = (run_summary(client, run_id).agent or {}).get("harness") == "claude-code"
        log = None if quiet else LogPrinter(client, run_id, condense=is_claude)
        summary = _follow(client, run_id, log)
    except KeyboardInterrupt:
        if has_server():
            say(f"\nThe run goes on: bashpar agent logs --follow {run_id}", error=True)
        raise
    if not quiet:
        _print_outcome(summary)
    return summary


def _follow(client: Client, run_id: str, log: LogPrinter | None) -> RunSummary:
    while True:
        # Asked first, since the log is complete by the time that the run is over.
        summary = run_summary(client, run_id)
        if log:
            log.print_more(last=summary.status != "live")
        if summary.status != "live":
            return summary
        time.sleep(_POLL_S)


def _print_outcome(summary: RunSummary) -> None:
    say()
    if summary.card and summary.card.rooms:
        print_table(scorecard_table(summary.card, f"run {summary.id}"))
    if result := summary.result:
        met = "met" if result["met"] else "not met"
        say(f"The goal was {met}: level {result['level']}, {result['xp_earned']:,} XP.")
    say(f"{summary.status}{' ⚠' * bool(summary.outage)}: {summary.reason}")
    if summary.tokens:
        say(f"{summary.tokens:,} tokens, for {dollars(summary.cost_usd) or 'an unknown price'}.")
