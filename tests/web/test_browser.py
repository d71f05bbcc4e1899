"""The site in Chromium. The `page` fixture fails any test that asks another host."""

import csv
import io
import os
import re
import zipfile
from pathlib import Path

import pytest
from axe_playwright_python.async_playwright import Axe
from playwright.async_api import expect

from bashpar.rules.evals import EvalProgress, EvalRequest
from bashpar.rules.usage import Usage
from bashpar.rules.world_result import WorldResult
from tests.support.bundles import outcome_of
from tests.support.hosted import submit
from tests.support.league import solve_room, tiny_course
from tests.support.records import new_season, record_official, record_run
from tests.support.site import hold, record_attempt, visit

MARKUP = '</pre><b id="live-markup">bold</b><script>document.title="ran"</script>'
AWKWARD = f"=1+1 {MARKUP} \x1b[31mred\u202e"
SPELT_OUT = rf"=1+1 {MARKUP} \x1b[31mred\u202e"


async def sign_in(page, client, back="/seasons"):
    await page.goto(f"/sign-in?back={back}")
    await page.get_by_label("Token").fill(client.token)
    await page.keyboard.press("Enter")
    await expect(page.get_by_role("button", name="Sign out")).to_be_visible()


async def tab_to(page, text):
    for _ in range(80):
        await page.keyboard.press("Tab")
        if (await page.evaluate("document.activeElement.textContent")).startswith(text):
            outline = await page.evaluate("getComputedStyle(document.activeElement).outlineStyle")
            assert outline == "solid"
            return
    pytest.fail(f"the keyboard never reached {text!r}")


@pytest.fixture(scope="module")
def season(quick_league):
    courses = {"main": tiny_course("riddle", "tally"), "long": tiny_course(*["riddle"] * 9)}
    return new_season(quick_league, title=MARKUP[:40], courses=courses, tasks={"demo": "demo"})


@pytest.fixture(scope="module")
def played(quick_league, season):
    """A ranked run whose arguments, output and reason are all awkward."""
    entrant = quick_league.entrant(f"{season}.has-the-longest-name-there-is"[:40])
    run = entrant.open_run("main", "ranked", season=season)
    run.write_file("note", AWKWARD)
    run.read_file("note")
    run.submit(word=AWKWARD)
    run.submit(word=AWKWARD.replace("bold", "bolt"))
    solve_room(run)
    run.give_up(AWKWARD)
    outcome_of(quick_league, run)
    return entrant, run


async def test_markup_escapes_and_formulas_stay_text(page, quick_league, season, played):
    entrant, run = played
    agent = {"name": AWKWARD, "version": 1, "model": AWKWARD, "effort": None, "harness": "builtin"}
    # No invite gives such a name, but a page mustn't count on that.
    hosted = record_official(quick_league, season, AWKWARD, agent=agent)
    record_run(quick_league, season, entrant.name, None, status="void", reason=AWKWARD)
    ruled = entrant.open_run("long", "ranked", season=season)
    ruled.give_up("enough")
    hold(quick_league, ruled)
    ruling = {"decision": "void", "reason": AWKWARD}
    quick_league.admin.post(f"/v1/runs/{ruled.id}/ruling", ruling, dict)
    await sign_in(page, entrant)
    for path in (
        *(f"/runs/{run.id}{more}" for more in ("", "/film", "/film/2")),
        f"/runs/{hosted}",
        f"/runs/{ruled.id}",
        f"/seasons/{season}",
        f"/seasons/{season}/boards/growth",
    ):
        await page.goto(path)
        await expect(page.locator("main")).to_contain_text(SPELT_OUT)
        assert await page.locator("#live-markup, main script").count() == 0, path

    async with page.expect_download() as download:
        await page.get_by_role("link", name="CSV").click()
    rows = csv.DictReader(io.StringIO(Path(await (await download.value).path()).read_text()))
    assert f"'{SPELT_OUT}" in [row["entrant"] for row in rows]


