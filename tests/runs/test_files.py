"""Files and output of any bytes: carried whole, stored at their own size, and shown everywhere."""

import base64
import json
import random
import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import pytest

from bashpar.client.client import receipts_path
from bashpar.errors import InvalidError, NotFoundError, TooLargeError
from bashpar.rules.entries import Answered, Called
from tests.support.backends import QUICKEST
from tests.support.league import League, bashpar, eventually, solve_course

NOISE = random.Random(1).randbytes(1 << 20)
CONTENTS = {"noise": NOISE, "zeros": bytes(1 << 20), "high": b"\xff" * 9000, "empty": b""}


@pytest.fixture(scope="module")
def entrant(quick_league):
    return quick_league.entrant()


@pytest.fixture
def run(entrant):
    run = entrant.open_run("one", season="tiny")
    yield run
    if run.live:
        run.give_up("done")


def send(client, method, route, content=None, **headers):
    headers["authorization"] = f"Bearer {client.token}"
    url = client.url + route
    options = {"content": content, "headers": headers, "timeout": None}
    return httpx2.request(method, url, trust_env=False, **options)


def test_any_bytes_go_in_and_out_and_are_on_record(quick_league, run):
    for name, content in CONTENTS.items():
        run.put_file(f"~/a b&ü/{name}", content)
        assert run.get_file(f"/tmp/a b&ü/{name}") == content
    *_, write, _, read, result = (ledger := quick_league.ledger(run))[:6]
    assert write.data(Called).tool == "write_file"
    assert base64.b64decode(write.data(Called).args["raw"]) == NOISE
    assert (read.data(Called).tool, result.data(Answered).raw) == ("read_file", NOISE)
    assert ledger[-1].hash in receipts_path(run.id).read_text()


def test_a_failed_transfer_is_an_error_and_never_a_files_content(quick_league, entrant, run):
    run.bash("truncate -s 9M /tmp/large")
    with pytest.raises(NotFoundError, match="No such file"):
        run.get_file("absent")
    with pytest.raises(TooLargeError, match="8 MB"):
        run.get_file("/tmp/large")
    with pytest.raises(InvalidError, match="Read-only"):
        run.put_file("/usr/x", b"")
    route = f"/v1/runs/{run.id}/files"
    assert send(entrant, "PUT", f"{route}?path=x", bytes(9 << 20)).status_code == 413
    assert send(entrant, "GET", route).status_code == 422
    assert send(quick_league.entrant(), "GET", f"{route}?path=x").status_code in (403, 404)


def test_a_transfer_sent_again_with_its_key_is_the_same_call(entrant, run):
    route, put, get = f"/v1/runs/{run.id}/files?path=x", "one", "two"
    first = send(entrant, "PUT", route, NOISE, **{"idempotency-key": put}).json()
    assert send(entrant, "GET", route, **{"idempotency-key": get}).content == NOISE
    run.bash("rm x")
    again = send(entrant, "PUT", route, NOISE, **{"idempotency-key": put}).json()
    assert again["head"] == first["head"]
    assert send(entrant, "GET", route, **{"idempotency-key": get}).content == NOISE
    assert send(entrant, "PUT", route, b"\xff", **{"idempotency-key": put}).status_code == 422


def test_a_file_is_not_in_the_room_until_its_call_is_on_record(quick_league, run, monkeypatch):
    blobs, storing, stored = quick_league.service.blobs, threading.Event(), threading.Event()
    put = blobs.put_while_hashing

    def put_slowly(*args):
        storing.set()
        stored.wait()
        return put(*args)

    monkeypatch.setattr(blobs, "put_while_hashing", put_slowly)
    with ThreadPoolExecutor() as threads:
        putting = threads.submit(run.put_file, "/tmp/noise", NOISE)
        storing.wait()
        early = run.bash("test -e /tmp/noise")
        stored.set()
    assert (early.exit_code, putting.result().exit_code) == (1, 0)
    assert run.get_file("/tmp/noise") == NOISE


