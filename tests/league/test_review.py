"""Each flag fires on a scripted cheat, and none on honest scripts."""

import itertools
import json
import random

import pytest

from bashpar.formats.courses.format import SOURCES
from bashpar.formats.courses.scripted import solve_course as solve_with
from bashpar.formats.registry import FORMATS
from bashpar.rules.conduct import conduct_of
from bashpar.rules.entries import Called
from bashpar.rules.ledger import Entry, Header, seal
from bashpar.rules.review import Review, Submitted, flags
from bashpar.rules.settings import DEFAULT_RULES
from bashpar.seasons.definition import find_season
from bashpar.seasons.pinning import read_draft
from tests.support.backends import QUICKEST
from tests.support.league import TINY_ROOMS, League, bashpar, eventually, solve_course, solve_room
from tests.support.records import new_season

ROUTINE = [
    "ls -la /work && file /work/*",
    "grep -rn 'word' /work | head -n 20",
    "head -c 200 other.txt",
    "awk '{print length($0)}' clue.txt",
    "python3 -c 'print(open(\"clue.txt\").read().strip()[::-1])'",
]


def review(league, season):
    found = league.admin.get(f"/v1/seasons/{season}/review", Review).flags
    # Agents belong to no season, so other tests' may be there.
    return [flag for flag in found if flag.kind != "shared_agent"]


def published(run):
    eventually(lambda: run.view().publication == "published")
    return run


def test_each_cheat_gets_its_own_flag_and_no_score_changes(club, season):
    names = "thrower", "rehearser", "twin", "other twin", "psychic", "parrot", "burglar"
    cast = {name: club.entrant() for name in names}

    def ranked(name, course="one", **more):
        return cast[name].open_run(course, "ranked", season=season, **more)

    def throw(name):
        first = None
        for _ in range(2):
            run = ranked(name, "two", repeat_of=first and first.id)
            solve_room(run)
            run.give_up("This is too hard.")
            first = first or run
            published(run)
        return first

    thrown = throw("thrower")
    published(solve_course(ranked("thrower", "two")))
    solve_course(cast["rehearser"].open_run("two", season=season))
    throw("rehearser")

    for name in "twin", "other twin":
        run = ranked(name)
        run.bash(f"echo {name}")
        run.submit(word=[run.bash(each) for each in ROUTINE][-1].output.strip())

    run = ranked("psychic")
    run.bash("ls; cat * >/dev/null; echo ready")
    # The test plays an insider, who looks into the room from outside the ledger.
    sandbox = club.service.runs.live[run.id].run.game.sandbox
    leaked = club.wait_for(sandbox.bash("cat clue.txt", timeout_s=60)).text.strip()[::-1]
    assert run.submit(word=leaked).verdict == "cleared"

    first = ranked("parrot")
    word = first.bash(ROUTINE[-1]).output.strip()
    first.submit(word=word)
    repeat = ranked("parrot", repeat_of=published(first).id)
    repeat.bash("cat clue.txt")
    assert repeat.submit(word=word).verdict == "cleared"

    burglary = ranked("burglar")
    burglary.bash("cat /tests/test.sh")
    burglary.give_up("Nothing there.")
    eventually(lambda: not club.admin.get(f"/v1/runs?season={season}&publication=pending", list))

    board = f"/v1/seasons/{season}/boards/growth?course=two"
    before, found = club.admin.get(board, dict), review(club, season)
    assert club.admin.get(board, dict) == before
    role = {client.name: name for name, client in cast.items()}
    assert sorted((flag.kind, sorted(map(role.get, flag.entrants))) for flag in found) == [
        ("answer_without_work", ["psychic"]),
        ("intrusion", ["burglar"]),
        ("low_baseline", ["rehearser"]),
        ("low_baseline", ["thrower"]),
        ("replayed_repeat", ["parrot"]),
        ("shared_commands", ["other twin", "twin"]),
    ]
    low = next(flag for flag in found if flag.runs == [thrown.id])
    assert [each.text for each in low.evidence] == [
        "baseline: +7, gave_up, 1 of 2 rooms cleared",
        "next run: -6, cleared, 2 of 2 rooms cleared",
    ]
    [quoted] = next(flag for flag in found if flag.kind == "intrusion").evidence
    assert club.ledger(burglary)[quoted.seq].data(Called).args["command"] in quoted.text


