"""Reads a list of people from a CSV file, as spreadsheets save it."""

import codecs
import csv
import io
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path

from bashpar.cli.output import say
from bashpar.errors import InvalidError, TooLargeError
from bashpar.wire import Person

_MOST_BYTES = 8 << 20
_TITLE_ROWS = 20
_COLUMNS = ("name", "role", "tier")
_SPACES = re.compile("[ \xa0\u202f]+")
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[\r\n]+', re.IGNORECASE)


def read_people(path: Path, encoding: str | None = None) -> list[Person]:
    """Rows are numbered as a spreadsheet shows them. The server judges what they say."""
    text, delimiters = _decode(path, encoding).removesuffix("\x1a"), "\t,;|"
    if declared := _SEPARATOR_LINE.match(text):
        text, delimiters = text[declared.end() :], declared[1]
    headers = [
        (number, row, delimiter)
        for delimiter in delimiters
        for number, row in islice(_rows(path, text, delimiter, strict=False), _TITLE_ROWS)
        if "name" in map(str.lower, row)
    ]
    if not headers:
        raise InvalidError(f"{path}: no header has a column `name`; it may have `role` and `tier`")
    # A lone column is split at tabs, since some locales leave the comma of "Acme, Inc." unquoted.
    header_number, header, delimiter = min(headers, key=lambda each: (each[0], -len(each[1])))
    header = [cell.lower() for cell in header]
    if twice := [column for column in _COLUMNS if header.count(column) > 1]:
        raise InvalidError(f"{path}: row {header_number}: there are two columns `{twice[0]}`")
    if len(header) == 1 and re.search(r'(?m)^"', text):
        delimiter = ","
    people = []
    for number, row in _rows(path, text, delimiter, strict=True):
        if number > header_number and any(row) and [cell.lower() for cell in row] != header:
            cells = dict(zip(header, row, strict=False))
            name, role, tier = (cells.get(column, "") for column in _COLUMNS)
            surplus = any(row[len(header) :])
            people.append(Person(number, name, role.lower(), tier.lower(), surplus))
    if not people:
        raise InvalidError(f"{path}: it lists no one under its header")
    return people


def _decode(path: Path, encoding: str | None) -> str:
    with path.open("rb") as file:
        content = file.read(_MOST_BYTES + 1)
    if len(content) > _MOST_BYTES:
        raise TooLargeError(f"{path}: the limit is {_MOST_BYTES >> 20} MB")
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        raise InvalidError(f"{path}: this is a workbook; save it as CSV")
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return content.decode(encoding or ("utf-16" if is_utf16 else "utf-8")).lstrip("\ufeff")
    except LookupError:
        raise InvalidError(f"there is no encoding {encoding!r}") from None
    except UnicodeError:
        if encoding or is_utf16:
            raise InvalidError(f"{path}: it isn't {encoding or 'UTF-16'} text") from None
    say(f"{path} isn't UTF-8, so it is read as Windows-1252; see --encoding.", error=True)
    return _decode(path, "windows-1252")


def _rows(
    path: Path, text: str, delimiter: str, *, strict: bool
) -> Iterator[tuple[int, list[str]]]:
    # Blanks after a closing quote are harmless, but a strict reader would refuse them.
    text = re.sub(rf'(?<=") +(?=[{re.escape(delimiter)}\r\n]|$)', "", text)
    lines = io.StringIO(text, newline="")
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for number, row in enumerate(reader, start=1):
            yield number, [_SPACES.sub(" ", cell).strip() for cell in row]
    except csv.Error as error:
        raise InvalidError(f"{path}: row {number + 1}: {error}; check its quotes") from None
