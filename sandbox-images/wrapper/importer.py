"""Imports modules from text, so that no code of ours lies in a sandbox's file system."""

from __future__ import annotations

import sys
from importlib.machinery import ModuleSpec

TYPE_CHECKING = False
if TYPE_CHECKING:
    from types import ModuleType


class _Importer:
    def __init__(self, sources: dict[str, str]) -> None:
        self._sources = sources

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        stem = name.replace(".", "/")
        is_package = any(path.startswith(stem + "/") for path in self._sources)
        origin = stem + ("/__init__.py" if is_package else ".py")
        if not is_package and origin not in self._sources:
            return None
        return ModuleSpec(name, self, origin=origin, is_package=is_package)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        origin = str(module.__spec__ and module.__spec__.origin)
        exec(
            compile(self._sources.get(origin, ""), origin, "exec", dont_inherit=True), vars(module)
        )


def install(sources: dict[str, str]) -> None:
    """Make these files, keyed by paths such as `wrapper/main.py`, importable."""
    sys.meta_path.insert(0, _Importer(sources))