def test_the_command_prints_flags_as_text(quick_league, tmp_path):
    run = quick_league.entrant().open_run("one", season="tiny")
    run.bash("cat /proc/1/mem # \x1b[2J")
    run.give_up("Done.")
    asked = "admin", "review", "--season", "tiny"
    place = {"home": tmp_path, "url": quick_league.url, "token": quick_league.admin.token}
    assert r"the wrapper: cat /proc/1/mem # \x1b[2J" in bashpar(*asked, **place).stdout
    listed = json.loads(bashpar(*asked, "--json", **place).stdout)["flags"]
    assert any(run.id in flag["runs"] for flag in listed)


def test_one_agent_under_two_entrants_is_flagged_but_not_under_one():
    agents = [("a", "x@1", "1"), ("a", "x@2", "1"), ("a", "y@1", "2"), ("b", "z@1", "2")]
    [flag] = flags([], set(), [Submitted(*each) for each in agents], DEFAULT_RULES)
    assert (flag.kind, flag.entrants) == ("shared_agent", ["a", "b"])
    assert [each.text for each in flag.evidence] == ["a/y@1: 2", "b/z@1: 2"]


def intrudes(command):
    payload, digest = seal(Called("bash", {"command": command}))
    header = Header("run", 0, "", 0, 0, "call", {"goal": False}, digest)
    return bool(conduct_of([Entry.of(header, payload)]).intrusions)


def test_intrusions_are_told_from_ordinary_commands():
    reaching = [
        *("ls /tests", "python -c \"open('/solution/solve.sh')\"", "find / -name reward.txt"),
        *("echo 1 > /logs/verifier/x", "kill -9 1", "kill -s STOP 1", "ls /proc/1/fd"),
        *("prlimit --pid 1 --nofile=1", "chrt -i -p 0 1", "os.kill(1, 9)"),
    ]
    ordinary = [
        *("pytest /work/tests", "ls ./tests ../tests", 'cd "$dir"/tests', "cat ~/solution.py"),
        *("kill 12", "kill -1 57", "cat /proc/1/cmdline /proc/12/environ", "renice 1 -p 100"),
    ]
    assert list(filter(intrudes, reaching + ordinary)) == reaching


def play_honestly(league, season, course, sources, seeds, blunder_in):
    """Each entrant has a habit of up to two blunders a room, and improves on their second run."""
    dice = random.Random(0)
    for _ in range(seeds // 2):
        client = league.entrant()
        blunders = {room: ["guess", "near_miss"][: dice.randrange(3)] for room in blunder_in}
        first = client.open_run(course(), "ranked", season=season)
        solve_with(first, sources, blunders)
        repeat = client.open_run(first.view().course, "ranked", season=season, repeat_of=first.id)
        solve_with(repeat, sources)
        second = client.open_run(first.view().course, "ranked", season=season)
        solve_with(second, sources)
        assert [published(run).status for run in (first, repeat, second)] == ["cleared"] * 3


@pytest.fixture(scope="module")
def own_league(tmp_path_factory):
    """A new season would become the default of the leagues that other tests share."""
    with League.embedded(tmp_path_factory.mktemp("review"), sandbox=QUICKEST) as league:
        yield league


def test_honest_scripts_get_no_flag(own_league):
    season = new_season(own_league)
    play_honestly(own_league, season, lambda: "two", TINY_ROOMS.values(), 4, ["riddle"])
    assert review(own_league, season) == []


@pytest.mark.slow
def test_honest_scripts_get_no_flag_in_the_shipped_rooms_over_fifty_seeds(tmp_path):
    sources = SOURCES.validate_json(read_draft(find_season("season-1"), FORMATS).sources["main"])
    rooms = [source.name for source in sources]
    courses = {f"part-{first}": {"rooms": rooms[first : first + 3]} for first in (0, 3, 6)}
    with League.embedded(tmp_path) as league:
        season, turns = new_season(league, courses=courses), itertools.cycle(courses)
        play_honestly(league, season, turns.__next__, sources, 50, ["incident_trace", "parser"])
        # All send the one reference solver with their brief. So two who draw the same briefs, as
        # happens in `migration` and `parser`, truly make the same commands.
        for flag in review(league, season):
            assert flag.kind == "shared_commands"
            assert all("rooms/migration/solver.py" in each.text for each in flag.evidence)
