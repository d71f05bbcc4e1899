"""What each page says, and what it keeps from whom."""

import re

import httpx2
import pytest
import tomlkit

from bashpar.formats.worlds.island.scripted import play_with_bot
from bashpar.rules.access import DAY_SECONDS
from bashpar.rules.usage import Usage
from bashpar.rules.world_result import WorldResult
from tests.support.bundles import outcome_of
from tests.support.hosted import book, submit
from tests.support.league import solve_room, tiny_course
from tests.support.records import alter_run, new_season, record_official, record_run
from tests.support.site import hold, read, record_attempt, visit

PRIVATE = ("typed-by-the-entrant", "guessed-word", "unlisted_tool", "backwards", ">referee<")


@pytest.fixture(scope="module")
def site(quick_league):
    return quick_league


def begin(entrant, course="two"):
    run = entrant.open_run(course, "ranked", season="tiny")
    run.bash("echo typed-by-the-entrant")
    run.submit(word="guessed-word")
    run.submit(word="guessed-words")
    with pytest.raises(ValueError, match="no tool"):
        run.call("unlisted_tool")
    return run


def shown(site, run_id, who):
    pages = visit(site, f"/runs/{run_id}", who).text + visit(site, f"/runs/{run_id}/film", who).text
    return [words for words in PRIVATE if words in pages]


def test_a_live_ranked_run_shows_others_its_film_and_no_more(site):
    owner, rival = site.entrant(), site.entrant(tier="unlimited")
    run = begin(owner)
    assert shown(site, run.id, owner) == shown(site, run.id, site.admin) == list(PRIVATE)
    for who, status in (None, 401), (rival, 403):
        assert shown(site, run.id, who) == []
        assert "Attempt 2 failed tweak A tweak of attempt 1" in read(
            site, f"/runs/{run.id}/film", who
        )
        for part in "film/2", "film/99999", "ledger", "trajectory", "bundle":
            assert "while the run is live" in read(site, f"/runs/{run.id}/{part}", who, status)
    run.give_up("enough")
    assert shown(site, run.id, rival) == list(PRIVATE)


def test_a_free_entrants_ledger_and_reason_open_on_day_30_and_the_seed_does_not(site):
    owner, service = site.entrant(tier="free"), site.service
    run = begin(owner)
    run.give_up("my own reason")
    outcome_of(site, run)
    row = alter_run(service, run.id, notice="for admins alone")
    assert "my own reason" in read(site, f"/runs/{run.id}", owner)
    for day, opened in (0, False), (29, False), (30, True):
        alter_run(service, run.id, opened_at=row.opened_at - day * DAY_SECONDS)
        assert bool(shown(site, run.id, owner)) == bool(shown(site, run.id, None)) == opened
        page = read(site, f"/runs/{run.id}")
        assert ("my own reason" in page) == ("Download the bundle" in page) == opened
        assert row.seed not in page
        assert "for admins alone" not in page
    overseen = read(site, f"/runs/{run.id}", site.admin)
    assert row.seed in overseen
    assert "for admins alone" in overseen


def test_a_sealed_holdout_shows_only_totals_and_hashes(site):
    season, entrant = new_season(site), site.entrant(tier="unlimited")
    telling = {"seconds": 754, "usage": Usage(123_456, cost_usd=7.77).to_meta(), "outage": True}
    ended = {"status": "gave_up", "reason": "the room asked for", "head": "ab" * 32}
    run = record_official(
        site, season, entrant.name, 7, course="sealed", mode="holdout", **telling, **ended
    )
    here = f"/seasons/{season}"
    paths = f"/runs/{run}", f"{here}/boards/holdout", f"{here}/entrants/{entrant.name}"
    details = "12 min 34", "$7.77", "123,456", "gave up", "the room asked for", "⚠", "DNF"
    for path in paths:
        page = read(site, path, entrant)
        assert "+7" in page
        assert [each for each in details if each in page] == []
        assert "$7.77" in read(site, path, site.admin)
    assert "ab" * 32 in read(site, f"/runs/{run}")
    assert "until the holdout is retired" in read(site, f"/runs/{run}/film", entrant, 403)
    assert "The rooms of sealed" not in visit(site, here, entrant).text
    assert "The rooms of sealed" in visit(site, here, site.admin).text


def test_the_growth_board_marks_what_is_provisional_and_gives_cost(site):
    season = new_season(site, rules={"baseline": "first-run"})
    assert "No one is on this board yet" in read(site, f"/seasons/{season}/boards/growth")
    record_run(site, season, "steady", 12, status="gave_up", abandoned=True)
    record_official(site, season, "steady", -2, usage=Usage(900, cost_usd=1.5).to_meta())
    record_run(site, season, "steady", -5)
    record_run(site, season, "newcomer", 3, reported_usage=Usage(4321).to_meta())
    growth = read(site, f"/seasons/{season}/boards/growth")
    assert (
        "1 steady 3 runs · 1 min · $1.50 14 17 provisional +12 DNF: gave up −2 3 1 min $1.50"
        in growth
    )
    assert "Not ranked – newcomer provisional 1 run · 1 min 0 +3 +3 1 1 min –" in growth
    tokens = read(site, f"/seasons/{season}/boards/tokens")
    assert re.search("1 steady .* 900 .* newcomer self-reported 1 run · 1 min 4,321", tokens)


