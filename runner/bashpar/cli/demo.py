"""`bashpar demo`: scripted agents really play an eval and a small season, which is then audited."""

import shlex
import shutil
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import typer

from bashpar.agents.hosted.upload import pack
from bashpar.audit.tampering import doctor
from bashpar.cli.agents import build
from bashpar.cli.audit import show_audit
from bashpar.cli.boards import fetch_board
from bashpar.cli.connection import playing
from bashpar.cli.eval_output import conclude, print_report
from bashpar.cli.output import print_parts, print_table, say, scorecard_table
from bashpar.cli.season import freeze_file
from bashpar.client import Client, Run
from bashpar.client.client import api_path, receipts_path
from bashpar.content import shipped
from bashpar.errors import ConflictError, UnavailableError
from bashpar.formats.courses.format import SOURCES
from bashpar.formats.courses.pack import RoomSource
from bashpar.formats.courses.scripted import Blunder, solve_course
from bashpar.formats.registry import FORMATS
from bashpar.formats.worlds.figures.reports import task_figures
from bashpar.formats.worlds.figures.tables import task_display
from bashpar.formats.worlds.island.scripted import play_with_bot
from bashpar.home import running_managers
from bashpar.rules.evals import SOLVER
from bashpar.rules.signatures import fingerprint
from bashpar.seasons.definition import find_season
from bashpar.seasons.pinning import read_draft
from bashpar.server import Embedded, embedded_server
from bashpar.settings import load_settings
from bashpar.wire import RunView

_SEASON, _TASK = "demo", "errands"
_AGENT, _ROOM = "examples/agents/guesser", "incident_trace"
_AUDIT_WAIT_S = 120

Plan = dict[str, list[Blunder]] | None
"""The blunders of one ranked run, by room. None repeats the run before it."""

_ENTRANTS: dict[str, list[Plan]] = {
    "script-learner": [{"reconcile": ["guess"] * 10}, None, {}, None],
    "script-steady": [
        {"incident_trace": ["guess", "near_miss"], "parser": ["guess", "guess"]},
        None,
        {"incident_trace": ["near_miss"]},
        None,
    ],
    "script-hasty": [{"incident_trace": ["guess"] * 3}, {"parser": ["guess"]}],
}


def demo() -> None:
    """Play an eval and a small league in the data folder's `demo`, which is made anew."""
    settings = load_settings()
    home = settings.home / "demo"
    _clear(home)
    local = {"home": home, "database_url": None, "blob_url": None, "keep_images": False}
    with (
        embedded_server(settings.model_copy(update=local)) as embedded,
        Client(embedded.url, embedded.operator_token) as admin,
    ):
        service = embedded.service
        say(f"Sandbox: {service.sandboxes().backend.name}. Database: SQLite, in {home}")
        say("Freezing the demo season...")
        freeze_file(admin, _SEASON, seeds=1, quiet=True)
        _show_eval(admin)
        say("\nA league: three scripts and a bot play the season...")
        catastrophic, _, clean, *_ = _play_league(embedded, admin)
        for title, view in ("A clean run", clean), ("A catastrophic run", catastrophic):
            print_parts(["", scorecard_table(view.card, f"{title}: {view.id}")])
        admin.post(api_path("seasons", _SEASON, "close"), None, dict[str, object])
        for name in "growth", "absolute":
            print_parts(["", fetch_board(admin, _SEASON, name).terminal_table()])
        say()
        figures = task_figures(service.database, service.seasons.get(_SEASON).manifest, _TASK)
        print_table(task_display(figures.rows, "time", f"World task: {figures.task.title}"))
        bundle, key = home / "clean-run.zip", service.signer.public_key
        admin.download(api_path("runs", clean.id, "bundle"), bundle)
    _show_audits(bundle, key)
    program = "bashpar" if shutil.which("bashpar") else Path(sys.executable).with_name("bashpar")
    say("\nTo audit that run yourself:")
    say(f"  {shlex.join([str(program), 'audit', str(bundle), '--key', fingerprint(key)])}")
    say("To see this league's site at http://127.0.0.1:8470:")
    say(f"  BASHPAR_HOME={shlex.quote(str(home))} {shlex.quote(str(program))} serve")


def _clear(home: Path) -> None:
    marker = home / "made-by-bashpar-demo"
    if running_managers(home):
        raise ConflictError(f"a server is using {home}; stop it first")
    if marker.exists():
        shutil.rmtree(home)
    if home.exists():
        raise ConflictError(f"{home} isn't the demo's own folder; move it away")
    home.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    home.mkdir(mode=0o700)
    marker.touch()


def _show_eval(admin: Client) -> None:
    say(f"\nAn eval: a script that guesses, against the reference solver, on {_ROOM}...\n")
    with playing(admin) as client:
        agent = build(client, pack(shipped() / _AGENT)[0])
        report = client.start_eval(agent.name, SOLVER, rooms=[_ROOM], seeds="1-12").wait()
    print_report(report)
    conclude(report)


def _play_league(embedded: Embedded, admin: Client) -> list[RunView]:
    """Return every run, once it is published, in the order of _ENTRANTS."""
    sources = SOURCES.validate_json(read_draft(find_season(_SEASON), FORMATS).sources["main"])

    def play(name: str) -> list[RunView]:
        code = admin.post(api_path("invites"), {"name": name}, dict[str, object])["code"]
        token = admin.post(api_path("join"), {"code": code}, dict[str, object])["token"]
        with Client(embedded.url, str(token)) as client:
            if name in _ENTRANTS:
                runs = _play_course(client, _ENTRANTS[name], sources)
            else:
                runs = [client.open_run(_TASK, "ranked")]
                play_with_bot(runs[0])
            return [_published(run) for run in runs]

    with ThreadPoolExecutor() as threads:
        return [view for views in threads.map(play, [*_ENTRANTS, "script-bot"]) for view in views]


def _play_course(client: Client, plans: list[Plan], sources: list[RoomSource]) -> list[Run]:
    runs: list[Run] = []
    for plan in plans:
        runs.append(
            client.open_run("main", "ranked", repeat_of=runs[-1].id if plan is None else None)
        )
        solve_course(runs[-1], sources, plan)
    return runs


def _published(run: Run) -> RunView:
    deadline = time.monotonic() + _AUDIT_WAIT_S
    while (view := run.view()).publication == "pending" and time.monotonic() < deadline:
        time.sleep(0.2)
    receipts_path(run.id).unlink()
    if view.status == "void" or view.publication != "published":
        raise UnavailableError(f"run {run.id} is {view.status}, {view.publication}: {view.reason}")
    return view


def _show_audits(bundle: Path, key: str) -> None:
    say(f"\nThe season is closed. Auditing the clean run offline, from {bundle.name}:")
    genuine = show_audit(bundle, key=key)
    doctored = bundle.with_name("doctored-run.zip")
    say(f"\nNow a doctored copy, with {doctor(bundle, doctored)}:")
    if (genuine, show_audit(doctored, key=key)) != (0, 1):
        raise typer.Exit(1)
