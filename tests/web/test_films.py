"""The film: what each step says, and finding one."""

import json
import re
from concurrent.futures import ThreadPoolExecutor
from html import unescape

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bashpar.rules.usage import Usage
from bashpar.web.colours import coloured, plain
from bashpar.web.frames import frames
from bashpar.web.pages import film_search
from bashpar.web.queries import Queries
from bashpar.web.templating import Visit
from tests.support.league import eventually, solve_room
from tests.support.site import read, visit
from tests.web.test_pieces import entry, quick

A, B = "a" * 30, "b" * 30


@pytest.fixture(scope="module")
def played(quick_league):
    entrant = quick_league.entrant()
    run = entrant.open_run("two", "ranked", season="tiny")
    run.bash("echo first words; seq 60000; echo last words; exit 7")
    for number in range(45):
        run.write_file("scratch", f"call-{number}-")
    run.bash(r"printf '\033[01;31m\033[K%s\033[m\033[K calm\n' alarm")
    for word in A, B, A, B + "c":
        run.submit(word=word)
    solve_room(run)
    run.give_up("enough")
    return entrant, f"/runs/{run.id}/film"


def test_a_failure_with_a_large_output_shows_its_code_size_and_start(quick_league, played):
    entrant, film = played
    page = read(quick_league, film, entrant)
    assert re.search(r"bash exit 7 .* Output, 34\d\.\d KB output first words 1 2 3", page)
    assert page.count("Show more of this step") == 1


def test_an_attempt_is_compared_with_the_one_that_gave_its_class(quick_league, played):
    entrant, film = played
    page = read(quick_league, f"{film}?only=attempts", entrant)
    assert "Attempt 3 failed identical The same as attempt 1" in page
    assert re.search("Attempt 4 failed tweak A tweak of attempt 2.*Against attempt 2", page)
    assert "A tweak of an earlier attempt" in read(quick_league, f"{film}?only=attempts")


def test_colour_codes_are_colours(quick_league, played):
    entrant, film = played
    page = visit(quick_league, f"{film}?page=2", entrant).text
    assert '<span class="bold fg1">alarm</span> calm' in page


@pytest.mark.parametrize(
    ("search", "for_its_entrant", "for_the_public"),
    [
        ("q=CALL-44-", 1, 0),
        ("q=59999", 1, 0),
        ("q=alarm+calm", 1, 0),
        ("only=failures", 5, 4),
        ("only=attempts", 5, 5),
        ("tool=bash", 3, 3),
        ("tool=bash&only=failures", 1, 0),
    ],
)
def test_a_search_finds_only_what_its_viewer_may_see(
    quick_league, played, search, for_its_entrant, for_the_public
):
    entrant, film = played
    for who, count in (entrant, for_its_entrant), (None, for_the_public):
        assert visit(quick_league, f"{film}?{search}", who).text.count('<li id="e') == count


def test_a_match_deep_in_an_output_is_shown(quick_league, played):
    entrant, film = played
    assert "59998 59999 60000 last words" in read(quick_league, f"{film}?q=59999", entrant)


def test_searching_on_shows_every_match_once(quick_league, played):
    entrant, film = played
    first = visit(quick_league, f"{film}?q=call-", entrant).text
    second = visit(quick_league, unescape(re.search('rel="next" href="(.*?)"', first)[1]), entrant)
    assert re.findall(r"call-(\d+)-", first + second.text) == [str(each) for each in range(45)]


def test_a_search_reads_a_bounded_stretch_and_leads_on(quick_league, played, monkeypatch):
    monkeypatch.setattr(film_search, "_MOST_ENTRIES", 30)
    queries, run_id = Queries(quick_league.service.settings), played[1].split("/")[2]
    search, at, counts = film_search.Search("", "attempts", ""), 0, []
    while at is not None:
        asked = {"run_id": run_id, "search": search, "at": at, "found": 0}
        page = film_search.search_page(queries, Visit(None, "", ""), **asked).values
        at = page["later"]
        counts.append(len(page["frames"]))
    assert counts == [0, 0, 0, 5]


def test_calls_after_a_slow_one_at_a_pages_end_are_shown(quick_league):
    entrant = quick_league.entrant()
    run = entrant.open_run("two", season="tiny")
    for _ in range(38):
        run.write_file("scratch", "early")
    film = f"/runs/{run.id}/film?at=0"
    with ThreadPoolExecutor(1) as pool, quick_league.client(entrant.token) as other:
        slow = {"tool": "bash", "args": {"command": "until [ -e go ]; do sleep 0.1; done"}}
        pool.submit(other.post, f"/v1/runs/{run.id}/calls", slow, dict)
        eventually(lambda: "bash running" in read(quick_league, film, entrant))
        for number in range(5):
            run.write_file("scratch", f"late-{number}")
        page = read(quick_league, film, entrant)
        run.write_file("go", "")
    assert ("bash running" in page, "late-4" in page) == (True, True)
    run.give_up("enough")


def reply(seq, text, **meta):
    meta = {"exchange": 1, "api": "chat", "streamed": False, **Usage().to_meta(), **meta}
    return entry(seq, "usage", {"text": text}, **meta)


def test_a_failed_request_is_a_failure_with_the_providers_words():
    (frame,) = frames([reply(1, "overloaded", status=503, failed=True)], 9, 99)
    assert (frame.failed, [text.shown for text in frame.texts]) == (True, ["overloaded"])


def test_a_reply_in_parts_shows_its_reasoning_from_the_start():
    whole = json.dumps({"choices": [{"message": {"reasoning_content": "Hm.", "content": "Go."}}]})
    part = entry(1, "model_response", {"text": whole[:30]}, exchange=1)
    (frame,) = frames([part, reply(2, whole[30:], status=200)], 9, 99, start=2)
    assert [(text.label, text.shown) for text in frame.texts] == [
        ("reasoning", "Hm."),
        ("text", "Go."),
    ]


def test_a_request_shows_only_its_new_messages():
    pieces = {
        "1": {"role": "assistant", "content": "said before"},
        "2": {"role": "tool", "content": "shown with its call"},
        "3": {"role": "user", "content": [{"type": "text", "text": "Go on."}, 7]},
        "4": "Be brief.",
    }
    payload = {"request": {"system": 4, "messages": [0, 1, 2, 3]}, "pieces": pieces}
    repeat = {"request": {"messages": [0]}, "pieces": {}}
    (frame,) = frames(
        [entry(1, "model_request", payload), entry(2, "model_request", repeat)], 9, 99
    )
    assert [(text.label, text.shown) for text in frame.texts] == [
        ("system", "Be brief."),
        ("user", "Go on."),
    ]


@quick
@given(st.lists(st.sampled_from(["\x1b[", "m", ";", "38", "5", "2", "999", "1", '"<', "\x1b[2J"])))
def test_colours_lose_no_text_and_make_only_their_own_classes(pieces):
    found = coloured(text := "".join(pieces))
    assert "".join(words for _, words in found) == plain(text)
    assert all(re.fullmatch(r"(([fb]g[0-7]|bold|italic|underline) ?)*", each) for each, _ in found)


def test_any_colour_comes_down_to_one_of_eight():
    assert coloured("\x1b[38;5;196ma\x1b[38;2;0;170;0;4mb\x1b[39mc\x1b[0md") == [
        ("fg1", "a"),
        ("fg2 underline", "b"),
        ("underline", "c"),
        ("", "d"),
    ]
