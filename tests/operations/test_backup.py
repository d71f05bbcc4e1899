"""A backup, made while the server runs, and the installations restored from it."""

import asyncio
import shutil
import zipfile
from contextlib import closing
from types import SimpleNamespace

import docker
import pytest

from bashpar.backup import back_up, restore
from bashpar.errors import ConflictError, InvalidError, NotFoundError
from bashpar.settings import Settings
from tests.support.backends import QUICKEST
from tests.support.league import TINY, League, bashpar, eventually, solve_course


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    folder = tmp_path_factory.mktemp("saved")
    with League.embedded(folder / "home", sandbox=QUICKEST) as league:
        league.freeze()
        (league.home / "providers.toml").write_text("# mine\n")
        entrant = league.entrant("ada")
        done = solve_course(entrant.open_run("main", "ranked"))
        eventually(lambda: done.view().publication == "published")
        live = entrant.open_run("one")
        large = live.bash("seq 50000")
        league.service.indexer.index_stretch(done.id, live=False)
        bashpar("backup", folder / "backup.zip", "--no-images", home=league.home)
        assert live.bash("echo on").output == "on\n"
        return SimpleNamespace(
            file=folder / "backup.zip",
            token=entrant.token,
            key=league.admin.get("/v1/key", dict),
            board=league.admin.get("/v1/seasons/tiny/boards/absolute", dict),
            ledger=list(done.ledger()),
            done=done,
            live=live,
            large=large,
        )


@pytest.mark.parametrize("database", ["sqlite", "postgres"])
def test_a_restored_installation_carries_on(saved, database, request, tmp_path):
    url = request.getfixturevalue("postgres_url") if database == "postgres" else None
    settings = Settings(home=tmp_path / "home", database_url=url)
    asyncio.run(restore(settings, saved.file, images=False))
    # Once more, so that PostgreSQL is backed up too.
    asyncio.run(back_up(settings, tmp_path / "again.zip", images=False, report=print))
    asyncio.run(restore(Settings(home=tmp_path / "again"), tmp_path / "again.zip", images=False))
    assert (tmp_path / "again/providers.toml").read_text() == "# mine\n"

    with League.embedded(settings.home, sandbox=QUICKEST, database_url=url) as league:
        entrant = league.client(saved.token)
        assert league.admin.get("/v1/key", dict) == saved.key
        assert league.admin.get("/v1/seasons/tiny/boards/absolute", dict) == saved.board
        assert list(entrant.run(saved.done.id).ledger()) == saved.ledger
        assert entrant.run(saved.live.id).status == "void"
        assert league.ledger(saved.live)[saved.large.seq].data(dict)["output"] == saved.large.output
        assert {each.run for each in entrant.search("clue.txt")} == {saved.done.id}
        assert [each.seq for each in entrant.search("9999\n10000\n")] == [saved.large.seq]
        repeat = solve_course(entrant.open_run(repeat_of=saved.done.id))
        eventually(lambda: repeat.view().publication == "published")
        league.entrant()
        files = [path for path in [*settings.home.rglob("*"), saved.file] if path.is_file()]
        assert [path for path in files if path.stat().st_mode & 0o077] == []


def test_restoring_never_replaces_an_installation_or_leaves_half_of_one(saved, tmp_path):
    settings = Settings(home=tmp_path / "home")
    broken = tmp_path / "broken.zip"
    with zipfile.ZipFile(saved.file) as whole, zipfile.ZipFile(broken, "w") as part:
        for name in set(whole.namelist()) - {"tables/run.jsonl"}:
            part.writestr(name, whole.read(name))
    with pytest.raises(InvalidError, match="not a whole backup"):
        asyncio.run(restore(settings, broken, images=False))
    asyncio.run(restore(settings, saved.file, images=False))
    with pytest.raises(ConflictError, match="in use"):
        asyncio.run(restore(settings, saved.file, images=False))


@pytest.mark.slow
def test_a_lost_image_comes_back_under_its_pin(tmp_path):
    pack = shutil.copytree(TINY, tmp_path / "pack")
    (pack / "image").mkdir()
    (pack / "image/Dockerfile").write_text(f"ARG BASE\nFROM $BASE\nLABEL test={tmp_path}\n")
    with League.embedded(tmp_path / "home") as league:
        league.freeze(courses={"main": {"rooms": ["riddle"], "packs": [str(pack)]}})
        bashpar("backup", tmp_path / "backup.zip", home=league.home)
        service = league.service
        pin = service.seasons.get("tiny").courses["main"].rooms[0].spec.image
    with closing(docker.from_env()) as engine:
        assert engine.images.get(pin).labels["test"] == str(tmp_path)
        engine.images.remove(pin)
        bashpar("restore", tmp_path / "backup.zip", home=tmp_path / "new")
        try:
            with League.embedded(tmp_path / "new") as league:
                assert solve_course(league.entrant().open_run()).status == "cleared"
        finally:
            engine.images.remove(pin, force=True)


def test_a_backup_needs_its_folder_and_leaves_no_draft(saved, tmp_path):
    settings = Settings(home=saved.file.with_name("home"))
    with pytest.raises(NotFoundError, match="no folder"):
        asyncio.run(back_up(settings, tmp_path / "missing/a.zip", images=False, report=print))
    asyncio.run(back_up(settings, tmp_path / "a.zip", images=False, report=print))
    assert [path.name for path in tmp_path.iterdir()] == ["a.zip"]