async def test_the_keyboard_leads_from_the_board_through_the_film(page, season, played):
    entrant, _ = played
    await page.goto(f"/seasons/{season}/boards/growth")
    for text, heading in (
        ("Skip to the content", "Growth board"),
        (entrant.name, entrant.name),
        ("Run 1", f"{entrant.name}, run 1"),
        ("Film", "Room 1: The riddle"),
        ("Room 2", "Room 2: The tally"),
    ):
        await tab_to(page, text)
        await page.keyboard.press("Enter")
        await expect(page.get_by_role("heading", name=heading).first).to_be_visible()
        await page.wait_for_load_state()


async def test_an_attempt_shows_its_class_and_what_changed(page, played):
    entrant, run = played
    await sign_in(page, entrant, f"/runs/{run.id}/film")
    second = page.locator(".frame", has=page.get_by_text("Attempt 2", exact=True))
    await expect(second.locator(".tag")).to_have_text(["failed", "tweak"])
    await expect(second.locator("del")).to_have_text("bold")
    await expect(second.locator("ins")).to_have_text("bolt")


async def test_a_cookie_downloads_but_changes_nothing(page, played, season):
    entrant, run = played
    await sign_in(page, entrant, f"/runs/{run.id}")
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Download the bundle").click()
    assert "record.json" in zipfile.ZipFile(await (await download.value).path()).namelist()

    (cookie,) = await page.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"]) == (True, "Lax")
    assert entrant.token not in cookie["value"]
    for headers in {}, {"authorization": f"Bearer {cookie['value']}"}:
        opening = await page.request.post("/v1/runs", data={"season": season}, headers=headers)
        assert opening.status == 401

    await page.get_by_role("button", name="Sign out").click()
    await expect(page.get_by_role("link", name="Sign in")).to_be_visible()
    assert (await page.goto(f"/runs/{run.id}/bundle")).status == 401


async def test_the_film_follows_a_live_run_to_its_end(page, quick_league, season):
    entrant = quick_league.entrant()
    run = entrant.open_run("main", "ranked", season=season)
    run.bash("seq 100")
    await sign_in(page, entrant, f"/runs/{run.id}/film")
    await page.get_by_text("Output, 292 characters").click()
    for number in range(45):
        run.write_file("scratch", f"call number {number}")
    solve_room(run)
    await expect(page.get_by_role("heading", name="Room 2: The tally")).to_be_visible()
    written = page.locator("pre", has_text="call number")
    assert await written.all_text_contents() == [f"call number {number}" for number in range(45)]
    assert await page.locator("details[open]").count() == 1

    pause = page.get_by_role("button", name="updates")
    await pause.click()
    await expect(pause).to_have_text("Resume updates")
    solve_room(run)
    await pause.click()
    await expect(page.get_by_role("heading", name="The run is over: cleared")).to_be_visible()
    await expect(page.locator("h1 .tag")).to_have_text("provisional")
    await expect(page.locator("#rooms .score")).to_have_text(["−3", "−3"])
    await expect(pause).to_be_hidden()


async def test_a_film_says_since_when_it_is_stale(page, quick_league, season):
    entrant = quick_league.entrant()
    run = entrant.open_run("main", season=season)
    await sign_in(page, entrant, f"/runs/{run.id}/film")
    notice = page.get_by_role("status")
    await page.route("**/film*", lambda route: route.abort())
    await expect(notice).to_contain_text(re.compile("Not updated since .* isn't answering"))
    await page.unroute("**/film*")
    await expect(notice).to_be_empty()
    quick_league.service.accounts.revoke(entrant.name)
    await expect(notice).to_contain_text("your session has ended")


