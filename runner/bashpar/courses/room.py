"""A room that is ready to play: its code, dials and container are all settled."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from bashpar.courses.manifest import RoomManifest
from bashpar.sandbox.backend import Spec


@dataclass(frozen=True)
class Code:
    """What one referee sandbox loads: the kit, and the sources of one course's rooms."""

    sources: Mapping[str, str]
    image: str | None

    @cached_property
    def digest(self) -> str:
        text = json.dumps([self.sources, self.image], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    @property
    def modules(self) -> Iterable[str]:
        stems = (path.removesuffix(".py").removesuffix("/__init__") for path in self.sources)
        return (stem.replace("/", ".") for stem in stems)


@dataclass(frozen=True)
class Room:
    name: str
    manifest: RoomManifest
    dials: Mapping[str, int]
    code: Code
    spec: Spec
