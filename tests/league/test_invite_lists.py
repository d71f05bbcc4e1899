"""Lists of people, and the names that they may have."""

import csv
import io
import json
import secrets

import pytest

from bashpar.cli.people import read_people
from bashpar.client.client import api_path
from bashpar.errors import ConflictError, InvalidError
from bashpar.rules.names import appearances, checked_name
from tests.support.bundles import bundle_of, fetch
from tests.support.league import bashpar, solve_course

SHEET = 'Name,E-mail,Tier\nSiobhán O\'Brien,s@example.org,Member\n"Acme, Inc.",a@example.org,\n'


@pytest.mark.parametrize(
    "content",
    [
        SHEET.encode(),
        SHEET.replace("\n", "\r\n").encode("utf-8-sig"),
        SHEET.replace("\n", "\r").encode("cp1252"),
        SHEET.replace(",", "\t").replace("\t Inc", ", Inc").encode("utf-16"),
        ("sep=;\n" + SHEET.replace(",", ";").replace('"Acme; Inc."', "Acme, Inc.")).encode(),
        ("Spring league,,\n,,\n" + SHEET + ",,\n\n").encode(),
    ],
)
def test_a_list_reads_alike_however_it_was_saved(content, tmp_path):
    (path := tmp_path / "people.csv").write_bytes(content)
    people = [(each.name, each.tier) for each in read_people(path)]
    assert people == [("Siobhán O'Brien", "member"), ("Acme, Inc.", "")]


@pytest.mark.parametrize("row", ["Acme, Inc.", '"Acme, Inc."'])
def test_a_lone_column_keeps_its_commas(row, tmp_path):
    (path := tmp_path / "people.csv").write_text(f"name\n{row}\n")
    assert [each.name for each in read_people(path)] == ["Acme, Inc."]


def test_bad_rows_are_all_named_and_no_one_is_invited_until_they_are_mended(club, tmp_path):
    tag, taken, path = secrets.token_hex(3), club.entrant().name, tmp_path / "people.csv"
    good = [f"Siobhán O'Brien {tag},auditor", f'"Acme, Inc. {tag}",']
    bad = [f"a{tag},boss", "=1+1,", taken, f"SIOBHÁN O\u2019BRIEN {tag}", ",admin", f"b{tag},,x"]
    place = {"home": tmp_path, "url": club.url, "token": club.admin.token}
    path.write_text("\n".join(["name,role", *good, *bad]))
    refused = bashpar("invite", "--csv", path, check=False, **place)
    assert refused.returncode == 1
    assert [number for number in range(11) if f"row {number}:" in refused.stderr] == [*range(4, 10)]
    assert tag not in json.dumps(club.admin.get("/v1/entrants", list))

    path.write_text("\n".join(["name,role", *good]))
    listed = json.loads(bashpar("invite", "--csv", path, "--json", **place).stdout)
    assert [each["name"] for each in listed] == [f"Siobhán O'Brien {tag}", f"Acme, Inc. {tag}"]
    rows = csv.DictReader(io.StringIO(bashpar("invite", "--csv", path, **place).stdout))
    tokens = [club.client().post("/v1/join", {"code": row["code"]}, dict)["token"] for row in rows]
    assert [club.client(each).get("/v1/me", dict)["role"] for each in tokens] == [
        "auditor",
        "entrant",
    ]


@pytest.mark.parametrize("name", ["Siobhán O'Brien", "Acme, Inc.", "प्रिया (R&D)"])
def test_such_a_name_goes_wherever_names_go(quick_league, name):
    admin = quick_league.admin
    run = solve_course(quick_league.entrant(name).open_run("one", "ranked", season="tiny"))
    assert bundle_of(admin, run)
    sheet = fetch(admin, "/v1/seasons/tiny/boards/absolute?course=one&format=csv").decode()
    assert name in [row["entrant"] for row in csv.DictReader(io.StringIO(sheet))]
    assert [each["id"] for each in admin.get(api_path("runs", entrant=name), list)] == [run.id]
    assert run.id.encode() in fetch(admin, api_path("seasons", "tiny", "entrants", name)[3:])
    assert (
        admin.request("PATCH", api_path("entrants", name), {"tier": "free"}, dict)["name"] == name
    )


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Ada", "\u0410d\u0430"),
        ("paypal", "paypaI"),
        ("modern", "rnodern"),
        ("Team O", "team 0"),
        ("Acme, Inc.", "Acme Inc"),
        ("O'Brien", "O\u02bcBrien"),
        ("Zoë", "Zo\u0451"),
        ("Bob", "\u0392ob"),
    ],
)
def test_look_alikes_share_an_appearance(one, other):
    assert appearances(checked_name(one)) & appearances(checked_name(other))


def test_names_that_merely_resemble_each_other_do_not():
    names = ["José", "Jose", "Ali", "Alli", "bot-1", "bot-2", "bot1", "v1.1", "v11", "Анна", "Anna"]
    looks = [look for name in names for look in appearances(name)]
    assert len(set(looks)) == len(looks)


def test_no_one_is_invited_under_a_look_alike_or_an_invisible_difference(club):
    tag = secrets.token_hex(3)
    club.entrant(f"joined {tag}")
    club.admin.post("/v1/invites", {"name": f"hoped {tag}"}, dict)
    for name in f"j\u043eined {tag}", f"h\u043eped {tag}", "\u043eperator", "IocaI":
        with pytest.raises(ConflictError, match="could pass for"):
            club.admin.post("/v1/invites", {"name": name}, dict)
    for name in f"joined\u3164 {tag}", f"joined\u200b {tag}", f"joined\ufe0f {tag}", "a\u202eb":
        with pytest.raises(InvalidError):
            club.admin.post("/v1/invites", {"name": name}, dict)
