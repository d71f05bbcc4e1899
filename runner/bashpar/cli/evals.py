"""`bashpar eval`"""

import re
import tempfile
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import typer

from bashpar.cli.agents import build
from bashpar.cli.connection import (
    as_operator,
    connect,
    has_login,
    local_server,
    playing,
    public_url,
)
from bashpar.cli.eval_output import conclude, follow, print_report
from bashpar.cli.options import AsCsv, AsJson, Dials, Season, read_dials
from bashpar.cli.output import print_data, print_json, print_table, require_one_format, say
from bashpar.cli.season import send_draft
from bashpar.cli.view import save_eval
from bashpar.client import Client
from bashpar.client.client import api_path
from bashpar.errors import InvalidError, NotFoundError
from bashpar.rules.eval_tables import cells_table, evals_table
from bashpar.rules.evals import SOLVER, EvalProgress, EvalRequest, Seeds


def _id_option(help: str) -> typer.models.OptionInfo:
    return typer.Option(metavar="ID", help=help)  # type: ignore[no-any-return]


def eval(
    agents: Annotated[
        list[str] | None,
        typer.Argument(metavar="AGENT...", help="A folder, NAME[@VERSION], or `solver`."),
    ] = None,
    models: Annotated[
        list[str] | None, typer.Option("--model", help="Add the built-in agent, on this model.")
    ] = None,
    course: Annotated[str | None, typer.Option(help="`main` by default.")] = None,
    pack: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Rooms or Harbor tasks, played here.")
    ] = None,
    rooms: Annotated[
        list[str] | None, typer.Option("--room", help="Only this room; give it again for more.")
    ] = None,
    whole_course: Annotated[
        bool, typer.Option("--whole-course", help="One run for the course, not for each room.")
    ] = False,
    seeds: Annotated[str | None, typer.Option(help="As in 1-10,17; by default 1-10.")] = None,
    repeats: Annotated[int, typer.Option(min=1, help="Runs of each agent on each instance.")] = 1,
    dials: Dials = None,
    jobs: Annotated[
        int | None, typer.Option("--jobs", "-j", min=1, help="Runs at once; by default 4.")
    ] = None,
    budget_usd: Annotated[float | None, typer.Option(help="Spend no more than this.")] = None,
    season: Season = None,
    detach: Annotated[bool, typer.Option("--detach", help="Print the id and leave.")] = False,
    resume: Annotated[str | None, _id_option("Go on with an eval, and follow it.")] = None,
    show: Annotated[str | None, _id_option("Report on an eval as it stands.")] = None,
    stop: Annotated[str | None, _id_option("Start no more of an eval's runs.")] = None,
    delete: Annotated[str | None, _id_option("Forget an eval; its runs stay.")] = None,
    listing: Annotated[bool, typer.Option("--list", help="List your evals.")] = False,
    atif: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Also save each run's trajectory.")
    ] = None,
    html: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Also save the report as one web page.")
    ] = None,
    as_json: AsJson = False,
    as_csv: AsCsv = False,
) -> None:
    """Play agents on the same rooms and seeds, and say which is better and where each fails.

    The same command again goes on with an eval that was interrupted.
    """
    if sum(map(bool, (agents or models, resume, show, stop, delete, listing))) != 1:
        raise InvalidError(
            "name agents, as in `bashpar eval ./my-agent solver`; or give one of --resume, "
            "--show, --stop, --delete and --list"
        )
    require_one_format(as_json=as_json, as_csv=as_csv)
    if pack and (course or season):
        raise InvalidError("--pack takes the place of --course and --season")
    earlier = resume or show or stop or delete
    if (earlier or listing) and (course or pack or rooms or seeds or dials or repeats > 1):
        raise InvalidError("an eval keeps its rooms and seeds; to play others, start another")
    if html and (detach or delete or listing):
        raise InvalidError("--html saves a report; for an earlier eval, add --show ID")
    if html and not html.parent.is_dir():
        raise InvalidError(f"--html: there is no folder {html.parent}")
    if listing:
        _list(as_json=as_json, as_csv=as_csv)
        return
    if seeds is not None:
        Seeds(seeds)
    with ExitStack() as stack:
        is_local = bool(pack) or not has_login() or bool(earlier and not _is_remote(earlier))
        served = not is_local or local_server() is not None
        if detach and not served:
            raise InvalidError("without a server the eval stops with this command; `bashpar serve`")
        if is_local:
            operator = stack.enter_context(as_operator())
            if pack:
                from bashpar.formats.packs import draft_pack

                season = send_draft(operator, draft_pack(pack, rooms or []), pack="true")
            client = stack.enter_context(playing(operator))
        else:
            client = stack.enter_context(Client())
        if earlier:
            found = client.eval(earlier)
        else:
            entered = [_enter(client, each) for each in agents or ()]
            entered += [_enter_model(client, each) for each in models or ()]
            request = EvalRequest(
                agents=entered,
                course=course,
                rooms=rooms or [],
                whole_course=whole_course,
                seeds=seeds,
                repeats=repeats,
                dials=read_dials(dials),
                concurrency=jobs or EvalRequest.concurrency,
                budget_usd=budget_usd,
                season=season,
            )
            found = client.eval(client.post(api_path("evals"), request, EvalProgress).id)
        if delete:
            found.delete()
            say(f"Deleted the eval {delete}. Its runs stay until `bashpar runs delete`.")
            return
        if stop:
            found.stop()
        elif resume:
            found.resume(concurrency=jobs, budget_usd=budget_usd)
        if detach:
            print_json(found.progress()) if as_json else say(found.id)
            return
        report = found.report() if show or stop else follow(found, served=served)
        if html:
            save_eval(report, html, public_url(client) if served else "")
        if atif:
            say(f"Saved {len(found.save_trajectories(atif)):,} trajectories in {atif}.", error=True)
    if not print_data(report, lambda: cells_table(report), as_json=as_json, as_csv=as_csv):
        print_report(report)
    if not (show or stop):
        conclude(report)


