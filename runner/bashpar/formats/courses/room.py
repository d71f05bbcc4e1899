"""A room that is ready to play: its code, dials and container are all settled."""

from collections.abc import Mapping
from dataclasses import dataclass

from bashpar.formats.courses.manifest import RoomManifest
from bashpar.judging.code import Code
from bashpar.sandbox.backend import Spec


@dataclass(frozen=True)
class Room:
    name: str
    manifest: RoomManifest
    dials: Mapping[str, int]
    code: Code
    spec: Spec
    withdrawn: bool = False
    """Any attempt clears it, so that nobody is kept from the rooms behind it."""
    file_by_file: bool = True
    """How its large states are stored. If not so, one blob holds each, up to 32 MB."""
    label: str = ""

    @property
    def title(self) -> str:
        return self.manifest.title

    @property
    def goal(self) -> str:
        return self.manifest.goal.name
