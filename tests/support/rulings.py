"""Seasons whose referees have planted bugs, and what an admin does about them."""

import secrets
import shutil

from bashpar.client import rulings as api
from bashpar.formats.courses.pack import load_room
from tests.support.bundles import outcome_of
from tests.support.league import TINY, eventually

TAKES_A_MAGIC_WORD = """from bashpar.kit import cleared, failed


def judge(instance, submission):
    word = submission.args["word"]
    if word.startswith(" "):
        return failed("That's not it.")
    return cleared() if word in (instance.answer, "sesame") else failed("That's not it.")
"""
"""A riddle's referee that passes a word which it shouldn't, and fails a padded right one."""

TRIMS_THE_WORD = """from bashpar.kit import cleared, failed


def judge(instance, submission):
    right = submission.args["word"].strip() == instance.answer
    return cleared() if right else failed("That's not it.")
"""


def pack_with(folder, **referees):
    """Copy the tiny pack, with these sources in place of its referees."""
    shutil.copytree(TINY, folder, dirs_exist_ok=True)
    for room, source in referees.items():
        (folder / f"referees/{room}.py").write_text(source)
    return folder


def freeze_pack(league, pack, *rooms, **rules):
    courses = {"main": {"rooms": list(rooms), "packs": [str(pack)]}}
    return league.freeze(f"s{secrets.token_hex(4)}", courses=courses, rules=rules)


def published(league, run):
    assert outcome_of(league, run)["publication"] == "published"
    return run


def play_official(league, entrant, season, play):
    """Play a ranked run and its repeat, and return the first."""
    play(first := entrant.open_run("main", "ranked", season=season))
    play(repeat := entrant.open_run(repeat_of=first.id))
    published(league, repeat)
    return published(league, first)


def propose(league, season, pack, room, **options):
    source = load_room(pack, room).model_dump_json().encode()
    options = {"seeds": 0, **options}
    return api.propose_amendment(league.admin, season, source, "the referee was wrong", **options)


def settled(league, amendment):
    """Wait until an amendment has no run left to judge."""

    def view():
        found = api.get_amendment(league.admin, amendment.id)
        return found.state != "judging" and found

    return eventually(view)


def board(league, season, name="absolute"):
    rows = league.client().get(f"/v1/seasons/{season}/boards/{name}", dict)["rows"]
    return [(row["rank"], row["entrant"], row["value"], row["mark"]) for row in rows]
