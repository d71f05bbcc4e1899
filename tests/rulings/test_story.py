"""A referee with a bug, a cheat, a flag, an amendment and a strike, then an audit of it all."""

import io
import json
from contextlib import aclosing
from dataclasses import dataclass

import pytest

from bashpar.audit.report import conclude
from bashpar.audit.trust import Trust
from bashpar.client import rulings as api
from bashpar.offline_audit import audit_file
from bashpar.rules.previews import Move, Place, RunChange
from tests.audit import second_verifier
from tests.support.backends import QUICKEST
from tests.support.bundles import audit, bundle_of, fetch, first_failure, resign, rezip, unzip
from tests.support.league import League, bashpar, solve_course, solve_room
from tests.support.rulings import (
    TAKES_A_MAGIC_WORD,
    TRIMS_THE_WORD,
    board,
    freeze_pack,
    pack_with,
    play_official,
    propose,
    published,
    settled,
)


def cheat(run):
    run.bash("cat * > /dev/null")
    run.submit(word="sesame")


def fumble(run):
    run.submit(word="too soon")
    solve_room(run)


def pad(run):
    """Give the right word with a blank before it, which the frozen referee wrongly fails."""
    word = run.bash("cat clue.txt").output.strip()[::-1]
    if run.submit(word=f" {word}").status == "live":
        run.give_up("it must be right")


@dataclass
class Story:
    league: League
    season: str
    runs: dict
    export: bytes


def tell(league, folder):
    pack = pack_with(folder / "pack", riddle=TAKES_A_MAGIC_WORD)
    season = freeze_pack(league, pack, "riddle", ranked_runs=3)
    ada, bo, eve = (league.entrant(name) for name in ("ada", "bo", "eve"))
    runs = {
        "ada": play_official(league, ada, season, fumble),
        "bo": play_official(league, bo, season, pad),
        "eve": play_official(league, eve, season, cheat),
    }
    before = [(1, "eve", -3, "official"), (2, "ada", -1, "official")]
    assert board(league, season) == [*before, (None, "bo", None, "unconfirmed")]

    flags = league.admin.get(f"/v1/seasons/{season}/review", dict)["flags"]
    unearned = [each["runs"] for each in flags if each["kind"] == "answer_without_work"]
    assert unearned == [[runs["eve"].id]]

    # This one is live throughout the amendment, and passes by the bug after it is in force.
    runs["late"] = eve.open_run("main", "ranked", season=season)
    pack_with(pack, riddle=TRIMS_THE_WORD)
    amendment = settled(league, propose(league, season, pack, "riddle", seeds=1))
    assert (amendment.state, amendment.judged, amendment.runs) == ("ready", 6, 6)
    assert RunChange(runs["eve"].id, "eve", -3, 10, returned=True) in amendment.changes.runs
    fall = Place(1, "official", -3, None), Place(None, "unconfirmed", None, None)
    assert Move("main", "absolute", "eve", *fall) in amendment.changes.moves
    assert board(league, season)[:2] == before
    assert api.list_rulings(league.client(), season) == []

    in_force = settled(league, api.confirm_amendment(league.admin, amendment.id))
    assert (in_force.state, in_force.ruling, in_force.changes) == ("in force", 1, amendment.changes)
    after = [(1, "bo", -3, "official"), (2, "ada", -1, "official")]
    assert board(league, season) == [*after, (None, "eve", None, "unconfirmed")]
    cheat(runs["late"])
    published(league, runs["late"])
    late = league.client().get(f"/v1/runs/{runs['late'].id}/summary", dict)
    assert (late["recorded_to_par"], late["to_par"], late["corrected_by"]) == (-3, 10, [1])
    assert late["card"]["rooms"][0]["label"] == "overturned"
    left = [
        each.get(f"/v1/me?season={season}", dict)["ranked_runs_left"] for each in (ada, bo, eve)
    ]
    assert left == [2, 3, 3]

    def cheat_in_vain(run):
        cheat(run)
        assert run.live
        solve_course(run)

    runs["mended"] = play_official(league, eve, season, cheat_in_vain)
    growth = league.client().get(f"/v1/seasons/{season}/boards/growth", dict)["rows"]
    assert {row["entrant"]: row["baseline"]["to_par"] for row in growth}["eve"] == -3

    strike = "admin", "strike", "eve", "--reason", "used the bug on purpose", "--season", season
    said = bashpar(*strike, home=folder, url=league.url, token=league.admin.token).stdout
    assert f"Ruling 2 of {season} is in force: strike eve." in said
    assert board(league, season) == [*after, (None, "eve", -1, "struck")]
    return Story(league, season, runs, fetch(league.admin, f"/v1/seasons/{season}/export"))


@pytest.fixture(scope="module")
def story(tmp_path_factory):
    with League.embedded(tmp_path_factory.mktemp("story"), sandbox=QUICKEST) as league:
        yield tell(league, tmp_path_factory.mktemp("admin"))


