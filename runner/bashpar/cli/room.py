"""`bashpar room`. It works on files and local sandboxes, and needs no server."""

from __future__ import annotations

import shlex
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from bashpar.cli.main import new_app
from bashpar.cli.options import AsJson
from bashpar.cli.output import Part, print_json, print_result, progress_bar, say
from bashpar.content import shipped
from bashpar.errors import InvalidError
from bashpar.tables import Table

if TYPE_CHECKING:
    from bashpar.cli.tasks import TaskReport
    from bashpar.formats.courses.pack import RoomSource

room = new_app("Write, list and prove rooms.")

Pack = Annotated[
    Path | None,
    typer.Option(help="By default the current folder if it has rooms, else the shipped pack."),
]


@dataclass(frozen=True)
class _Report:
    room: str
    passed: bool
    seeds: int
    seconds: float
    problems: list[str]


@room.command()
def new(
    name: str,
    pack: Annotated[Path, typer.Option(help="It is made if need be.")] = Path(),
    as_json: AsJson = False,
) -> None:
    """Write a small working room and its referee into a pack."""
    from bashpar.formats.courses.scaffold import new_room

    paths = [str(path) for path in new_room(pack, name)]
    then = f"Prove it with: bashpar room check {name} --pack {shlex.quote(str(pack))}"
    print_result({"room": name, "files": paths}, [*paths, then], as_json)
    if pack.resolve() == shipped().resolve():
        say(
            "This is the shipped pack, which is open. Keep a holdout's rooms elsewhere.", error=True
        )


@room.command("list")
def list_rooms(
    names: Annotated[
        list[str] | None, typer.Argument(help="Only these rooms, with what each dial means.")
    ] = None,
    pack: Pack = None,
    as_json: AsJson = False,
) -> None:
    """List a pack's rooms, with their goal actions and dials."""
    if tasks := _harbor_pack(pack):
        from bashpar.cli.tasks import list_tasks

        list_tasks(tasks, names or [], as_json)
        return
    sources = _load(pack, names or [])
    listed = [{"name": each.name, **each.manifest.model_dump()} for each in sources]
    print_result(listed, _dials(sources) if names else _overview(sources), as_json)


@room.command()
def check(
    names: Annotated[list[str] | None, typer.Argument(help="Every room by default.")] = None,
    seeds: Annotated[int, typer.Option(min=1, help="At each of low, default and high dials.")] = 10,
    pack: Pack = None,
    calibrate: Annotated[
        bool, typer.Option("--calibrate", help="Instead, show how the room's baseline scores.")
    ] = False,
    dials: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAME=N,...", help="A setting to calibrate; give it once for each setting."
        ),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Prove rooms by playing them. Exits with 1 if any has a problem."""
    import uvloop

    reports: list[_Report] | list[TaskReport]
    if tasks := _harbor_pack(pack):
        from bashpar.cli.tasks import check_tasks

        if calibrate or dials:
            raise typer.BadParameter("Harbor tasks have no dials to calibrate")
        reports = uvloop.run(check_tasks(tasks, names or [], quiet=as_json))
    else:
        sources = _load(pack, names or [])
        if calibrate:
            from bashpar.cli.calibrate import show_calibration

            show_calibration(sources, dials or [], seeds, named=bool(names), as_json=as_json)
            return
        if dials:
            raise typer.BadParameter("--dials goes with --calibrate")
        reports = uvloop.run(_check_each(sources, seeds, quiet=as_json))
    if as_json:
        print_json(reports)
    if not all(report.passed for report in reports):
        raise typer.Exit(1)


def _harbor_pack(pack: Path | None) -> Path | None:
    from bashpar.formats.courses.pack import room_names
    from bashpar.formats.harbor.task import task_folders

    folder = pack or Path()
    return folder if not room_names(folder) and task_folders(folder) else None


def _overview(sources: list[RoomSource]) -> Table:
    rows = []
    for each in sources:
        dials = each.manifest.dials.items()
        ranges = ", ".join(f"{name} {it.low}/{it.default}/{it.high}" for name, it in dials)
        rows.append((each.name, each.manifest.skill, each.manifest.goal.name, ranges))
    return Table(("room", "skill", "goal action", "dials (low/default/high)"), rows)


def _dials(sources: list[RoomSource]) -> Iterator[Part]:
    for each in sources:
        yield f"{each.name}: {each.manifest.title}. {each.manifest.skill}"
        rows = [
            (name, str(dial.low), str(dial.default), str(dial.high), dial.meaning)
            for name, dial in each.manifest.dials.items()
        ]
        yield Table(("dial", "low", "default", "high", "meaning"), rows)


def _load(pack: Path | None, names: list[str]) -> list[RoomSource]:
    from bashpar.formats.courses.pack import load_room, room_names

    packs = [pack] if pack else [each for each in (Path(), shipped()) if room_names(each)]
    if not (known := room_names(packs[0])):
        fix = "make a room with `bashpar room new`"
        raise InvalidError(f"{pack} has no rooms/NAME/room.toml, and no Harbor tasks; {fix}")
    homes = {name: each for each in reversed(packs) for name in room_names(each)}
    return [load_room(homes.get(name, packs[0]), name) for name in names or known]


async def _check_each(sources: list[RoomSource], seeds: int, quiet: bool) -> list[_Report]:
    from bashpar.formats.courses.check import check_room, draft_room, standard_levels
    from bashpar.offline_audit import own_referees
    from bashpar.settings import load_settings

    reports = []
    plays = sum(seeds * len(standard_levels(source.manifest)) for source in sources)
    async with own_referees(load_settings(), "room-check") as referees:
        with progress_bar("checking", plays) as advance:
            for source in sources:
                started = time.monotonic()
                draft = await draft_room(referees().sandboxes.backend, source)
                found = await check_room(referees(), source, draft, seeds=seeds, progress=advance)
                seconds = round(time.monotonic() - started, 1)
                reports.append(_Report(source.name, not found, seeds, seconds, found))
                outcome = "FAILED" if found else f"passed on {seeds} seed{'s' * (seeds > 1)}"
                if not quiet:
                    say("\n  ".join([f"{source.name}: {outcome}", *found]))
    return reports
