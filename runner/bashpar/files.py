"""Reading the files that people write: seasons, rooms, tasks, agents and prices."""

import difflib
import re
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any, TypeVar

from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError

from bashpar.errors import BashparError, InvalidError, NotFoundError

ModelT = TypeVar("ModelT", bound=BaseModel)

_KEY_PARTS = 16
_WORD_CHARACTERS, _NAME_CHARACTERS = 200, 60
_MISTAKES_SHOWN = 20
# Each kind of string matches even without its end, so that no text is scanned twice.
_STRING_OR_COMMENT = re.compile(
    r'"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}'
    r"|'''(?:[^']|'(?!''))*+'{0,5}"
    r'|"(?:[^"\\\n]|\\.)*+"?'
    r"|'[^'\n]*+'?"
    r"|#[^\n]*+",
    re.DOTALL,
)


class Strict(BaseModel):
    """A table in a hand-written file, where an unknown key is a mistake."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


def matching(pattern: str, in_words: str) -> AfterValidator:
    """Annotate a string that must match a pattern whole. The error says `use {in_words}`."""

    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"{text[:60]!r} is not allowed; use {in_words}")
        return text

    return AfterValidator(check)


def read_text(path: Path) -> str:
    """Return the file's text with plain line ends and no byte-order mark."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise InvalidError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except OSError as error:
        raise InvalidError(f"{path}: {error.strerror}") from None


def read_toml(path: Path, model: type[ModelT]) -> ModelT:
    return parse_toml(read_text(path), model, origin=str(path))


def parse_toml(text: str, model: type[ModelT], *, origin: str) -> ModelT:
    _require_modest(text, origin)
    try:
        table = tomllib.loads(text)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InvalidError(f"{origin}: not valid TOML: {error}{_quote_line(text, error)}") from None
    return validate(table, model, origin=origin)


def validate(data: object, model: type[ModelT], *, origin: str) -> ModelT:
    """Raise InvalidError with one line for each mistake: the file, the key and the fix."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        shown = error.errors()[:_MISTAKES_SHOWN]
        lines = [f"{origin}: {_describe(dict(mistake), model)}" for mistake in shown]
        if more := error.error_count() - len(shown):
            lines.append(f"{origin}: and {more} more")
        raise InvalidError("\n".join(lines)) from None


def suggest(name: str, known: Collection[str], if_none: str = "remove it") -> str:
    """Word the fix for a name that isn't among the known ones."""
    if close := difflib.get_close_matches(name[:_NAME_CHARACTERS], known, n=1):
        return f"did you mean {close[0]!r}?"
    return f"choose from {', '.join(known)}" if known else if_none


def require_known(
    name: str,
    known: Collection[str],
    missing: str,
    error: type[BashparError] = NotFoundError,
    if_none: str = "remove it",
) -> None:
    """`missing` leads up to the name, as in "there is no room"."""
    if name not in known:
        raise error(f"{missing} {name[:_NAME_CHARACTERS]!r}; {suggest(name, known, if_none)}")


def _require_modest(text: str, origin: str) -> None:
    """tomllib's time and memory grow with the square of a key's parts, and of a number's digits."""
    bare = _STRING_OR_COMMENT.sub(lambda found: "\n" * found[0].count("\n"), text)
    for number, line in enumerate(bare.split("\n"), start=1):
        if any(piece.count(".") >= _KEY_PARTS for piece in re.split("[=,]", line)):
            raise InvalidError(f"{origin}: line {number}: the limit is {_KEY_PARTS} parts in a key")
        if any(len(word) > _WORD_CHARACTERS for word in re.findall(r"\w+", line)):
            raise InvalidError(
                f"{origin}: line {number}: the limit for a number or a key is "
                f"{_WORD_CHARACTERS} characters"
            )


def _quote_line(text: str, error: Exception) -> str:
    """Spelled out in ASCII, a curly quote or a no-break space can be seen."""
    found = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(found[1]) - 1] if found else ""
    return f": {line[:100]!a}" if line else ""


def _describe(mistake: dict[str, Any], model: type[BaseModel]) -> str:
    key = ".".join(map(str, mistake["loc"])).removesuffix(".[key]")[:_WORD_CHARACTERS]
    if mistake["type"] == "extra_forbidden":
        schema = model.model_json_schema()
        tables = [schema, *schema.get("$defs", {}).values()]
        known = [name for table in tables for name in table.get("properties", {})]
        close = difflib.get_close_matches(mistake["loc"][-1], known, n=1)
        return f"{key}: unknown key; " + (f"did you mean {close[0]!r}?" if close else "remove it")
    if mistake["type"] == "missing":
        return f"{key}: missing; add it"
    if mistake["type"] in ("model_type", "dict_type") and key:
        return f"{key}: should be a table, as in [{key}]"
    message = mistake["msg"].removeprefix("Value error, ")
    return f"{key}: {message}" if key else str(message)