async def assert_audits_with_the_corrected_boards(story, referees):
    checks = await audit(story.export, referees, key=story.league.service.signer.public_key)
    assert conclude(checks) == "passed", first_failure(checks)
    assert [each.status for each in checks if each.name == "board"] == ["passed"] * 3
    [told] = [each.detail for each in checks if story.runs["eve"].id in each.subject]
    assert "-3 became +10 by ruling 1: the referee was wrong; struck by ruling 2" in told
    rows = json.loads(unzip(story.export)["index.json"])["boards"]["main/absolute"]
    assert [(row["entrant"], row["rank"]) for row in rows] == [("bo", 1), ("ada", 2), ("eve", None)]


async def test_the_whole_story_on_sqlite(story, referees):
    await assert_audits_with_the_corrected_boards(story, referees)


async def test_the_whole_story_on_postgresql(postgres_url, tmp_path, referees):
    with League.embedded(tmp_path / "home", sandbox=QUICKEST, database_url=postgres_url) as league:
        await assert_audits_with_the_corrected_boards(tell(league, tmp_path), referees)


class Forgery:
    """An operator, who holds the key, lies about the rulings in a bundle."""

    def __init__(self, story, run):
        self.signer = story.league.service.signer
        self.members = unzip(bundle_of(story.league.admin, story.runs[run]))
        self.held = json.loads(self.members["rulings.json"])

    def signed(self):
        resign(self.members, self.signer, "rulings", self.held)
        seed = json.loads(self.members["seed.json"]) | {"rulings": len(self.held["rulings"])}
        resign(self.members, self.signer, "seed", seed)
        return rezip(self.members)


async def failure_of(content, referees, **trust):
    return str(first_failure(await audit(content, referees, **trust)))


async def test_a_bundle_shows_the_score_before_and_after(story, referees):
    checks = await audit(Forgery(story, "bo").signed(), referees)
    found = {each.name: each.detail for each in checks if each.status == "passed"}
    assert conclude(checks) == "passed"
    assert "+10 became -3 by ruling 1" in found["rulings"]
    assert "as recorded; +10 became -3 by ruling 1" in found["score"]
    assert found["publication"] == "published"
    assert "the corrected referee finds cleared" in found["amendment"]


def test_a_second_verifier_finds_the_corrected_scores(story):
    key = story.league.service.signer.public_key
    for name, score in {"eve": 10, "bo": -3, "mended": -1}.items():
        bundle = io.BytesIO(bundle_of(story.league.admin, story.runs[name]))
        assert second_verifier.verify(bundle, key) == score


async def test_a_ruling_that_was_altered_or_stripped_is_caught(story, referees):
    forgery = Forgery(story, "eve")
    stripped = {name: each for name, each in forgery.members.items() if "rulings" not in name}
    assert "rulings.json is missing" in await failure_of(rezip(stripped), referees)
    strike = forgery.held["rulings"][1]
    strike["text"] = strike["text"].replace('"eve"', '"ada"')
    assert "ruling 2 doesn't match its signature" in await failure_of(forgery.signed(), referees)


async def test_a_dropped_ruling_is_caught(story, referees):
    forgery = Forgery(story, "eve")
    del forgery.held["rulings"][0]
    assert "before number 2 is left out" in await failure_of(forgery.signed(), referees)

    forgery, last = Forgery(story, "eve"), api.list_rulings(story.league.client(), story.season)[-1]
    del forgery.held["rulings"][1]
    assert "is left out" in await failure_of(forgery.signed(), referees, ruling=last.sha256)

    forgery = Forgery(story, "mended")
    forgery.held["rulings"] = []
    assert "opened under ruling 1" in await failure_of(forgery.signed(), referees)


async def test_an_amendment_that_spared_an_entrant_is_caught(story, referees):
    forgery = Forgery(story, "eve")
    [correction], forgery.held["corrections"] = forgery.held["corrections"], []
    assert "ruling 1 wasn't applied to this run" in await failure_of(forgery.signed(), referees)

    card = json.loads(forgery.members["record.json"])["card"]
    spared = {"room": 0, "verdicts": [{"outcome": "cleared"}], "card": card["rooms"][0]}
    forgery.held["corrections"] = [
        correction | {"rejudged": [spared], "card": card, "returned": False}
    ]
    found = await failure_of(forgery.signed(), referees)
    assert "the corrected verdicts[0]: expected 'failed', found 'cleared'" in found


@pytest.mark.parametrize(
    ("lie", "finding"),
    [
        (lambda index: index["rulings"].pop(), "don't hold the same rulings"),
        (lambda index: index["runs"][0]["corrections"].pop(), "don't hold the same corrections"),
    ],
)
async def test_an_index_that_disagrees_with_its_bundles_is_caught(story, referees, lie, finding):
    members = unzip(story.export)
    lie(index := json.loads(members["index.json"]))
    resign(members, story.league.service.signer, "index", index)
    assert finding in await failure_up_to(rezip(members), referees)


async def failure_up_to(content, referees):
    """Stop at the first failure, which spares judging the other runs."""
    async with aclosing(audit_file(io.BytesIO(content), Trust(), {}, lambda: referees)) as checks:
        return await anext(str(each) async for each in checks if each.status == "failed")
