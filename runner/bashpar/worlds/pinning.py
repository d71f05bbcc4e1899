"""What a season pins of a world task."""

from functools import cache
from hashlib import sha256
from pathlib import Path

from bashpar.files import parse_toml, validate
from bashpar.kit import dice
from bashpar.seasons.manifest import TaskPin
from bashpar.worlds import builtin
from bashpar.worlds.task import Task

_GAME_HASH = "game_sha256"
_NO_PART_OF_PLAY = {"__init__.py", "bot.py", "reach.py"}


def pin_task(name: str, text: str) -> TaskPin:
    task = parse_toml(text, Task, origin=f"tasks.{name}")
    game = {_GAME_HASH: game_sha256()} if task.world.built_in else {}
    return TaskPin(rules=task.rules, definition=task.model_dump(mode="json") | game)


def pinned_task(pin: TaskPin) -> Task:
    definition = {key: value for key, value in pin.definition.items() if key != _GAME_HASH}
    return validate(definition, Task, origin="the season's task")


def game_has_changed(pin: TaskPin) -> bool:
    """Say whether the built-in world that is installed is another than the season's."""
    return bool(pin.definition.get(_GAME_HASH, game_sha256()) != game_sha256())


@cache
def game_sha256() -> str:
    """Hash the built-in world's source. A manager asks as it starts, so this is what it runs."""
    sources = sorted(Path(builtin.__file__).parent.glob("*.py"))
    played = [Path(dice.__file__), *(path for path in sources if path.name not in _NO_PART_OF_PLAY)]
    return sha256(
        b"".join(sha256(path.read_text("utf-8").encode()).digest() for path in played)
    ).hexdigest()