def test_files_sent_at_once_keep_their_own_bytes(run):
    contents = {f"/tmp/{number}": bytes([number]) + NOISE for number in range(8)}
    with ThreadPoolExecutor(len(contents)) as threads:
        list(threads.map(run.put_file, contents, contents.values()))
    assert {path: run.get_file(path) for path in contents} == contents


@pytest.mark.parametrize("line", ['say "é" </script>', "\x01\x02\x03"])
def test_a_long_reply_is_the_same_when_it_is_read_back_from_the_ledger(entrant, run, line):
    call = json.dumps({"tool": "bash", "args": {"command": f"yes '{line}' | head -50000"}})
    first, again = (
        send(entrant, "POST", f"/v1/runs/{run.id}/calls", call, **{"idempotency-key": "a"}).json()
        for _ in range(2)
    )
    assert first["output"] == f"{line}\n" * 50_000
    assert first | {"left": None} == again | {"left": None}


def test_text_that_is_not_utf8_comes_with_a_notice(run):
    run.put_file("latin", "café au lait".encode("latin-1"))
    for reply in run.read_file("latin"), run.bash("cat latin"):
        assert reply.output == "caf\ufffd au lait"
        assert "isn't UTF-8, first at byte 3" in reply.notice
    assert "UTF-8" not in run.bash("yes é | head -c 2M").notice


def test_bytes_are_stored_at_their_own_size_and_still_shown(quick_league, entrant, run, tmp_path):
    def blob_bytes():
        files = (quick_league.home / "blobs").rglob("*")
        return sum(path.stat().st_size for path in files if run.id in path.parts and path.is_file())

    calls = [
        lambda: run.write_file("/tmp/z", "\0" * len(NOISE)),
        lambda: run.read_file("/tmp/z"),
        lambda: run.put_file("/tmp/z", NOISE),
        lambda: run.read_file("/tmp/z"),
        lambda: run.get_file("/tmp/z"),
        lambda: run.bash("cat /tmp/z"),
    ]
    for call in calls:
        before = blob_bytes()
        call()
        assert 0 <= blob_bytes() - before - len(NOISE) < 512
    run.bash(r"printf 'shown'; head -c 2000 /dev/zero")
    solve_course(run)
    eventually(lambda: run.view().publication == "published")

    assert quick_league.ledger(run)[5].data(Answered).output == "\0" * len(NOISE)
    assert "shown\\u0000" in send(entrant, "GET", f"/v1/runs/{run.id}/trajectory").text
    assert "shown" in send(entrant, "GET", f"/runs/{run.id}/film/14").text
    bundle = tmp_path / "run.zip"
    entrant.download(f"/v1/runs/{run.id}/bundle", bundle)
    bashpar("audit", bundle, home=tmp_path, sandbox=QUICKEST)
    replay = bashpar("rerun", bundle, "--replay", home=tmp_path, sandbox=QUICKEST)
    assert "and 0 gave another result" in replay.stdout


def test_any_manager_passes_files_on_to_the_runs_own(tmp_path, postgres_url):
    shared = {"sandbox": QUICKEST, "database_url": postgres_url}
    with League.embedded(tmp_path, **shared) as one, League.embedded(tmp_path, **shared) as two:
        one.freeze()
        entrant = one.entrant()
        run = two.client(entrant.token).run(entrant.open_run("one").id)
        run.put_file("a b&ü", NOISE)
        assert run.get_file("a b&ü") == NOISE
        with pytest.raises(NotFoundError):
            run.get_file("absent")


@pytest.mark.parametrize("byte", [r"\0", r"\377"])
def test_a_large_binary_file_is_cut_as_text_and_whole_as_bytes(run, byte):
    run.bash(f"head -c 3M /dev/zero | tr '\\0' '{byte}' >/tmp/binary")
    reply = run.read_file("/tmp/binary")
    assert (len(reply.output), reply.size, reply.truncated) == (1 << 20, 3 << 20, True)
    assert len(run.get_file("/tmp/binary")) == 3 << 20
