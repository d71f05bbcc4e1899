"""A search finds what the caller may read, indexed or not, and tells nothing of the rest."""

import json
import secrets

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlmodel import func, select

from bashpar.client.client import api_path
from bashpar.errors import InvalidError
from bashpar.league.admission import Application
from bashpar.rules.entries import Answered, Called
from bashpar.rules.ledger import Entry, Header, seal
from bashpar.search import searcher
from bashpar.search.bloom import FilterBuilder, FilterSet
from bashpar.search.text import excerpt_of, may_hold, pieces_of, plain_part
from bashpar.store.compact import compact
from bashpar.store.ledger_reader import StoredEntry
from bashpar.store.tables.search import SearchBacklogRow, SearchSegmentRow
from bashpar.wire import SearchPage
from tests.support.league import bashpar, eventually


def rows_of(league, table, run):
    with league.service.database.read() as session:
        return session.exec(select(func.count()).where(table.run == run)).one()


def index(league, *runs):
    """Do the indexer's work now, since other tests' live runs would make it slow down."""
    for run in runs:
        while league.service.indexer.index_stretch(run, live=run in league.service.runs.live):
            pass


def found(client, text, **more):
    return [(each.run, each.kind) for each in client.search(text, **more)]


def test_it_finds_commands_and_outputs_before_and_after_indexing_until_deletion(club, season):
    ada, word = club.entrant(), secrets.token_hex(6)
    run = ada.open_run("one", season=season)
    run.bash(f"echo Straße-{word} | rev")
    for number in range(70):
        run.bash(f"echo filler {number}")
    run.bash(f"printf '\\377%s' {word[:6]}; printf %s {word[6:]}-raw")
    run.put_file("big", b"x" * ((1 << 20) - 4) + f"{word}-large".encode())

    def check():
        assert found(ada, f"STRASSE-{word}") == [(run.id, "call")]
        assert found(ada, word[::-1]) == found(ada, f"{word}-raw") == [(run.id, "result")]
        assert found(ada, f"{word}-large") == [(run.id, "call")]
        assert len(found(ada, "filler", entrant=ada.name, page_size=50)) == 140
        assert found(ada, f"{word}-absent") == found(ada, word, season="another") == []

    check()
    index(club, run.id)
    assert rows_of(club, SearchSegmentRow, run.id) >= 1
    check()
    run.give_up("Done.")
    eventually(lambda: not rows_of(club, SearchBacklogRow, run.id) or index(club, run.id))
    check()
    ada.delete_run(run.id)
    assert found(club.admin, word) == []
    assert rows_of(club, SearchSegmentRow, run.id) == 0


@pytest.mark.parametrize("indexed", [False, True])
def test_a_hidden_run_changes_no_reply(club, season, indexed, monkeypatch):
    owner, word, runs = club.entrant(), secrets.token_hex(6), {}
    for mode, course in ("holdout", "sealed"), ("practice", "one"), ("ranked", "one"):
        asked = Application(entrant=owner.name, season=season, course=course, mode=mode)
        calls = club.wait_for(club.service.runs.open(asked))
        club.wait_for(calls.call("bash", {"command": f"true {word}"}))
        runs[asked.run_id] = mode
        if mode != "ranked":
            club.wait_for(calls.run.end("gave_up", "Done."))
    if indexed:
        index(club, *runs)

    def modes(client):
        return [runs[run] for run, _ in found(client, word)]

    assert modes(club.entrant(role="auditor")) == ["ranked", "practice", "holdout"]
    assert modes(owner) == ["ranked", "practice"]
    assert modes(club.entrant(tier="unlimited")) == ["practice"]
    monkeypatch.setattr(searcher, "PAGE_CHARACTERS", 1)
    path = api_path("search", text=word, season=season)
    assert club.entrant().get(path, SearchPage) == SearchPage([], None)
    club.wait_for(calls.run.end("gave_up", "Done."))


def test_the_command_pages_on_and_prints_text_as_text(quick_league, tmp_path, monkeypatch):
    ada, word = quick_league.entrant(), secrets.token_hex(6)
    run = ada.open_run("one", season="tiny")
    run.bash(f"echo '\x1b[2J{word}'")
    run.give_up("Done.")
    monkeypatch.setattr(searcher, "PAGE_CHARACTERS", 1)
    place = {"home": tmp_path, "url": quick_league.url, "token": ada.token}
    assert rf"\x1b[2J{word}" in bashpar("runs", "search", word, **place).stdout
    listed = json.loads(bashpar("runs", "search", word, "--json", **place).stdout)
    assert [(each["run"], each["seq"]) for each in listed] == [(run.id, 2), (run.id, 3)]
    for bad in {"text": ""}, {"text": "x" * 201}, {"text": "x", "after": "e_1_1"}:
        with pytest.raises(InvalidError):
            ada.get(api_path("search", **bad), SearchPage)


@given(st.lists(st.text(min_size=1), min_size=1), st.data())
def test_a_filter_never_rules_out_what_its_text_holds(tmp_path_factory, texts, data):
    builder, filters = FilterBuilder(), FilterSet(tmp_path_factory.getbasetemp())
    for text in texts:
        builder.add(text.casefold())
    filters.add("here", builder.finish())
    text = data.draw(st.sampled_from(texts))
    part = text[data.draw(st.integers(0, len(text) - 1)) :][:20]
    assert filters.matching(part.casefold()) == ["here"]
    assert part.casefold() in excerpt_of(text, part.casefold()).casefold()
    assert filters.matching("no text of the strategy's holds this") == []
    filters.close()


@given(st.text(min_size=1), st.binary(), st.sampled_from([0, 600]), st.data())
def test_a_stored_entry_is_never_ruled_out_wrongly(text, raw, padding, data):
    text += "\0" * padding
    for kind, held in [
        ("call", Called("bash", {"command": text, "timeout_s": 1234})),
        ("result", Answered(text)),
        (
            "result",
            Answered((raw + text.encode()).decode(errors="replace"), raw=raw + text.encode()),
        ),
    ]:
        payload, digest = seal(held)
        header = Entry.of(Header("run", 0, "", 0, 0, kind, {}, digest), None).header_bytes
        stored = StoredEntry(0, kind, header, compact(payload, held))
        [piece] = pieces_of(stored.decoded())
        for part in piece[data.draw(st.integers(0, len(piece) - 1)) :][:9], piece[-4:]:
            assert may_hold(stored, plain_part(part.casefold()))
