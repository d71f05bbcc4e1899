"""What a season pins of a world task: its file's values, and the built-in world's sources."""

import json
from collections.abc import Callable
from pathlib import Path

from bashpar.content import PACKAGE, shipped
from bashpar.errors import InvalidError
from bashpar.files import parse_toml, read_text, require_known, validate
from bashpar.formats.worlds.task import Task, TaskFile
from bashpar.judging.code import kit_sources
from bashpar.seasons.manifest import TaskPin

_GAME = "game_sha256"


def find_task(season: Path, name: str, task: str) -> Path:
    if task.endswith(".toml"):
        return season.parent / Path(task).expanduser()
    known = {path.stem: path for path in sorted(shipped().glob("seasons/tasks/*.toml"))}
    require_known(task, known, f"{season}: tasks.{name}: no shipped task is named", InvalidError)
    return known[task]


def pin_task(name: str, text: str, keep: Callable[[bytes], str]) -> TaskPin:
    task = parse_toml(text, TaskFile, origin=f"tasks.{name}")
    definition = task.model_dump(mode="json")
    if task.world.built_in:
        definition[_GAME] = keep(json.dumps(game_sources(), sort_keys=True).encode())
    return TaskPin(rules=task.rules, definition=definition)


def pinned_task(pin: TaskPin) -> Task:
    definition = {key: value for key, value in pin.definition.items() if key != _GAME}
    return validate(definition, Task, origin="the season's task")


def pinned_game(pin: TaskPin) -> str:
    """Name the blob that holds a built-in task's `game_sources`, as JSON."""
    return str(pin.definition[_GAME])


def game_sources() -> dict[str, str]:
    """Return the installed built-in world and the kit, by the paths that a sandbox imports."""
    paths = (PACKAGE / "formats/worlds/island/engine").glob("*.py")
    game = {f"bashpar/formats/worlds/island/engine/{path.name}": read_text(path) for path in paths}
    # The manager calls a sandbox at the kit's worker, so the game's takes that one's place.
    game["bashpar/kit/worker.py"] = game.pop("bashpar/formats/worlds/island/engine/worker.py")
    return kit_sources() | game
