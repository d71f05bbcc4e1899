"""`bashpar view` and `bashpar eval --html`."""

import json
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import httpx2
import pytest

from bashpar.errors import InvalidError
from bashpar.web.standalone import bundle_file
from tests.support.backends import QUICKEST
from tests.support.bundles import outcome_of
from tests.support.league import TINY, _environment, bashpar, solve_course


@pytest.fixture(scope="module")
def played(quick_league):
    entrant = quick_league.entrant()
    run = entrant.open_run("two", season="tiny")
    run.bash("echo '<b id=typed>'")
    solve_course(run)
    outcome_of(quick_league, run)
    return entrant, run


def follow(address):
    with httpx2.Client(follow_redirects=True, timeout=120, trust_env=False) as browser:
        return browser.get(address.strip())


def test_a_run_opens_signed_in(quick_league, played, tmp_path):
    entrant, run = played
    login = {"home": tmp_path, "url": quick_league.url, "token": entrant.token}
    address = bashpar("view", run.id, "--no-browser", **login).stdout
    assert entrant.token not in address
    page = follow(address)
    assert (page.url.path, "Download the bundle" in page.text) == (f"/runs/{run.id}", True)


def test_a_bundle_opens_as_a_file_unless_it_was_changed(played, tmp_path):
    entrant, run = played
    entrant.download(f"/v1/runs/{run.id}/bundle", bundle := tmp_path / "run.zip")
    address = bashpar("view", bundle, "--no-browser", home=tmp_path).stdout
    page = Path(address.strip().removeprefix("file://"))
    html = page.read_text()
    page.unlink()
    for words in "Room 2: tally", "&lt;b id=typed&gt;", "Splits":
        assert words in html
    assert 'href="/' not in html
    with zipfile.ZipFile(bundle) as whole, zipfile.ZipFile(tmp_path / "bad.zip", "w") as changed:
        for name in whole.namelist():
            changed.writestr(name, whole.read(name).replace(b"id=typed", b"id=faked"))
    with (tmp_path / "bad.zip").open("rb") as file, pytest.raises(InvalidError, match="the hash"):
        bundle_file(file)


@pytest.mark.slow
def test_an_eval_without_a_server_is_saved_and_served(tmp_path):
    home, file = {"home": tmp_path / "home", "sandbox": QUICKEST}, tmp_path / "report.html"
    chosen = "solver", "--pack", TINY, "--room", "riddle", "--seeds", "1-2"
    eval_id = json.loads(bashpar("eval", *chosen, "--html", file, "--json", **home).stdout)["id"]
    assert ("2 of 2 cleared" in file.read_text(), "href=" in file.read_text()) == (True, False)
    assert "no eval, run or file" in bashpar("view", "none", check=False, **home).stderr
    command = [sys.executable, "-m", "bashpar", "view", eval_id, "--no-browser"]
    environment = _environment(home["home"], {"sandbox": QUICKEST})
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as viewing:
        try:
            page = follow(viewing.stdout.readline())
            film = re.search(r'href="(/runs/\w+)/film"', page.text)[1]
            for path in film, f"{film}/film", f"{film}/compare":
                assert follow(str(page.url.join(path))).status_code == 200
        finally:
            viewing.terminate()
