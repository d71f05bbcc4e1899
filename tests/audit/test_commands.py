"""`bashpar audit` and `bashpar rerun`, as people type them."""

import json
from functools import partial

import pytest

from bashpar.audit.tampering import doctor
from bashpar.client.client import receipts_path
from bashpar.rules.signatures import fingerprint
from tests.support.backends import QUICKEST
from tests.support.bundles import bundle_of
from tests.support.league import bashpar


@pytest.fixture
def saved(bundle, tmp_path):
    (tmp_path / "run.zip").write_bytes(bundle)
    return tmp_path / "run.zip"


@pytest.fixture
def stranger(tmp_path):
    return partial(bashpar, home=tmp_path / "nothing", sandbox=QUICKEST, check=False)


def test_a_stranger_audits_with_no_server_or_database(stranger, saved, played, signer, tmp_path):
    key = fingerprint(signer.public_key)
    done = stranger("audit", saved, "--key", key, "--receipts", receipts_path(played.id))
    assert done.returncode == 0, done.stdout + done.stderr
    assert f"passed   signer      key {key}" in done.stdout
    assert "passed   verdict     room 2 tally, attempt 1: accepted" in done.stdout
    assert done.stdout.endswith("PASSED: no check failed. Not made: derivation.\n")
    assert not (tmp_path / "nothing").exists()


def test_a_doctored_copy_exits_1(stranger, saved, tmp_path):
    doctor(saved, tmp_path / "copy.zip")
    done = stranger("audit", tmp_path / "copy.zip")
    assert done.returncode == 1
    assert "NOT VERIFIED" in done.stdout
    assert "FAILED at chain: the ledger's head" in done.stdout


def test_without_a_sandbox_it_exits_3(stranger, saved, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    done = stranger("audit", saved, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["conclusion"], report["signer_verified"]) == (
        *(3, "not re-graded", False),
    )
    assert report["checks"][-1]["status"] == "passed"


def test_a_local_run_is_checked_with_the_local_key(quick_league, played):
    done = bashpar("audit", played.id, "--json", home=quick_league.home, sandbox=QUICKEST)
    assert json.loads(done.stdout)["signer_verified"]


def test_a_remote_server_s_word_for_its_key_is_not_taken(quick_league, played, stranger):
    login = {"url": quick_league.url, "token": quick_league.admin.token}
    done = stranger("audit", played.id, "--strict", **login)
    assert done.returncode == 3
    assert "The signer is not verified" in done.stdout


def test_a_mistake_in_the_command_is_not_a_failed_audit(stranger, saved):
    for args in ["missing.zip"], [saved, "--key", "abc"]:
        assert stranger("audit", *args).returncode == 2


def test_a_shell_opens_on_an_attempt(stranger, saved):
    lines = "cd old\ncat link; printf '\\e[2J'\nexit 7\n"
    done = stranger("rerun", saved, "--attempt", "doubler.1", stdin=lines)
    assert (done.returncode, done.stdout) == (7, "echo 0\n\\x1b[2J\n")


def test_two_attempts_are_compared(stranger, saved):
    lines = stranger("rerun", saved, "--diff", "3.1", "3.2").stdout.splitlines()
    assert {"-failed", "+cleared", "--- doubler.1/tool.sh", "-echo 0"} <= set(lines)
    assert not any("factor.txt:" in line for line in lines)
    assert "3.1 to 3.2" in stranger("rerun", saved, "--diff", "3.1", "9.9").stderr


def test_a_replay_shows_the_calls_that_differ(quick_league, stranger, tmp_path):
    run = quick_league.entrant().open_run("one", season="tiny")
    word = run.read_file("clue.txt").output.strip()[::-1]
    random = run.bash("od -An -N16 -x /dev/urandom")
    run.submit(word=word)
    (tmp_path / "run.zip").write_bytes(bundle_of(quick_league.admin, run))
    report = json.loads(stranger("rerun", tmp_path / "run.zip", "--replay", "--json").stdout)
    assert report["calls"] == 3
    assert [call["seq"] for call in report["differing"]] == [random.seq - 1]
