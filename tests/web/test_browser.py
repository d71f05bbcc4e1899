"""The site in Chromium. The `page` fixture fails any test that asks another host."""

import csv
import io
import zipfile
from pathlib import Path

import pytest
from playwright.async_api import expect

from tests.support.bundles import outcome_of
from tests.support.league import solve_room, tiny_course
from tests.support.records import new_season, record_official, record_run
from tests.support.site import hold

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


async def test_pages_fit_a_phone_and_follow_its_colours(page, quick_league, season, played):
    entrant, run = played
    nine_rooms = entrant.open_run("long", season=season)
    nine_rooms.give_up("enough")
    await sign_in(page, quick_league.admin)
    await page.set_viewport_size({"width": 360, "height": 700})
    here = f"/seasons/{season}"
    for path in (
        *(here + more for more in ("", "/boards/growth", "/tasks", f"/entrants/{entrant.name}")),
        *(f"/runs/{nine_rooms.id}", f"/runs/{run.id}/film", "/admin"),
    ):
        assert (await page.goto(path)).ok
        assert await page.evaluate("document.documentElement.scrollWidth") <= 360, path
    colours = set()
    for scheme in "light", "dark":
        await page.emulate_media(color_scheme=scheme)
        colours.add(await page.evaluate("getComputedStyle(document.body).backgroundColor"))
    assert len(colours) == 2
