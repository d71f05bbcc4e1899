"""The admins' console: who may change what, and only after which preview."""

import re
from html import unescape

import httpx2
import pytest

from bashpar.web import sessions
from tests.support.bundles import outcome_of
from tests.support.league import TINY, eventually, solve_room
from tests.support.records import new_season, record_official
from tests.support.site import hold, read


class Console:
    def __init__(self, browser, who):
        self.browser = browser
        browser.post("/sign-in", data={"token": who.token})

    def send(self, name, page=None, /, headers=None, **typed):
        """Send a form with the hidden fields of the page that holds it."""
        page = page or self.browser.get(f"/admin/{name}")
        hidden = re.findall('type="hidden" name="(.*?)" value="(.*?)"', page.text)
        fields = {key: unescape(value) for key, value in hidden} | typed
        return self.browser.post(f"/admin/{name}", data=fields, headers=headers)


@pytest.fixture
def browser(quick_league):
    with httpx2.Client(base_url=quick_league.url, timeout=120, trust_env=False) as client:
        yield client


@pytest.fixture
def admin(quick_league):
    return quick_league.entrant(role="admin")


@pytest.fixture
def console(browser, admin):
    return Console(browser, admin)


def log_of(league, admin):
    entries = league.admin.get("/v1/admin/log", list[dict])
    return [(each["action"], each["outcome"]) for each in entries if each["admin"] == admin.name]


def text_of(response):
    return " ".join(unescape(re.sub("<[^>]*>", " ", response.text)).split())


def test_a_change_needs_the_forms_key_this_site_and_a_fresh_session(
    quick_league, admin, console, monkeypatch
):
    invite = {"name": "never", "role": "admin", "tier": "free"}
    form = console.browser.get("/admin/invite")
    for forgery in (
        {"key": ""},
        {"key": "é" * 64},
        {"headers": {"sec-fetch-site": "same-site"}},
        {"headers": {"origin": "https://elsewhere.invalid"}},
        {"headers": {"origin": "null"}},
    ):
        assert console.send("invite", form, **invite, **forgery).status_code == 403
    again = Console(console.browser, admin)
    assert again.send("invite", form, **invite).status_code == 403
    form = again.browser.get("/admin/invite")
    monkeypatch.setattr(sessions, "CHANGE_SECONDS", 0)
    assert "changes need a sign-in" in text_of(again.send("invite", form, **invite)).lower()
    assert again.browser.get("/admin").status_code == 200
    assert log_of(quick_league, admin) == []


def test_an_auditor_reads_and_changes_nothing(quick_league, browser):
    auditor = Console(browser, quick_league.entrant(role="auditor"))
    for path in "/admin", "/admin/flags/tiny", "/admin/amendments/tiny":
        page = browser.get(path)
        assert (page.status_code, "…</a>" in page.text) == (200, False)
    key = sessions.find(
        quick_league.service.database, browser.cookies["bashpar"].strip('"')
    ).form_key
    assert auditor.send("invite", key=key, name="x", role="admin", tier="free").status_code == 403
    Console(browser, quick_league.entrant())
    assert browser.get("/admin/flags/tiny").status_code == 403


def test_a_mistake_keeps_what_was_typed_and_a_refusal_is_logged(quick_league, admin, console):
    wrong = console.send("invite", name="kept", role="entrant", tier="free", days="soon")
    assert (wrong.status_code, 'value="kept"' in wrong.text) == (422, True)
    refused = console.send(
        "schedule", kind="heat", season="tiny", course="no", at="now", new_round="no"
    )
    assert 'role="alert"' in refused.text
    ((action, outcome),) = log_of(quick_league, admin)
    assert (action, outcome[:8]) == ("schedule heat", "refused:")


def test_a_strike_waits_for_a_preview_that_still_holds(quick_league, admin, console):
    season = new_season(quick_league)
    run = record_official(quick_league, season, "cheat", -9)
    motion = {"kind": "strike", "season": season, "run": run, "reason": "read the tests"}
    preview = console.send("strike", **motion, previewed="guessed")
    assert re.search("cheat absolute main rank 1 −9 struck", text_of(preview))
    record_official(quick_league, season, "honest", 2)
    outdated = console.send("strike", preview)
    assert "has changed since your preview" in outdated.text
    assert log_of(quick_league, admin) == []
    assert console.send("strike", outdated).status_code == 303
    assert log_of(quick_league, admin) == [("make ruling", "accepted")]
    assert f"{run} read the tests {admin.name}" in read(quick_league, f"/seasons/{season}")
    assert "taken off the ranks by ruling 1" in read(quick_league, f"/runs/{run}")
    assert "cheat struck" in read(quick_league, f"/seasons/{season}/boards/absolute")


def test_a_held_run_is_settled_after_a_preview(quick_league, console):
    run = quick_league.entrant().open_run("one", "ranked", season="tiny")
    run.give_up("enough")
    hold(quick_league, run)
    assert f"/admin/settle?run={run.id}" in console.browser.get("/admin").text
    unfit = console.send("settle", run=run.id, decision="uphold", reason="why")
    assert "doesn't fit this held run" in text_of(unfit)
    preview = console.send("settle", run=run.id, decision="void", reason="our fault")
    assert re.search("held After Void.*found -99", text_of(preview))
    assert run.view().publication == "held"
    console.send("settle", preview)
    assert "Ruling: void our fault" in read(quick_league, f"/runs/{run.id}")


def test_a_referee_is_amended_after_a_preview(quick_league, console):
    season = new_season(quick_league)
    run = quick_league.entrant().open_run("one", "ranked", season=season)
    solve_room(run)
    outcome_of(quick_league, run)
    referee = (TINY / "referees/riddle.py").read_text() + "# Corrected."
    typed = {"season": season, "course": "one", "referee": referee, "reason": "a typo"}
    assert "keeps no solver" in console.send("propose", **typed, room="none").text
    listing = console.send("propose", **typed, room="riddle").headers["location"]
    ready = eventually(lambda: re.search(r"amend\?id=(\w+)", console.browser.get(listing).text))
    preview = console.send("amend", id=ready[1])
    assert "None so far. Nothing published" in read(quick_league, f"/seasons/{season}")
    console.send("amend", preview)
    eventually(lambda: "amended: riddle in one a typo" in read(quick_league, f"/seasons/{season}"))


def test_a_withdrawn_room_shows_on_the_runs_that_it_changed(quick_league, console):
    season = new_season(quick_league)
    run = quick_league.entrant().open_run("two", "ranked", season=season)
    run.give_up("enough")
    outcome_of(quick_league, run)
    preview = console.send("withdraw", season=season, room="riddle", course="two", reason="unfair")
    assert "given back to the quota" in preview.text
    console.send("withdraw", preview)
    page = read(quick_league, f"/runs/{run.id}")
    assert re.search(r"under ruling 1 \. Its record says \+20.* To par \+10 .* withdrawn", page)
