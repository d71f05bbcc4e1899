"""A holdout's sources reach entrants through no other course while it can be played."""

import secrets
import shutil

import pytest

from bashpar.errors import ConflictError, InvalidError
from tests.support.hosted import book, submit
from tests.support.league import TINY, eventually
from tests.support.records import new_season


@pytest.fixture
def private(tmp_path):
    """A course whose one generator nobody has seen."""
    shutil.copytree(TINY, tmp_path / "pack")
    with (tmp_path / "pack/rooms/riddle/generator.py").open("a") as source:
        source.write(f"# {secrets.token_hex(8)}\n")
    return {"rooms": ["riddle"], "packs": [str(tmp_path / "pack")]}


def with_holdouts(league, course, *names):
    return new_season(league, courses=dict.fromkeys(names, course | {"holdout": True}))


def retire(league, season, course="finals"):
    return league.admin.post(f"/v1/seasons/{season}/holdouts/{course}/retire", None, dict)


def close(league, season):
    league.admin.post(f"/v1/seasons/{season}/close", None, dict)


def test_a_holdout_is_not_retired_while_another_season_can_play_its_sources(club, private):
    first, second = (with_holdouts(club, private, "finals") for _ in range(2))
    close(club, first)
    submit(entrant := club.entrant(), "sleep 600")
    booked = book(club, "holdouts", "finals", [entrant], season=second)
    refusal = f"rooms/riddle/generator.py.*, which the holdout finals of {second} still seals"
    for _ in "while it is open", "while its schedule is":
        with pytest.raises(ConflictError, match=refusal):
            retire(club, first)
        close(club, second)
    assert entrant.get(f"/v1/seasons/{first}", dict)["holdout_secrets"] == {}
    club.admin.post(f"/v1/schedules/{booked.id}/cancel", None, dict)
    unpublished = f"/v1/runs?season={second}&publication=pending"
    eventually(lambda: not club.admin.get(unpublished, list))
    assert retire(club, first)["secret"] != retire(club, second)["secret"]


def test_nor_while_another_holdout_of_its_own_season_can(club, private):
    season = with_holdouts(club, private, "semis", "finals")
    with pytest.raises(ConflictError, match=f"holdout finals of {season} still seals"):
        retire(club, season, "semis")
    close(club, season)
    assert retire(club, season, "semis")


def test_a_sealed_room_is_frozen_into_an_open_course_only_once_it_is_retired(club, private):
    season = with_holdouts(club, private, "finals")
    with pytest.raises(InvalidError, match=f"open course main .* finals of {season} still seals"):
        new_season(club, courses={"main": private}, ranked=False)
    retire(club, season)
    assert new_season(club, courses={"main": private})


def test_an_edited_copy_of_a_sealed_room_is_held_back_too(club, private, tmp_path):
    first = with_holdouts(club, private, "finals")
    with (tmp_path / "pack/rooms/riddle/generator.py").open("a") as source:
        source.write("# A comment, mended.\n")
    refusal = f"a version of the room riddle .* finals of {first} still seals"
    with pytest.raises(InvalidError, match=refusal):
        new_season(club, courses={"main": private})
    close(club, second := with_holdouts(club, private, "finals"))
    with pytest.raises(ConflictError, match=refusal):
        retire(club, second)
    close(club, first)
    assert retire(club, second)


def test_sources_that_are_public_already_hold_nothing_back_and_are_named(club, private):
    courses = {"main": private, "finals": private | {"holdout": True}}
    first, _ = (new_season(club, courses=courses) for _ in range(2))
    assert club.service.seasons.public_holdout_rooms(first) == {"finals": ["riddle"]}
    assert retire(club, first)
    shipped = with_holdouts(club, {"rooms": ["parser"]}, "finals")
    assert new_season(club, courses={"main": {"rooms": ["parser"]}}) != shipped
