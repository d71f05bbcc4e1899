"""A season's export holds every ranked run, and its boards follow from them."""

import json
import secrets
import shutil

import pytest

from bashpar.audit.receipts import ReceiptFolder
from bashpar.audit.report import conclude
from bashpar.client.client import receipts_path
from bashpar.errors import ForbiddenError
from bashpar.league.admission import Application
from bashpar.offline_audit import own_referees
from bashpar.settings import Settings
from tests.support.backends import QUICKEST
from tests.support.bundles import (
    Forger,
    audit,
    bundle_of,
    fetch,
    first_failure,
    named,
    resign,
    rezip,
    unzip,
)
from tests.support.league import TINY, TINY_COURSES, bashpar, eventually, solve_course


def export_of(client, season):
    return fetch(client, f"/v1/seasons/{season}/export")


@pytest.fixture(scope="module")
def season(quick_league):
    """Five runs: an abandoned one, a better run, a sealed one, a repeat, and another entrant's."""
    league, courses = quick_league, {name: TINY_COURSES[name] for name in ("one", "sealed")}
    name = f"export-{secrets.token_hex(4)}"
    league.freeze(name, courses=courses, rules={"repeat_window_hours": 0})
    ada, bob = league.entrant(), league.entrant()
    ada.open_run("one", "ranked", season=name).give_up("too hard")
    better = solve_course(ada.open_run("one", "ranked", season=name))

    async def play_holdout():
        sealed = Application(entrant=bob.name, season=name, course="sealed", mode="holdout")
        run = (await league.service.runs.open(sealed)).run
        await run.phase.settled()
        await run.end("gave_up", "a sealed reason")

    league.wait_for(play_holdout())
    solve_course(ada.open_run(repeat_of=better.id))
    solve_course(bob.open_run("one", "ranked", season=name))
    bob.open_run("one", season=name).give_up("only practice")
    league.admin.post(f"/v1/seasons/{name}/close", None, dict)
    eventually(lambda: league.admin.get(f"/v1/seasons/{name}", dict)["state"] == "closed")
    eventually(lambda: not league.service.publisher.pending)
    return name


@pytest.fixture(scope="module")
def export(quick_league, season):
    return export_of(quick_league.entrant(role="auditor"), season)


async def test_an_export_passes_and_its_boards_are_the_served_ones(
    quick_league, season, export, referees, signer
):
    receipts = ReceiptFolder(receipts_path("").parent)
    checks = await audit(export, referees, receipts, key=signer.public_key)
    assert conclude(checks) == "passed"
    assert [each.status for each in checks if each.name == "run"] == [
        *("passed", "passed", "not made", "passed", "passed")
    ]
    assert {"secrets", "receipts", "board"} <= named(checks, "passed")
    served = quick_league.client().get(f"/v1/seasons/{season}/boards/growth", dict)["rows"]
    assert json.loads(unzip(export)["index.json"])["boards"]["one/growth"] == served
    assert (served[0]["value"], served[0]["mark"]) == (0, "official")


def test_a_holdout_stays_sealed(export):
    members = unzip(export)
    index = json.loads(members["index.json"])
    facts = index["runs"][2]["facts"]
    assert (facts["status"], facts["to_par"], facts["cleared"]) == ("sealed", 10, [])
    assert list(index["secrets"]) == [""]
    assert not any(name.startswith("bundles/3-") for name in members)


async def test_an_auditor_can_have_it_unsealed_but_for_its_secret(quick_league, season, referees):
    auditor = quick_league.entrant(role="auditor")
    whole = fetch(auditor, f"/v1/seasons/{season}/export?sealed=true")
    assert list(json.loads(unzip(whole)["index.json"])["secrets"]) == [""]
    checks = await audit(whole, referees)
    assert conclude(checks) == "passed"
    assert {each.status for each in checks if each.name in ("run", "board")} == {"passed"}
    assert "sealed/holdout" in {each.subject for each in checks}


def test_rerun_takes_a_run_from_an_export(export, tmp_path):
    (path := tmp_path / "export.zip").write_bytes(export)
    run = json.loads(unzip(export)["index.json"])["runs"][1]["facts"]["id"]
    place = {"home": tmp_path / "home", "sandbox": QUICKEST}
    assert "clue.txt" in bashpar("rerun", path, "--run", run, "-c", "ls", **place).stdout
    assert run in bashpar("rerun", path, check=False, **place).stderr


