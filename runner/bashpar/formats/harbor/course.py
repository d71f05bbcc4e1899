"""What a season pins of a course of Harbor tasks."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import msgspec

from bashpar.files import Strict
from bashpar.formats.harbor.grading import Grade
from bashpar.formats.harbor.pin import Carry, Container, Pin
from bashpar.runs.shell import SHELL_TOOLS
from bashpar.sandbox.sandbox import OUTPUT_BYTES
from bashpar.seasons.course import Course, Timing
from bashpar.seasons.manifest import Manifest
from bashpar.seasons.pinning import Digest, ReadBlob
from bashpar.store import trees
from bashpar.store.blobs import Blobs
from bashpar.wire import Tool

SUBMIT = Tool(
    "submit",
    "Have your work graded, as it stands. It takes no arguments, and says only pass or fail.",
    {"type": "object", "properties": {}, "additionalProperties": False},
    goal=True,
)
_BASH = (
    "Run a command in a new shell in the task's folder, with no stdin. Returns stdout and stderr "
    f"together, up to {OUTPUT_BYTES >> 20} MB. Background processes live on."
)
TOOLS = [
    *(replace(each, description=_BASH) if each.name == "bash" else each for each in SHELL_TOOLS),
    SUBMIT,
]
_LARGEST_SNAPSHOTS_A_ROOM = 2


class TaskRoom(Strict):
    """What the agent in the room can see anyway. All else is in the pin, which names the tests."""

    name: str
    status: Literal["proven", "unproven", "flaky", "free"]
    brief: str
    container: Container
    agent_user: str | None
    time_limit_s: float | None
    carry: Carry
    verifier_image: str
    pin_sha256: Digest

    @property
    def title(self) -> str:
        return self.name

    @property
    def goal(self) -> str:
        return SUBMIT.name

    @property
    def image(self) -> str:
        return self.container.image

    def pin(self, blobs: Blobs) -> Pin:
        """It blocks."""
        return Pin.model_validate_json(blobs.get(self.pin_sha256))


class TaskPins(Strict):
    rooms: list[TaskRoom]
    sources: dict[str, str]
    """The hash of each task's tests."""


class Graded(msgspec.Struct, frozen=True):
    """The blob that a verdict names as its `outputs`."""

    salt: str
    """The entrant sees this blob's hash, and could otherwise try out rewards against it."""
    grade: Grade


@dataclass(frozen=True, kw_only=True)
class TaskCourse(Course):
    rooms: Sequence[TaskRoom]

    def grading_blobs(self, room: int, blobs: Blobs) -> set[str]:
        task = self.rooms[room]
        return {task.pin_sha256, *task.pin(blobs).grading_blobs(blobs)}


def load_course(manifest: Manifest, name: str, read_blob: ReadBlob) -> TaskCourse:
    digest = manifest.courses[name].pins_sha256
    pins = TaskPins.model_validate_json(read_blob(digest))
    return TaskCourse(
        timing=Timing(manifest.rules.run_seconds, manifest.rules.idle_seconds),
        rooms=pins.rooms,
        fixed_rooms={room.name for room in pins.rooms},
        tools=TOOLS,
        pins=pins,
        sources=pins.sources,
        blobs={digest},
        images={image for room in pins.rooms for image in (room.image, room.verifier_image)},
        file_by_file=True,
        snapshot_bytes=len(pins.rooms) * _LARGEST_SNAPSHOTS_A_ROOM * trees.MAX_BYTES,
    )