async def test_the_keyboard_searches_jumps_and_compares(page, quick_league, season, played):
    entrant, run = played
    long = entrant.open_run("main", season=season)
    for number in range(90):
        long.write_file("scratch", f"call-{number}-")
    long.give_up("enough")
    await sign_in(page, entrant, f"/runs/{long.id}/film")
    for field, typed, shown in ("Part", "3", "call-89-"), ("Search this film", "L-7-", "call-7-"):
        await page.locator("label", has_text=field).or_(page.get_by_placeholder(field)).fill(typed)
        await page.keyboard.press("Enter")
        await expect(page.locator("#frames")).to_contain_text(shown)
    await expect(page.locator("#frames > li")).to_have_count(1)
    await tab_to(page, "0:")
    await page.keyboard.press("Enter")
    await expect(page.locator(".frame:target")).to_contain_text("call-7-")
    await page.goto(f"/runs/{long.id}/compare")
    await page.get_by_label("Any run's id").fill(run.id)
    await page.keyboard.press("Enter")
    await expect(page.locator("tfoot")).to_contain_text("10 worse")
    await page.goto(f"/seasons/{season}/boards/absolute")
    await page.get_by_label("Find an entrant").fill("longest")
    await page.keyboard.press("Enter")
    await expect(page.locator("tbody tr:not(.divider)")).to_have_text(
        [re.compile("longest.*you", re.S)]
    )


@pytest.mark.slow
async def test_a_search_of_a_long_film_goes_on_by_itself(page, quick_league, season):
    entrant = quick_league.entrant()
    run = entrant.open_run("main", season=season)
    for number in range(1500):
        run.write_file("scratch", "needle" if number in (7, 1490) else "hay")
    run.give_up("enough")
    await sign_in(page, entrant)
    await page.goto(f"/runs/{run.id}/film?q=needle")
    await expect(page.locator("#steps")).to_contain_text("2 steps found, up to the film's end")
    await expect(page.locator("#frames > li")).to_have_count(2)


async def test_an_admin_invites_schedules_and_strikes_by_keyboard(page, quick_league, played):
    season = new_season(quick_league)
    cheat = quick_league.entrant()
    submit(cheat, "solve")
    record_official(quick_league, season, cheat.name)
    await sign_in(page, quick_league.admin, "/admin")

    async def send(form, **typed):
        await page.goto(f"/admin/{form}")
        for label, text in typed.items():
            await page.get_by_role("textbox", name=label).first.fill(text)
        await page.keyboard.press("Enter")

    await send("schedule", Season=season, Course="sealed", When="in 2 hours")
    await expect(page.locator("h1")).to_contain_text("Holdout on sealed waiting")
    schedule = page.url.rpartition("/")[2]
    quick_league.admin.post(f"/v1/schedules/{schedule}/cancel", {}, dict)
    await expect(page.locator("h1")).to_contain_text("cancelled")

    await send("strike", Season=season, Entrant=cheat.name, Reason=MARKUP)
    await expect(page.get_by_role("region", name="Moves")).to_contain_text("struck")
    await check_page(page)
    await tab_to(page, "Confirm")
    await page.keyboard.press("Enter")
    await expect(page.locator("#ruling-1")).to_contain_text(MARKUP)

    await send("invite", Name="Zoë")
    await page.goto(await page.locator("#invite").text_content())
    await tab_to(page, "Join")
    await page.keyboard.press("Enter")
    await expect(page.locator("#token")).to_contain_text("bp_")
    await check_page(page)


@pytest.fixture(scope="module")
def evaluated(quick_league, season, played):
    entrant, _ = played
    for name, script in ("quick", "solve"), ("quitter", """post give-up '{"reason": "no"}'"""):
        submit(entrant, script, name=name)
    request = EvalRequest(["quick", "quitter"], "main", ["riddle"], seeds="1-2", season=season)
    return entrant.eval(entrant.post("/v1/evals", request, EvalProgress).id).wait(lambda _: None)