async def test_a_holdout_run_with_a_seed_of_its_own_fails(quick_league, season, export, signer):
    run = json.loads(unzip(export)["index.json"])["runs"][2]["facts"]["id"]
    forger = Forger(fetch(quick_league.admin, f"/v1/runs/{run}/bundle"), signer)
    forger.rewrite(forger.entries[0], nonce="an easier one")
    assert "a holdout's nonce" in first_failure(await audit(forger.bundle(), None)).detail


def test_entrants_get_no_export(quick_league, season):
    with pytest.raises(ForbiddenError):
        export_of(quick_league.entrant(tier="unlimited"), season)


def without_bundle(members, index, serial=1):
    (name,) = (name for name in members if name.startswith(f"bundles/{serial}-"))
    del members[name], index["files"][name]


def without_run(members, index, serial=1):
    without_bundle(members, index, serial)
    del index["runs"][serial - 1]


def renumbered(members, index):
    without_run(members, index)
    for listed in index["runs"]:
        listed["serial"] -= 1


def listed_as_pending(members, index):
    without_bundle(members, index)
    index["runs"][0]["facts"]["publication"] = "pending"


def without_last_run(members, index):
    without_run(members, index, 5)


def better_listing(members, index):
    index["runs"][4]["facts"]["to_par"] = -9


def better_board(members, index):
    index["boards"]["one/growth"][1]["value"] = 20


def without_board(members, index):
    del index["boards"]["one/tokens"]


def other_secret(members, index):
    index["secrets"][""] = "ab" * 32


def swapped_bundles(members, index):
    first, second = sorted(name for name in members if name.startswith("bundles/"))[:2]
    for held in members, index["files"]:
        held[first], held[second] = held[second], held[first]


def repeat_of_another(members, index):
    index["runs"][3]["facts"]["repeat_of"] = index["runs"][4]["facts"]["id"]


@pytest.mark.parametrize(
    ("lie", "check", "finding"),
    [
        (without_bundle, "files", "is left out"),
        (without_run, "index", "run 1 is left out"),
        (renumbered, "index", "'s run 1 is left out"),
        (listed_as_pending, "index", "unpublished"),
        (without_last_run, "receipts", "which is left out"),
        (other_secret, "secrets", "the hash of the secret"),
        (repeat_of_another, "repeats", "repeats no first run"),
        (swapped_bundles, "run", "expected"),
        (better_listing, "run", "facts.to_par"),
        (without_board, "boards", "one/tokens"),
        (better_board, "board", "rows[1].value"),
    ],
)
async def test_a_signed_lie_in_the_index_fails(export, referees, signer, lie, check, finding):
    members = unzip(export)
    lie(members, index := json.loads(members["index.json"]))
    resign(members, signer, "index", index)
    receipts = ReceiptFolder(receipts_path("").parent)
    failure = first_failure(await audit(rezip(members), referees, receipts))
    assert failure.name == check
    assert finding in failure.detail


async def test_no_member_can_be_changed_or_dropped(export):
    members = unzip(export)
    for name in members:
        dropped = {other: members[other] for other in members if other != name}
        for tampered in dropped, members | {name: members[name] + b" "}:
            assert conclude(await audit(rezip(tampered), None)) == "failed"


@pytest.mark.slow
@pytest.mark.timeout(900)
async def test_an_export_brings_its_images_to_an_engine_that_lacks_them(league, tmp_path):
    pack = tmp_path / "pack"
    shutil.copytree(TINY, pack)
    (pack / "image").mkdir()
    mark = secrets.token_hex(8)
    (pack / "image/Dockerfile").write_text(f"ARG BASE\nFROM $BASE\nLABEL mark={mark}\n")
    season = league.freeze(
        f"image-{mark}", courses={"main": {"rooms": ["doubler"], "packs": [str(pack)]}}
    )
    run = solve_course(league.entrant().open_run("main", "ranked", season=season))
    bundle = bundle_of(league.admin, run)
    league.admin.download(f"/v1/seasons/{season}/export?images=true", tmp_path / "export.zip")
    export = (tmp_path / "export.zip").read_bytes()
    images = league.service.sandboxes().backend.client.images
    pin = league.service.seasons.get(season).courses["main"].rooms[0].spec.image
    images.remove(pin, force=True)
    async with own_referees(Settings(sandbox="docker")) as referees:
        assert "re-run" in named(await audit(bundle, referees()), "not made")
        checks = await audit(export, referees())
        assert (conclude(checks), "re-run" in named(checks, "not made")) == ("passed", False)
        assert "re-run" in named(await audit(bundle, referees()), "passed")
    images.remove(pin, force=True)