def test_a_season_without_a_title_goes_by_its_name(site):
    assert "<h1>tiny <span" in visit(site, "/seasons/tiny").text


def test_a_long_board_is_paged(site):
    season = new_season(site)
    for number in range(51):
        record_run(site, season, f"entrant-{number:02}", number)
    first, second, third = (
        read(site, f"/seasons/{season}/boards/absolute?page={page}") for page in (1, 2, 3)
    )
    assert ("entrant-49" in first, "entrant-50" in first, "Next" in first) == (True, False, True)
    assert ("entrant-49" in second, "entrant-50" in second, "Next" in second) == (
        False,
        True,
        False,
    )
    assert "ends before this page" in third


def test_the_scorecard_circles_under_par_and_boxes_over(site):
    run = site.entrant().open_run("main", season="tiny")
    solve_room(run)
    for code in "a", "bbb", "cccccc":
        run.submit(code=code)
    solve_room(run)
    run.give_up("enough")
    card = visit(site, f"/runs/{run.id}").text.split('class="scores"')[1].split("</tr>")[0]
    assert re.findall(r'class="score ([a-z ]+)">(.*?)<', card) == [
        ("under solid", "−3"),
        ("over", "+1"),
        ("over solid", "+10"),
        ("over", "+8"),
    ]


def test_paging_through_a_film_shows_every_call_once(site):
    entrant = site.entrant()
    run = entrant.open_run("two", season="tiny")
    for number in range(81):
        run.write_file("scratch", f"call-{number}-")
    run.write_file("large", "needle " + "x" * 200_000)
    solve_room(run)
    run.give_up("enough")
    path, pages = [f"/runs/{run.id}/film"], []
    while path:
        pages.append(visit(site, path[0], entrant).text)
        path = re.findall(r'rel="next" href="(.*?)"', pages[-1])
    assert re.findall(r"call-(\d+)-", "".join(pages)) == [str(number) for number in range(81)]
    assert len(pages) == 4
    earlier = re.search(r'rel="prev" href="(.*?)"', pages[3])[1]
    assert 'name="page" value="3" min="1" max="3"' in visit(site, earlier, entrant).text
    assert ("needle" in pages[2], "x" * 2000 in pages[2]) == (True, False)
    step = re.search(r'href="([^"]*)">Show more of this step', pages[2])[1]
    assert "needle " + "x" * 200_000 in read(site, step, entrant)


def test_a_season_shows_its_reveal_and_its_retarget(site):
    season = new_season(site, courses={"main": tiny_course("riddle", target_to_par=0)})
    for number in range(5):
        record_official(site, season, f"entrant-{number}", -3)
    record_run(site, season, "entrant-0", None, status="void", reason="the engine was away")
    before = read(site, f"/seasons/{season}")
    secret = site.admin.post(f"/v1/seasons/{season}/close", {}, dict)["secret"]
    assert "sealed until the season closes" in before
    assert "the engine was away" in before
    assert secret not in before
    file = tomlkit.parse(site.admin.get(f"/v1/seasons/{season}/retarget", dict)["definition"])
    following = site.freeze(**file.unwrap())
    assert secret in read(site, f"/seasons/{season}")
    for name in season, following:
        page = read(site, f"/seasons/{name}")
        assert "had a median of −3, against a target of 0" in page
        assert "turned up by 25%" in page
        assert "riddle digits riddle 16–40 20 25 0" in page


def test_a_season_shows_the_part_of_a_notch_that_is_carried(site):
    course = tiny_course("riddle", target_to_par=0, dials={"riddle": {"digits": 18}})
    season = new_season(site, courses={"main": course})
    for _ in range(2):
        for number in range(5):
            record_official(site, season, f"entrant-{number}", -3)
        site.admin.post(f"/v1/seasons/{season}/close", {}, dict)
        file = tomlkit.parse(site.admin.get(f"/v1/seasons/{season}/retarget", dict)["definition"])
        season = site.freeze(**file.unwrap())
    page = read(site, f"/seasons/{season}")
    assert re.findall("16–40 (.*?) A dial moves", page) == ["22 +0.5 27 0", "18 22 +0.5"]


