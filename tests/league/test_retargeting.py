import tomllib

import pytest

from bashpar.cli.season import freeze_file
from bashpar.errors import ConflictError, InvalidError
from tests.support.league import tiny_course
from tests.support.records import new_season, record_official, record_run

COURSES = {
    "main": tiny_course("riddle", "tally", target_to_par=0),
    "thin": tiny_course("riddle", target_to_par=0, dials={"riddle": {"digits": 30}}),
    "sealed": tiny_course("riddle", holdout=True, target_to_par=0),
}


def test_the_next_season_freezes_with_its_inputs_and_new_dials_published(club, tmp_path):
    season = new_season(club, title="Cup 9", courses=COURSES, rules={"repeat_window_hours": 0})
    for entrant, to_par in zip("abcde", [-6, -6, -5, 0, 20], strict=True):
        record_official(club, season, entrant, to_par)
    record_run(club, season, "only-provisional", 20)
    path = f"/v1/seasons/{season}/retarget"
    with pytest.raises(ConflictError, match="only a closed season"):
        club.admin.get(path, dict)
    club.admin.post(f"/v1/seasons/{season}/close", None, dict)
    with pytest.raises(InvalidError, match="name"):
        club.admin.get(f"{path}?name=Not/A/Name", dict)

    file = tmp_path / "next.toml"
    file.write_text(club.admin.get(path, dict)["definition"])
    name = freeze_file(club.admin, str(file), seeds=0, quiet=True)
    view = club.client().get(f"/v1/seasons/{name}", dict)
    assert (name, view["manifest"]["title"]) == (season.removesuffix("1") + "2", "Cup 10")
    digits = {course: pins["rooms"][0]["dials"]["digits"] for course, pins in view["pins"].items()}
    assert digits == {"main": 25, "thin": 30}

    published = view["manifest"]["retargeted"]
    assert (published["season"], list(published["courses"])) == (season, ["main", "thin"])
    main = published["courses"]["main"]
    assert (main["best_scores"], main["median"], main["step"]) == ([-6, -6, -5, 0, 20], -5, 0.25)
    turn = {"room": "riddle", "dial": "digits", "low": 16, "high": 40, "old": 20, "new": 25}
    assert main["turns"] == [turn | {"carried_in": 0, "carried_on": 0}]


def test_each_appearance_of_a_room_is_turned_from_its_own_dials(club):
    dials = {"riddle:long": {"digits": 28}}
    course = tiny_course("riddle", "riddle:long", target_to_par=0, dials=dials)
    season = new_season(club, courses={"main": course}, rules={"repeat_window_hours": 0})
    for entrant in "abcde":
        record_official(club, season, entrant, -6)
    club.admin.post(f"/v1/seasons/{season}/close", None, dict)
    file = tomllib.loads(club.admin.get(f"/v1/seasons/{season}/retarget", dict)["definition"])
    assert file["courses"]["main"]["dials"] == {
        "riddle": {"digits": 25},
        "riddle:long": {"digits": 35},
    }
