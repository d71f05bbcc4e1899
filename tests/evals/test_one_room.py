"""One room, practised alone."""

import json

import pytest

from bashpar.errors import InvalidError, NotFoundError
from bashpar.league.summary import RunSummary
from bashpar.rules.entries import RoomOpened
from bashpar.rules.ledger import verify_chain
from tests.support.backends import QUICKEST
from tests.support.league import bashpar, eventually, solve_course, solve_room, tiny_course


def rooms_opened(run):
    opened = [entry for entry in verify_chain(run.ledger()) if entry.header.kind == "room"]
    return [(each.digest, each.brief) for each in (entry.data(RoomOpened) for entry in opened)]


def published(client, run):
    def summary():
        return client.get(f"/v1/runs/{run.id}/summary", RunSummary)

    eventually(lambda: summary().publication != "pending")
    return summary().publication == "published"


def test_a_room_alone_is_the_courses_instance_and_is_audited_and_replayed(host, ada, tmp_path):
    whole = solve_course(ada.open_run("two", seed=7, season="tiny"))
    alone = ada.open_run("two", seed=7, season="tiny", room="tally")
    assert solve_room(alone).status == "cleared"
    assert rooms_opened(alone) == rooms_opened(whole)[1:]
    assert [(room.name, room.to_par) for room in alone.view().card.rooms] == [("tally", -3)]
    assert published(ada, alone)
    assert b'"alone"' not in next(whole.ledger())
    login = {"home": tmp_path, "url": ada.url, "token": ada.token, "sandbox": QUICKEST}
    replayed = json.loads(bashpar("rerun", alone.id, "--replay", "--json", **login).stdout)
    assert replayed == {"calls": 4, "differing": []}


def test_dials_change_the_instance_and_the_audit_follows_them(ada):
    run = ada.open_run("one", season="tiny", room="riddle", dials={"digits": 33})
    assert len(run.bash("cat clue.txt").output.strip()) == 33
    solve_room(run)
    assert published(ada, run)
    summary = ada.get(f"/v1/runs/{run.id}/summary", RunSummary)
    assert (summary.room, summary.dials, summary.to_par) == ("riddle", {"digits": 33}, -3)


def test_a_rooms_second_appearance_has_a_label(host, ada):
    rooms = tiny_course("riddle:first", "riddle", "riddle")
    host.freeze("twice", ranked=False, courses={"main": rooms})
    for number, label in enumerate(["riddle:first", "riddle", "riddle:2"], start=1):
        run = ada.open_run(season="twice", room=label)
        assert run.room.brief.startswith(f"Room {number} of 3")
        run.give_up("seen")


@pytest.mark.parametrize(
    ("asked", "error", "words"),
    [
        ({"room": "ridle"}, NotFoundError, "riddle"),
        ({"room": "riddle", "mode": "ranked"}, InvalidError, "whole course"),
        ({"dials": {"digits": 30}}, InvalidError, "name that room"),
        ({"room": "riddle", "dials": {"digits": 41}}, InvalidError, "16 to 40"),
        ({"room": "riddle", "dials": {"digit": 20}}, InvalidError, "no such dial"),
    ],
)
def test_a_wrong_choice_is_refused(ada, asked, error, words):
    with pytest.raises(error, match=words):
        ada.open_run("one", season="tiny", **asked)