def test_world_figures_with_their_blanks_and_charts(site):
    season = new_season(site, tasks={"demo": "demo"})
    assert "No one has a published attempt yet" in read(site, f"/seasons/{season}/tasks/demo")
    run = site.entrant().open_run("demo", "ranked", season=season)
    play_with_bot(run)
    outcome_of(site, run)
    for model, seconds, cost in ("quick", 1, 4.0), ("dear", None, 9.0), ("unpriced", None, None):
        agent = {"name": "a", "model": model, "effort": None, "harness": "builtin"}
        result = WorldResult(met=bool(seconds), met_seconds=seconds, play_seconds=60)
        record_attempt(site, season, model, result, agent, Usage(10, cost_usd=cost).to_meta())
    page = read(site, f"/seasons/{season}/tasks/demo")
    assert "quick builtin $4.00 an attempt 1 of 1 21%–100% 1 s 0 $4.00 frontier $4.00 100" in page
    assert "dear builtin $9.00 an attempt 0 of 1 0%–79% – 0 $9.00 – 17" in page
    assert "unpriced builtin 0 of 1 0%–79% – 0 – – 17" in page
    assert re.findall(r"\w+: \$\S+ \d+%", page) == ["quick: $4.00, 100%", "dear: $9.00, 0%"]
    assert "quick builtin 100 of 1 task 100" in read(site, f"/seasons/{season}/tasks")
    assert f"{run.view().result['xp_earned']:,} XP at" in read(site, f"/runs/{run.id}")
    assert "The judge took" in read(site, f"/runs/{run.id}/film")


def test_the_admins_page_lists_live_and_held_runs(site):
    entrant = site.entrant()
    held = entrant.open_run("one", "ranked", season="tiny")
    held.give_up("enough")
    hold(site, held)
    live = entrant.open_run("one", season="tiny")
    page = read(site, "/admin", site.entrant(role="auditor"))
    assert re.search(f"Held runs.*found -99.*Live runs.*{live.id[:8]}", page)
    public = read(site, f"/runs/{held.id}")
    assert "failed its audit" in public
    assert "found -99" not in public
    visit(site, "/admin", entrant, 403)
    visit(site, "/admin", None, 401)
    live.give_up("enough")
    site.admin.post(f"/v1/runs/{held.id}/ruling", {"decision": "void", "reason": "a test"}, dict)
    assert "Ruling: void a test" in read(site, f"/runs/{held.id}")


def test_a_scheduled_holdout_is_in_the_queue_and_has_a_page(site):
    season, entrant = new_season(site), site.entrant()
    submit(entrant, "solve")
    schedule = book(site, "holdouts", "sealed", [entrant], at="in 2 hours", season=season)
    for path in "/admin", f"/seasons/{season}":
        assert f'href="/schedules/{schedule.id}"' in visit(site, path, site.admin).text
    assert f"{entrant.name} bot@1 queued" in read(site, f"/schedules/{schedule.id}")
    site.admin.post(f"/v1/schedules/{schedule.id}/cancel", {}, dict)
    assert f"/schedules/{schedule.id}" not in visit(site, "/admin", site.admin).text


@pytest.mark.parametrize(
    "path",
    [
        "/nowhere",
        "/static/nothing.css",
        "/runs/%3Cb%3Enone",
        "/runs/none/film?at=-1",
        "/seasons/none",
        "/seasons/tiny/boards/none",
        "/seasons/tiny/boards/growth?course=none",
        "/seasons/tiny/boards/growth?page=99999999999999999999",
        "/seasons/tiny/entrants/nobody",
        "/seasons/tiny/tasks/none",
        "/schedules/none",
    ],
)
def test_a_wrong_address_gets_a_page(site, path):
    response = visit(site, path, status=404)
    assert "<h1>Out of bounds</h1>" in response.text
    assert "<b>" not in response.text
    assert response.headers["content-security-policy"].startswith("default-src 'none'")


def test_a_program_still_gets_the_apis_refusal(site):
    assert httpx2.get(f"{site.url}/v1/nowhere", trust_env=False).json()["code"] == "not_found"


def test_signing_in(site):
    entrant = site.entrant()
    with httpx2.Client(base_url=site.url, timeout=120, trust_env=False) as browser:

        def sign_in(token, back="/", **headers):
            return browser.post("/sign-in", data={"token": token, "back": back}, headers=headers)

        assert "unknown or revoked" in sign_in("bp_mistyped").text
        assert sign_in(entrant.token, **{"sec-fetch-site": "cross-site"}).status_code == 403
        assert not browser.cookies
        for back in "//elsewhere.invalid", "/\\elsewhere.invalid", "https://elsewhere.invalid":
            assert sign_in(entrant.token, back).headers["location"] == "/"
        back = "/runs/0a/film?at=7"
        assert sign_in(f" {entrant.token}\n", back).headers["location"] == back
        assert entrant.name in browser.get("/seasons").text
        site.service.accounts.revoke(entrant.name)
        assert "Sign in" in browser.get("/seasons").text
        assert "Sign in" in browser.get("/seasons", headers={"cookie": "bashpar=garbled"}).text
