"""The sources that a season pins, and that a sandbox loads."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property

from bashpar.content import PACKAGE
from bashpar.files import read_text


@dataclass(frozen=True)
class Code:
    """What one referee sandbox loads: the kit, and the sources of one course's rooms."""

    sources: Mapping[str, str]
    image: str | None

    @cached_property
    def digest(self) -> str:
        text = json.dumps([self.sources, self.image], sort_keys=True)
        return hashlib.sha256(text.encode()).hexdigest()

    def patched(self, files: Mapping[str, str]) -> "Code":
        return Code({**self.sources, **files}, self.image)

    @property
    def modules(self) -> Iterable[str]:
        stems = (path.removesuffix(".py").removesuffix("/__init__") for path in self.sources)
        return (stem.replace("/", ".") for stem in stems)


def kit_sources() -> dict[str, str]:
    """Return the installed kit, which is pinned beside the rooms that import it."""
    paths = sorted((PACKAGE / "kit").glob("*.py"))
    return {f"bashpar/kit/{path.name}": read_text(path) for path in paths}