def _list(*, as_json: bool, as_csv: bool) -> None:
    with connect() as client:
        evals = client.get(api_path("evals"), list[EvalProgress])
    if not print_data(evals, lambda: evals_table(evals), as_json=as_json, as_csv=as_csv):
        print_table(evals_table(evals)) if evals else say("You have no evals.")


def _is_remote(eval_id: str) -> bool:
    """An eval on a folder is kept here, whichever server its owner has joined."""
    with Client() as client:
        try:
            client.eval(eval_id).progress()
        except NotFoundError:
            return False
    return True


def _enter(client: Client, agent: str) -> str:
    """Submit a folder, and return the name by which the server knows the agent."""
    from bashpar.agents.hosted.upload import MANIFEST_FILE, pack

    path = Path(agent).expanduser()
    is_folder = "/" in agent or agent.endswith(".zip") or (path / MANIFEST_FILE).is_file()
    if agent == SOLVER or not (is_folder or agent in (".", "..")):
        return agent
    archive, _ = pack(path)
    made = build(client, archive, reuse=True)
    say(f"{agent} is {made.name}@{made.version}.", error=True)
    return f"{made.name}@{made.version}"


def _enter_model(client: Client, model: str) -> str:
    import tomlkit

    from bashpar.agents.hosted.upload import MANIFEST_FILE, pack

    name = re.sub(r"[^A-Za-z0-9_.-]", "-", model)[:40]
    with tempfile.TemporaryDirectory() as folder:
        manifest = {"name": name, "harness": "builtin", "model": model}
        Path(folder, MANIFEST_FILE).write_text(tomlkit.dumps(manifest))
        made = build(client, pack(Path(folder))[0], reuse=True)
    return f"{made.name}@{made.version}"
