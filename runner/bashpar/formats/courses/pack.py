"""Reads rooms from a pack: any folder with `rooms/` and `referees/` in it."""

import ast
import gc
import sys
from collections.abc import Iterator
from pathlib import Path

from pydantic import ConfigDict, Field

from bashpar.errors import InvalidError
from bashpar.files import Strict, read_text, read_toml, require_known, validate
from bashpar.formats.courses.manifest import Identifier, RoomManifest


class RoomSource(Strict):
    """All of a room, as text that can be sent to a server."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    name: Identifier
    manifest: RoomManifest
    sources: dict[str, str]
    """The generator, the referee and all that they import from the pack."""
    solvers: dict[str, str]
    """Never pinned, bundled or shown."""
    image: dict[str, bytes] = Field(default_factory=dict)
    """The build context of its own image, if it has one."""

    @property
    def has_solver(self) -> bool:
        """Without one, the room is proved with its planted answer, and has a baseline."""
        return f"rooms/{self.name}/solver.py" in self.solvers

    @property
    def has_baseline(self) -> bool:
        return f"rooms/{self.name}/baseline.py" in self.solvers


def room_names(pack: Path) -> list[str]:
    return sorted(path.parent.name for path in pack.glob("rooms/*/room.toml"))


def load_room(pack: Path, name: str) -> RoomSource:
    fix = "make one with `bashpar room new`"
    require_known(name, room_names(pack), f"{pack / 'rooms'}: no room named", InvalidError, fix)
    folder = pack / "rooms" / name
    needed = {
        f"rooms/{name}/generator.py": "generate(dice, dials)",
        f"referees/{name}.py": "judge(instance, submission)",
    }
    if not (folder / "baseline.py").is_file():
        needed[f"rooms/{name}/solver.py"] = "solve(brief, step)"
    for path, function in needed.items():
        if not (pack / path).is_file():
            raise InvalidError(f"{pack / path}: missing; add it, with a function {function}")
    solvers = [path for path in sorted(folder.glob("*.py")) if _is_solver(path)]
    room = {
        "name": name,
        "manifest": read_toml(folder / "room.toml", RoomManifest),
        "sources": _with_imports(pack, [f"rooms/{name}/generator.py", f"referees/{name}.py"]),
        "solvers": {path.relative_to(pack).as_posix(): read_text(path) for path in solvers},
        "image": _image_context(folder / "image") or _image_context(pack / "image"),
    }
    return validate(room, RoomSource, origin=str(folder))


def parse_python(source: str, *, origin: str) -> ast.Module:
    # Python 3.11 fails with a SystemError if a collection lets another thread parse meanwhile.
    gc.disable()
    try:
        return ast.parse(source)
    except SyntaxError as error:
        raise InvalidError(f"{origin}:{error.lineno}: {error.msg}") from None
    finally:
        gc.enable()


def _is_solver(path: Path) -> bool:
    return path.stem in ("solver", "wrong", "baseline") or path.stem.startswith("solver_")


def _image_context(folder: Path) -> dict[str, bytes]:
    if not (folder / "Dockerfile").is_file():
        return {}
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def _with_imports(pack: Path, roots: list[str]) -> dict[str, str]:
    sources: dict[str, str] = {}
    while roots:
        path = roots.pop()
        if path not in sources:
            sources[path] = read_text(pack / path)
            roots += _imported_files(pack, path, sources[path])
    return dict(sorted(sources.items()))


def _imported_files(pack: Path, path: str, source: str) -> Iterator[str]:
    for node in ast.walk(parse_python(source, origin=str(pack / path))):
        if not isinstance(node, ast.Import | ast.ImportFrom):
            continue
        where = f"{pack / path}:{node.lineno}"
        if isinstance(node, ast.ImportFrom) and node.level:
            raise InvalidError(f"{where}: a relative import; write `from rooms.NAME import ...`")
        prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
        for module in (prefix + alias.name for alias in node.names):
            parts = module.split(".")
            if parts[0] in sys.stdlib_module_names or parts[:2] == ["bashpar", "kit"]:
                continue
            stems = ["/".join(parts[:length]) for length in range(1, len(parts) + 1)]
            files = [stem + suffix for stem in stems for suffix in (".py", "/__init__.py")]
            files = [file for file in files if (pack / file).is_file()]
            if not files or any(_is_solver(pack / file) for file in files):
                raise InvalidError(
                    f"{where}: {module} can't be pinned; import only the standard library, "
                    "bashpar.kit, and this pack's modules other than solvers"
                )
            yield from files
