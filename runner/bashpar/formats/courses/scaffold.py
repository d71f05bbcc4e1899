"""`room new`: writes a small working room and its referee into a pack."""

import keyword
import re
from pathlib import Path
from string import Template

from bashpar.errors import ConflictError, InvalidError
from bashpar.files import read_text

_TEMPLATES = Path(__file__).parent / "template"
# Short enough that the goal's name, which is made from it, is a valid identifier too.
_NAME = re.compile(r"[a-z][a-z0-9_]{0,39}")


def new_room(pack: Path, name: str) -> list[Path]:
    """Return the files written. The pack's folder is made if need be, and nothing is replaced."""
    if not _NAME.fullmatch(name) or keyword.iskeyword(name):
        raise InvalidError(
            f"{name!r} can't name a room; use up to 40 lower-case letters, digits and underscores, "
            "starting with a letter, and no Python keyword"
        )
    folder, referee = pack / "rooms" / name, pack / "referees" / f"{name}.py"
    for path in (folder, referee):
        if path.exists():
            raise ConflictError(f"{path} exists already; pick another name, or move it away")
    paths = {file: folder / file for file in ("room.toml", "generator.py", "solver.py", "wrong.py")}
    paths["referee.py"] = referee
    try:
        for file, path in paths.items():
            text = Template(read_text(_TEMPLATES / f"{file}.in")).substitute(name=name)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InvalidError(f"{error.filename}: {error.strerror}; pick another folder") from None
    return list(paths.values())
