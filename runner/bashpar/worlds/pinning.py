"""What a season pins of a world task."""

from bashpar.files import parse_toml
from bashpar.seasons.manifest import TaskPin
from bashpar.worlds.task import Task


def pin_task(name: str, text: str) -> TaskPin:
    task = parse_toml(text, Task, origin=f"tasks.{name}")
    return TaskPin(rules=task.rules, definition=task.model_dump(mode="json"))