async def test_an_evals_grid_leads_to_its_films_and_is_saved_as_one_file(
    page, browser, quick_league, played, evaluated, tmp_path
):
    entrant, _ = played
    visit(quick_league, f"/evals/{evaluated.id}", quick_league.entrant(), 404)
    await sign_in(page, entrant, f"/seasons/{evaluated.progress.season}/entrants/{entrant.name}")
    await page.get_by_role("link", name="quick@1, quitter@1").click()
    await expect(page.get_by_role("region", name="Paired")).to_contain_text("−13")
    async with page.expect_download() as download:
        await page.get_by_role("link", name="Save as one file").click()
    await (await download.value).save_as(tmp_path / "eval.html")
    await page.get_by_role("link", name="the runs of quitter@1 in riddle").click()
    await expect(page.locator("#cells tbody tr")).to_have_count(2)
    await page.locator("#cells a").first.click()
    await expect(page.get_by_role("heading", name="Room 1: The riddle")).to_be_visible()

    async with await browser.new_context(offline=True) as offline:
        saved = await offline.new_page()
        await saved.goto((tmp_path / "eval.html").as_uri())
        await expect(saved.locator("#cells tbody tr")).to_have_count(4)
        await check_page(saved)


async def check_page(page):
    """axe-core finds nothing, and nothing spills over the screen's side."""
    for scheme, width in ("light", 1280), ("dark", 360):
        await page.emulate_media(color_scheme=scheme)
        await page.set_viewport_size({"width": width, "height": 800})
        if folder := os.environ.get("BASHPAR_TEST_SCREENSHOTS"):
            name = re.sub(r"\W+", "-", page.url.split("/", 3)[3])[-70:]
            await page.screenshot(path=f"{folder}/{scheme}-{name}.png", full_page=True)
        found = await Axe().run(page)
        assert not found.violations_count, f"{page.url}: {found.generate_report()}"
        assert await page.evaluate("document.documentElement.scrollWidth") <= width, page.url


async def test_the_main_pages_are_accessible_in_light_and_on_a_dark_phone(page, season, played):
    entrant, run = played
    await sign_in(page, entrant)
    for path in f"/seasons/{season}/boards/growth", f"/runs/{run.id}/film":
        await page.goto(path)
        await check_page(page)
    colours = set()
    for scheme in "light", "dark":
        await page.emulate_media(color_scheme=scheme)
        colours.add(await page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_every_page_is_accessible(page, quick_league, season, played, evaluated):
    entrant, run = played
    nine_rooms = entrant.open_run("long", season=season)
    nine_rooms.bash("cat /tests/x")
    nine_rooms.give_up("enough")
    for model, cost in ("a", 0.0092), ("b", 0.0144), ("c", 0.0146):
        agent = {"name": "a", "model": model, "effort": None, "harness": "builtin"}
        met = WorldResult(met=True, met_seconds=30, play_seconds=60)
        record_attempt(quick_league, season, model, met, agent, Usage(9, cost_usd=cost).to_meta())
    await sign_in(page, quick_league.admin)
    here, film, problems = f"/seasons/{season}", f"/runs/{run.id}/film", []
    for path in (
        *("/enter", "/rules", "/seasons", "/sign-in", "/nowhere", f"/runs?season={season}"),
        *(here + more for more in ("", "/tasks", "/tasks/demo", f"/entrants/{entrant.name}")),
        *(f"/runs/{nine_rooms.id}", f"/runs/{run.id}/compare?to={nine_rooms.id}"),
        *(f"{film}?only=failures", f"{film}/2", "/evals", f"/evals/{evaluated.id}"),
        *("/admin", "/admin/propose", f"/admin/flags/{season}", f"/admin/amendments/{season}"),
    ):
        assert (await page.goto(path)).status == (404 if path == "/nowhere" else 200), path
        try:
            await check_page(page)
        except AssertionError as error:
            problems.append(str(error))
    assert not problems, "\n".join(problems)
