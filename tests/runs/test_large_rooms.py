"""A seeded room that holds more than fits in one message is stored file by file."""

import json

import pytest

from bashpar.formats.courses.format import Courses
from bashpar.rules.entries import Judged
from bashpar.store.trees import Tree
from tests.audit import second_verifier
from tests.support.backends import QUICKEST
from tests.support.league import TINY, bashpar, eventually, solve_room

FILL = r"""head -c 40000000 /dev/urandom >ballast; cat factor.txt; ln -s ballast link; mkfifo fifo
echo x >'back\slash'; echo x >$'\xff'; mkdir shut; chmod 0 shut; echo x >closed; chmod 0 closed
python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'; echo echo 1 >tool.sh"""


def stored_bytes(league, run):
    return sum(path.stat().st_size for path in (league.home / "blobs/owned" / run.id).iterdir())


def test_a_large_room_is_judged_kept_and_audited(quick_league, monkeypatch, tmp_path):
    asked, content = set(), Tree.content
    monkeypatch.setattr(Tree, "content", lambda *args: asked.add(args[1].path) or content(*args))
    entrant = quick_league.entrant()
    run = entrant.open_run("tool", season="tiny")
    run.bash(FILL)
    assert run.submit().output.startswith("Wrong on case")
    first = stored_bytes(quick_league, run)
    solve_room(run)
    eventually(lambda: run.view().publication == "published")

    assert (run.view().status, asked) == ("cleared", {"/work/tool.sh"})
    assert 40e6 < first < stored_bytes(quick_league, run) < first + 1e5
    assert 40e6 < entrant.disk_usage().practice_bytes < 41e6
    entrant.download(f"/v1/runs/{run.id}/bundle", bundle := tmp_path / "bundle.zip")
    key = entrant.get("/v1/key", dict)["public_key"]
    assert second_verifier.verify(bundle, key) == run.view().to_par

    def command(*args):
        return bashpar(*args, home=tmp_path, sandbox=QUICKEST).stdout

    assert json.loads(command("audit", bundle, "--json"))["conclusion"] == "passed"
    difference = command("rerun", bundle, "--diff", "1.1", "1.2")
    assert ("-echo 1" in difference, "ballast" in difference) == (True, False)
    shown = command("rerun", bundle, "--attempt", "1.1", "-c", "wc -c <link; cat tool.sh")
    assert shown == "40000000\necho 1\n"


def test_a_lost_file_of_a_large_room_is_our_fault(quick_league, monkeypatch):
    run = quick_league.entrant().open_run("tool", season="tiny")
    run.bash("head -c 5000000 /dev/zero >ballast; cat factor.txt; echo echo 1 >tool.sh")
    monkeypatch.setattr(Tree, "content", lambda tree, _: tree.source.stream("0" * 64))
    assert run.submit().status == "void"


def test_a_season_without_the_setting_keeps_one_blob_and_its_limit(quick_league, monkeypatch):
    async def pin_as_before(pinning, pin=Courses.pin):
        return (await pin(pinning)).model_copy(update={"file_by_file": False})

    monkeypatch.setattr(Courses, "pin", staticmethod(pin_as_before))
    quick_league.freeze("one-blob", ranked=False)
    monkeypatch.undo()
    run = quick_league.entrant().open_run("one", season="one-blob")
    run.bash("truncate -s 5M ballast")
    run.submit(word="wrong")
    snapshot = quick_league.ledger(run)[-1].data(Judged).snapshot
    assert not Tree(quick_league.service.blobs, snapshot, run.id).is_listing()
    run.bash("truncate -s 33M ballast")
    assert "32 MB" in run.submit(word="wrong").output
    run.give_up("done")


@pytest.mark.slow
def test_a_room_can_hold_a_postgresql_cluster(league):
    pack = TINY.with_name("cluster")
    bashpar("room", "check", "--pack", pack, "--seeds", 1, home=league.home)
    course = {"rooms": ["cluster"], "packs": [str(pack)]}
    league.freeze("cluster", ranked=False, courses={"main": course})
    run = league.entrant().open_run(season="cluster")
    assert int(run.bash("cat count.txt >/dev/null; du -sm . | cut -f1").output) > 32
    assert run.submit().output == "The count is wrong."
    run.bash('psql -h /tmp postgres -c "UPDATE stock SET crates = $(<count.txt)"')
    assert run.submit().status == "cleared"
    assert bashpar("audit", run.id, home=league.home).returncode == 0
