"""Achievement points, which a game server keeps in Achievement.dbc and not in its database."""

import codecs
import csv
import io
import json
import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from bashpar.errors import InvalidError, TooLargeError

MAX_BYTES = 32 * 2**20

_DBC_HEADER = struct.Struct("<4s4I")
_DBC_FIELDS = 62
_DBC_RECORD = struct.Struct(f"<{_DBC_FIELDS}I")
_POINTS_FIELD = 39
_ID_NAMES = ("id", "achievementid", "achievement", "entry")
_POINTS_NAMES = ("points", "achievementpoints", "rewardpoints")

_Row = tuple[str, object, object]
"""Where in the file, the achievement's id and its points."""


def read_achievement_points(path: Path) -> dict[int, int]:
    """Map each achievement's id to its points. The content decides the format, not the name.

    The file is Achievement.dbc of client 3.3.5a, or an export of it. A CSV export has ID and Points
    columns, or no header and either those two columns or all 62. A JSON export is a list of such
    records, perhaps inside an object, or an object from id to points.
    """
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InvalidError(f"{path}: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise TooLargeError(f"{path}: over {MAX_BYTES >> 20} MB; export only ID and Points")
    try:
        return _collect(_rows(content))
    except (ValueError, csv.Error, RecursionError) as error:
        raise InvalidError(f"{path}: {error}") from None


def _collect(rows: Iterator[_Row]) -> dict[int, int]:
    table: dict[int, int] = {}
    for place, id_cell, points_cell in rows:
        achievement = _whole(id_cell, f"{place}: the ID")
        points = _whole(points_cell, f"{place}: the points")
        if table.setdefault(achievement, points) != points:
            raise InvalidError(f"{place}: achievement {achievement} already has other points")
    if not table:
        raise InvalidError("no achievements; give Achievement.dbc, or a CSV or JSON export of it")
    return table


def _whole(cell: object, what: str) -> int:
    if match := re.fullmatch(r"([0-9]{1,10})(\.0+)?", str(cell).strip()):
        return int(match[1])
    raise InvalidError(f"{what} must be a whole number, not {str(cell)[:40]!r}")


def _rows(content: bytes) -> Iterator[_Row]:
    if content.startswith(b"WDBC"):
        return _dbc_rows(content)
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    # Only digits and column names matter, so titles in an old code page may be garbled.
    text = content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    return _json_rows(text) if text.lstrip().startswith(("{", "[")) else _csv_rows(text)


def _dbc_rows(content: bytes) -> Iterator[_Row]:
    start = _DBC_HEADER.size
    _, records, fields, record_size, _ = _DBC_HEADER.unpack_from(content.ljust(start, b"\0"))
    end = start + records * record_size
    if len(content) < end:
        raise InvalidError("the file is cut short; copy it again")
    if (fields, record_size) != (_DBC_FIELDS, _DBC_RECORD.size):
        raise InvalidError(
            f"its records have {fields} fields, not {_DBC_FIELDS}; "
            "use Achievement.dbc of client 3.3.5a"
        )
    for number, record in enumerate(_DBC_RECORD.iter_unpack(content[start:end]), start=1):
        yield f"record {number}", record[0], record[_POINTS_FIELD]


def _csv_rows(text: str) -> Iterator[_Row]:
    first_line = text.lstrip().partition("\n")[0]
    delimiter = max(",;\t", key=first_line.count)
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    columns = None
    for cells in reader:
        # Excel reads and writes a leading "sep=;" line.
        if not "".join(cells).strip() or cells[0].startswith("sep="):
            continue
        if columns is None:
            if not (cells[0].strip().isdigit() and len(cells) in (2, _DBC_FIELDS)):
                columns = _find_columns(cells)
                continue
            columns = (0, 1 if len(cells) == 2 else _POINTS_FIELD)
        id_cell, points_cell = (cells[column] if column < len(cells) else "" for column in columns)
        yield f"line {reader.line_num}", id_cell, points_cell


def _json_rows(text: str) -> Iterator[_Row]:
    try:
        document: Any = json.loads(text)
    except json.JSONDecodeError as error:
        raise InvalidError(f"not valid JSON: {error}") from None
    if isinstance(document, dict):
        lists = [value for value in document.values() if isinstance(value, list)]
        document = lists[0] if len(lists) == 1 else _keyed_records(document)
    for number, record in enumerate(document, start=1):
        if not isinstance(record, dict):
            raise InvalidError(f"record {number}: must be an object with ID and Points")
        id_column, points_column = _find_columns(list(record))
        cells = list(record.values())
        yield f"record {number}", cells[id_column], cells[points_column]


def _keyed_records(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    for key, value in document.items():
        yield {"id": key, **(value if isinstance(value, dict) else {"points": value})}


def _find_columns(header: list[str]) -> tuple[int, int]:
    names = [re.sub(r"[^a-z]", "", name.lower()) for name in header]
    ids = [names.index(name) for name in _ID_NAMES if name in names]
    points = [names.index(name) for name in _POINTS_NAMES if name in names]
    if not (ids and points):
        raise InvalidError(f"needs columns named ID and Points, but has {str(header)[:120]}")
    return ids[0], points[0]
