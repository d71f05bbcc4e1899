"""Finding an entrant or a run, comparing two, and what boards and downloads say to whom."""

import csv
import io
import re
from html import unescape

import pytest

from bashpar.rules.usage import Usage
from bashpar.rules.world_result import WorldResult
from bashpar.store.tables.worlds import LateCostRow
from bashpar.web.downloads import for_spreadsheets
from bashpar.web.queries import Queries
from tests.support.backends import QUICKEST
from tests.support.bundles import outcome_of
from tests.support.hosted import submit
from tests.support.league import League, solve_course, solve_room
from tests.support.records import new_season, record_official, record_repeat, record_run
from tests.support.site import read, record_attempt, visit


@pytest.fixture(scope="module")
def site(quick_league):
    return quick_league


@pytest.fixture(scope="module")
def crowd(site):
    season, last = new_season(site), site.entrant()
    for number in range(55):
        record_run(site, season, f"{season}-{number:02}", number - 30)
    record_run(site, season, last.name, 29)
    return season, last


def download(site, path, name, who):
    href = re.search(f'href="([^"]*)">{name}<', visit(site, path, who).text)[1]
    return visit(site, unescape(href), who)


def test_a_board_is_searched_and_shows_an_entrant_their_own_row(site, crowd):
    season, last = crowd
    board = f"/seasons/{season}/boards/absolute"
    found = read(site, f"{board}?q=+{season.upper()}-5")
    assert re.findall(rf"{season}-(\d\d)", found) == ["50", "51", "52", "53", "54"]
    assert "No entrant here matches" in read(site, f"{board}?q=%25")
    assert f"Your row, on page 2 – {last.name} you" in read(site, board, last)
    assert "Your row" not in read(site, f"{board}?page=2", last) + read(site, board)


def test_runs_are_found_by_entrant_and_by_id(site, crowd):
    season, _ = crowd
    run = record_run(site, season, f"{season}-07", 77)
    assert f"Whose runs? {season}-50 {season}-51" in read(site, f"/runs?q={season}-5")
    assert read(site, f"/runs?q={season[2:]}-07&mode=ranked").count(f"{season}-07 main") == 2
    assert "+77" in read(site, f"/runs?q={run}")
    unseen = site.entrant(f"{season}-unseen")
    assert unseen.name not in read(site, f"/runs?q={season}-uns")


def test_downloads_hold_what_the_page_shows(site):
    season, entrant = new_season(site), site.entrant()
    paid = Usage(5, cost_usd=7.77).to_meta()
    record_official(site, season, entrant.name, course="sealed", mode="holdout", usage=paid)
    practice = record_run(site, season, entrant.name, mode="practice")
    board = f"/seasons/{season}/boards/holdout"
    for who, cells in (site.admin, ("7.77", "False")), (entrant, ("", "True")):
        sheet = download(site, board, "CSV", who).content.decode("utf-8-sig")
        (row,) = csv.DictReader(io.StringIO(sheet))
        assert (row["cost_usd"], row["sealed"]) == cells
    assert "Time and cost" in read(site, board)
    own = f"/seasons/{season}/entrants/{entrant.name}"
    assert practice in download(site, own, "JSON", entrant).text
    assert practice not in download(site, own, "JSON", None).text
    assert "sealed sealed" in read(site, own)


def test_a_spreadsheet_keeps_names_as_they_are():
    sheet = for_spreadsheets('"Zoë","007",7,"1e5","MAR1","a,""007"",b"\r\n')
    assert sheet.startswith(b"\xef\xbb\xbf")
    (row,) = csv.reader(io.StringIO(sheet.decode("utf-8-sig")))
    assert row == ["Zoë", '="007"', "7", '="1e5"', '="MAR1"', 'a,"007",b']


def test_a_task_run_has_one_cost(site):
    season = new_season(site, tasks={"demo": "demo"})
    agent = {"name": "a", "model": "m", "effort": None, "harness": "builtin"}
    result = WorldResult(met=False, play_seconds=60)
    silent = record_attempt(site, season, "silent", result, agent)
    late = record_attempt(site, season, "late", result, agent, Usage(9, cost_usd=None).to_meta())
    with site.service.database.write() as session:
        session.add(LateCostRow(run=late, cost_usd=0.0144))
    task = read(site, f"/seasons/{season}/tasks/demo")
    for run, cost in (silent, "$0.00"), (late, "$0.0144"):
        assert re.search(rf"{run} [^$]*(\S+)", task)[1] == cost
        assert f"Cost {cost} " in read(site, f"/runs/{run}")


