"""Joining by a link, and signing in and out."""

import re

import httpx2
import pytest

from bashpar.web import sessions
from tests.support.site import read


@pytest.fixture
def browser(quick_league):
    with httpx2.Client(base_url=quick_league.url, timeout=120, trust_env=False) as client:
        yield client


def test_signing_out_ends_the_cookie_but_no_other_session(quick_league, browser):
    entrant, cookies = quick_league.entrant(), []
    for _ in range(2):
        browser.cookies.clear()
        browser.post("/sign-in", data={"token": entrant.token})
        cookies.append({"cookie": f"bashpar={browser.cookies['bashpar']}"})
    assert "End this session" in browser.get("/sign-out").text
    browser.post("/sign-out")
    seen = [entrant.name in browser.get("/sign-out", headers=each).text for each in cookies]
    assert seen == [True, False]


def test_an_invites_link_gives_the_token_and_the_next_command_once(quick_league, browser):
    code = quick_league.admin.post("/v1/invites", {"name": "by-link"}, dict)["code"]
    assert browser.post("/sign-in", data={"token": code}).headers["location"] == f"/join/{code}"
    assert f"bashpar join {code} --url {quick_league.url}" in browser.get(f"/join/{code}").text
    forged = browser.post(f"/join/{code}", headers={"origin": "https://elsewhere.invalid"})
    assert forged.status_code == 403
    joined = browser.post(f"/join/{code}")
    assert joined.headers["cache-control"] == "no-store"
    token = re.search(r"BASHPAR_TOKEN=(\S+)\nbashpar play", joined.text)[1]
    assert quick_league.client(token).get("/v1/me", dict)["name"] == "by-link"
    assert "signed in as by-link" in browser.get("/sign-out").text
    assert "unknown, used or replaced" in browser.post(f"/join/{code}").text


def test_a_sign_in_link_works_once_and_briefly(quick_league, browser, monkeypatch):
    entrant = quick_league.entrant()
    path, late = (entrant.post("/v1/me/site-link", None, dict)["path"] for _ in range(2))
    as_cookie = {"cookie": f"bashpar={path.rpartition('/')[2].replace('%3D', '=')}"}
    assert "You are signed out" in browser.get("/sign-out", headers=as_cookie).text
    assert browser.get(path, headers={"sec-fetch-site": "cross-site"}).status_code == 403
    assert browser.get(f"{path}?back=/rules").headers["location"] == "/rules"
    assert entrant.name in browser.get("/sign-out").text
    assert browser.get(path).status_code == 401
    monkeypatch.setattr(sessions, "LINK_SECONDS", -1)
    assert browser.get(late).status_code == 401


def test_a_visitor_is_told_the_rules_and_how_to_enter(quick_league):
    assert "A room is a puzzle" in read(quick_league, "/rules")
    assert f"bashpar join CODE --url {quick_league.url}" in read(quick_league, "/enter")
