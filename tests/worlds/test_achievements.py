import json
import struct

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.errors import InvalidError, TooLargeError
from bashpar.formats.worlds.azerothcore.achievements import MAX_BYTES, read_achievement_points

POINTS = {6: 10, 60: 0, 2144: 50}


def record(achievement, points):
    return [achievement, *[0xFFFFFFFF] * 38, points, *[7] * 22]


def dbc(fields=62):
    records = b"".join(struct.pack("<62I", *record(*pair)) for pair in POINTS.items())
    return b"WDBC" + struct.pack("<4I", 3, fields, 248, 6) + records + b"\0Text\0"


def lines(header, row):
    return header + "".join(row.format(*pair) for pair in POINTS.items())


RECORDS = [{"ID": key, "Title_Lang_enUS": "x", "Points": value} for key, value in POINTS.items()]
EXPORTS = {
    "dbc": dbc(),
    "plain": lines("id,points\n", "{},{}\n").encode(),
    "dbc editor": lines('"ID","Title","Points"\r\n', '"{}","a, ""b""\r\nc","{}"\r\n').encode(),
    "excel, utf-8": lines("Achievement ID,Points\r\n", "{},{}.0\r\n").encode("utf-8-sig")
    + b",\r\n",
    "excel, european": lines("sep=;\nID;Titel;Points\n", "{};Höhle, groß;{}\n").encode("cp1252"),
    "excel, unicode text": lines("Points\tID\r\n", "{1}\t{0}\r\n").encode("utf-16"),
    "old mac": lines("ID,Points\r", "{},{}\r").encode(),
    "by hand": lines("\n", " {}, {} \n\n").encode(),
    "every field": "\n".join(",".join(map(str, record(*p))) for p in POINTS.items()).encode(),
    "json object": json.dumps(POINTS).encode(),
    "json records": json.dumps(RECORDS, indent=2).encode("utf-16"),
    "json table": json.dumps({"table": "achievement", "rows": RECORDS}).encode("utf-8-sig"),
    "json keyed": json.dumps({k: {"points": str(v)} for k, v in POINTS.items()}).encode(),
}


@pytest.mark.parametrize("export", EXPORTS)
def test_every_export_gives_the_same_points(tmp_path, export):
    (tmp_path / "points").write_bytes(EXPORTS[export])
    assert read_achievement_points(tmp_path / "points") == POINTS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no achievements"),
        (b"ID,Points\n", "no achievements"),
        (b"WDBC", "cut short"),
        (dbc()[:300], "cut short"),
        (dbc(fields=31), "31 fields, not 62"),
        (b"ID,Title\n6,Level 10\n", "needs columns named ID and Points"),
        (b"ID,Points\n6,10\n7,ten\n", "line 3: the points must be a whole number, not 'ten'"),
        (b"ID,Points\n6\n", "line 2: the points"),
        (b"6,10\n6,20\n", "achievement 6 already has other points"),
        (b'{"6": -10}', "record 1: the points"),
        (b'{"6": true}', "record 1: the points"),
        (b"[6]", "record 1: must be an object"),
        (b'{"6": 10,}', "not valid JSON"),
        pytest.param(b"[" * 100_000, "recursion", id="nested"),
    ],
)
def test_a_bad_file_is_named_with_its_fault(tmp_path, content, message):
    (tmp_path / "points").write_bytes(content)
    with pytest.raises(InvalidError, match=f"points: .*{message}"):
        read_achievement_points(tmp_path / "points")


def test_missing_and_huge_files_are_refused(tmp_path):
    with pytest.raises(InvalidError, match="No such file"):
        read_achievement_points(tmp_path / "points")
    with (tmp_path / "points").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    with pytest.raises(TooLargeError):
        read_achievement_points(tmp_path / "points")


@settings(derandomize=True, deadline=None)
@given(st.sampled_from(list(EXPORTS.values())), st.integers(0, 60), st.binary(max_size=8))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, content, position, junk):
    path = tmp_path_factory.getbasetemp() / "damaged-points"
    path.write_bytes(content[:position] + junk + content[position + 1 :])
    try:
        points = read_achievement_points(path)
    except InvalidError:
        return
    assert all(type(number) is int and number >= 0 for pair in points.items() for number in pair)