def test_a_board_explains_its_marks_and_tells_endings_apart(site):
    season = new_season(site)
    record_run(site, season, "quitter", 20, status="gave_up", abandoned=True)
    record_run(site, season, "crasher", 20, status="out_of_time", abandoned=True)
    board = read(site, f"/seasons/{season}/boards/absolute")
    assert re.search(
        "crasher provisional DNF: fell silent.* quitter provisional DNF: gave up", board
    )
    assert re.search("DNF Did not finish.* fell silent No call came.* gave up The", board)
    assert "wrecked" not in board


def test_a_closing_board_gives_the_deadline_and_a_closed_one_is_final(site):
    for record, words in (record_run, "a repeat must open by 20"), (record_official, "are final"):
        season = new_season(site, rules={"repeat_window_hours": 5})
        record(site, season, "someone")
        site.admin.post(f"/v1/seasons/{season}/close", {}, dict)
        assert words in (board := read(site, f"/seasons/{season}/boards/growth"))
    assert "gets a rank once" not in board


def test_getting_worse_is_plain(site):
    season = new_season(site)
    record_run(site, season, "slipped", -4)
    record_official(site, season, "slipped", 3)
    board = f"/seasons/{season}/boards/growth"
    assert "−7 worse" in read(site, board)
    assert 'class="journey official worse"' in visit(site, board).text


def test_the_last_standings_keep_the_home_page_from_a_practice_season(tmp_path):
    with League.embedded(tmp_path, sandbox=QUICKEST, spares=0) as league:
        league.freeze("first")
        league.admin.post("/v1/seasons/first/close", {}, dict)
        league.freeze("warm-up", ranked=False)
        assert league.service.seasons.current() == "warm-up"
        assert Queries(league.service.settings).featured_season() == "first"


def test_a_run_is_set_beside_its_baseline_and_its_scorecard_adds_up(site):
    entrant = site.entrant()
    first = entrant.open_run("two", "ranked", season="tiny")
    first.submit(word="wrong")
    solve_room(first)
    first.give_up("enough")
    outcome_of(site, first)
    record_repeat(site, first.id)
    second = solve_course(entrant.open_run("two", season="tiny"))
    page = read(site, f"/runs/{second.id}/compare", entrant)
    assert re.search("riddle −3 .* −1 .* 2 better The tally −3 .* 13 better Total −6 .9 15", page)
    assert "15 worse" in read(site, f"/runs/{first.id}/compare?to={second.id}")
    card = "Par 3 4 7 Ƀash 2 0 2 Bonus or penalty 0 +14 +14 To par −1 +10 +9"
    assert card in read(site, f"/runs/{first.id}")
    assert "practice practice" not in read(site, f"/runs/{second.id}")
    sealed = record_run(site, new_season(site), entrant.name, course="sealed", mode="holdout")
    assert "retired" in read(site, f"/runs/{first.id}/compare?to={sealed}", entrant, 403)


def test_an_entrants_page_has_every_rank_and_keeps_unplayed_agents_private(site):
    entrant, earlier, season = site.entrant(), new_season(site), new_season(site)
    for each in earlier, season:
        record_official(site, each, entrant.name, -2)
    submit(entrant, "solve")
    own = f"/seasons/{season}/entrants/{entrant.name}"
    page = read(site, own, entrant)
    assert all(f"Absolute main {each} 1 of 1 −2" in page for each in (earlier, season))
    assert ("bot@1" in page, "bot@1" in read(site, own)) == (True, False)
    admin = site.entrant(role="admin")
    assert "· admin" in read(site, f"/seasons/{season}/entrants/{admin.name}")


def test_a_season_shows_each_referees_pin_in_the_open(site):
    pins = site.service.seasons.get("tiny").courses["one"].pins
    assert f">{pins.sources['referees/riddle.py'][:12]}<" in visit(site, "/seasons/tiny").text
