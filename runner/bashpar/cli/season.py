"""`bashpar season`"""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from bashpar.cli import amendments, rulings
from bashpar.cli.connection import connect, current_season
from bashpar.cli.main import new_app
from bashpar.cli.options import AsJson
from bashpar.cli.output import print_json, print_table, say
from bashpar.client import Client
from bashpar.client.client import api_path
from bashpar.errors import ConflictError, InvalidError, UnavailableError
from bashpar.tables import Table

if TYPE_CHECKING:
    from bashpar.seasons.pinning import Draft

season = new_app("Freeze, show, amend, close, export or retarget a season.")
for command in rulings.rulings, amendments.amend, amendments.amendments, rulings.withdraw:
    season.command()(command)

SeasonName = Annotated[str | None, typer.Argument(help="The open season by default.")]


def freeze_file(client: Client, name_or_path: str, seeds: int, *, quiet: bool = False) -> str:
    """Send a season's draft to the server, and return the name that it was frozen under."""
    from bashpar.formats.registry import FORMATS
    from bashpar.seasons.definition import find_season
    from bashpar.seasons.pinning import read_draft

    draft = read_draft(find_season(name_or_path), FORMATS)
    return send_draft(client, draft, quiet=quiet, seeds=seeds)


def send_draft(client: Client, draft: "Draft", *, quiet: bool = False, **query: object) -> str:
    send_attachments(client, draft)
    last: dict[str, str] = {}
    for line in client.lines(
        "POST", api_path("seasons", **query), draft.model_dump_json().encode()
    ):
        last = json.loads(line)
        if "progress" in last and not quiet:
            say(last["progress"], error=True)
    if "detail" in last:
        raise InvalidError(last["detail"])
    if "frozen" not in last:
        raise UnavailableError("the server stopped before the season was frozen; see its log")
    return last["frozen"]


def send_attachments(client: Client, draft: "Draft") -> None:
    """Send the server what it lacks of the files that a draft only names."""
    from bashpar.formats.registry import FORMATS

    for name, format in draft.file().formats.items():
        if not (origins := FORMATS[format].attachments(draft.sources[name])):
            continue
        asked = api_path("seasons", "missing-attachments"), {"digests": list(origins)}
        wanted = set(client.post(*asked, dict[str, list[str]])["digests"])
        for origin in sorted({origins[digest] for digest in wanted}):
            for piece in FORMATS[format].read_attachments(origin, wanted):
                client.post(api_path("seasons", "attachments"), piece, str)


@season.command()
def freeze(
    file: Annotated[str, typer.Argument(help="A season's file, or a shipped season's name.")],
    seeds: Annotated[int, typer.Option(min=1, max=1000, help="To prove each room on.")] = 2,
    as_json: AsJson = False,
) -> None:
    """Prove a season's rooms, pin all that decides a score, sign it, and open it."""
    with connect(admin=True) as client:
        name = freeze_file(client, file, seeds)
        _print_season(client.get(api_path("seasons", name), dict[str, Any]), as_json)


@season.command()
def show(name: SeasonName = None, as_json: AsJson = False) -> None:
    """Show a season's rules, pins and commitment, and its secret once it is closed."""
    with connect() as client:
        path = api_path("seasons", name or current_season(client))
        _print_season(client.get(path, dict[str, Any]), as_json)


@season.command()
def close(name: str, as_json: AsJson = False) -> None:
    """Stop new ranked runs. The secret is revealed once repeats, live and held runs are done."""
    with connect(admin=True) as client:
        view = client.post(api_path("seasons", name, "close"), None, dict[str, Any])
    _print_season(view, as_json)


@season.command()
def export(
    name: SeasonName = None,
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="NAME-export.zip by default.")
    ] = None,
    images: Annotated[bool, typer.Option(help="Re-running programs needs them.")] = True,
    sealed: Annotated[
        bool,
        typer.Option("--sealed", help="Include sealed holdouts. Let no entrant have the file."),
    ] = False,
) -> None:
    """Save all that an outside auditor needs: bundles, images and a signed index of runs."""
    with connect(admin=True) as client:
        name = name or current_season(client)
        out = out or Path(f"{name}-export.zip")
        client.download(api_path("seasons", name, "export", images=images, sealed=sealed), out)
    say(str(out))


@season.command()
def retarget(
    closed: Annotated[str, typer.Argument(help="The closed season to start from.")],
    name: Annotated[str | None, typer.Option(help="By default, the number goes up.")] = None,
    out: Annotated[Path | None, typer.Option("--out", "-o", help="NAME.toml by default.")] = None,
    as_json: AsJson = False,
) -> None:
    """Write the next season's file, with the dials turned by how the field scored."""
    with connect(admin=True) as client:
        written = client.get(api_path("seasons", closed, "retarget", name=name), dict[str, Any])
    out = out or Path(f"{written['name']}.toml")
    try:
        with out.open("x", encoding="utf-8") as file:
            file.write(written["definition"])
    except FileExistsError:
        raise ConflictError(f"{out} exists already; move it, or name another with --out") from None
    if as_json:
        print_json({"name": written["name"], "file": str(out), "courses": written["courses"]})
        return
    for course, result in written["courses"].items():
        _print_retarget(course, result)
        say()
    if not written["courses"]:
        say("No course has a target_to_par, so no dial was turned.")
    say(f"Wrote {out}. Its packs and task files are looked for relative to it.")
    say(f"Open it with: bashpar season freeze {out}")


def _print_retarget(course: str, result: dict[str, Any]) -> None:
    field, least = len(result["best_scores"]), result["least_field"]
    if field < least:
        say(f"No change to {course}: it takes {least} official entrants, and had {field}.")
        return
    how = (
        f"Median {result['median']:+g} of {field} entrants, target {result['target']:+g}: "
        f"a step of {result['step']:+.0%}. What falls short of a whole notch is carried into the "
        "next retarget."
    )
    rows = [
        (
            turn["room"],
            turn["dial"],
            f"{turn['low']} to {turn['high']}",
            turn["old"],
            turn["new"],
            f"{turn['carried_on']:+.2f}",
        )
        for turn in result["turns"]
    ]
    print_table(Table(("room", "dial", "range", "old", "new", "carried"), rows, course, how))


def _print_season(view: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(view)
        return
    from bashpar.formats.registry import FORMATS

    manifest = view["manifest"]
    facts = {
        "state": view["state"],
        "waiting for": view["waiting_for"],
        "manifest": view["manifest_sha256"],
        "signer": view["fingerprint"],
        "commitment": manifest["commitment"],
        "secret": view["secret"],
        "image": manifest["image"],
        "ranked play": f"needs {manifest['isolation']}s" if manifest["ranked"] else "none",
        "rules": ", ".join(f"{key}={value}" for key, value in manifest["rules"].items()),
        "tasks": ", ".join(manifest["tasks"]),
        "retargeted": (manifest["retargeted"] or {}).get("season"),
    }
    say(view["name"])
    for name, value in facts.items():
        if value:
            say(f"  {name:12}{value}")
    for name, course in manifest["courses"].items():
        say()
        # A server may have a format that this client lacks, and one of release 0.1.0 names none.
        format, pins = FORMATS.get(course.get("format", "course")), view["pins"].get(name)
        if format and pins and (table := format.pins_table(name, pins)):
            print_table(table)
        if course["holdout_commitment"]:
            secret = view["holdout_secrets"].get(name, "sealed")
            say(
                f"{name} is a holdout. Commitment: {course['holdout_commitment']}. Secret: {secret}"
            )
