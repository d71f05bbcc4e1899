"""Blobs in a real S3-compatible server: rclone's."""

import os
import socket
import subprocess
from contextlib import closing

import pytest

from bashpar.store.blobs import open_blobs
from tests.support.league import ServerProcess, bashpar, eventually, solve_course
from tests.support.services import free_port

pytestmark = pytest.mark.slow


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    port, folder = free_port(), tmp_path / "s3/league"
    folder.mkdir(parents=True)
    variables = {"ENDPOINT_URL": f"http://127.0.0.1:{port}", "ALLOW_HTTP": "true"}
    variables |= {"ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test-secret"}
    for name, value in variables.items():
        monkeypatch.setenv(f"AWS_{name}", value)
    command = ["rclone", "serve", "s3", folder.parent, "--addr", f"127.0.0.1:{port}"]
    with subprocess.Popen([*command, "--auth-key", "test,test-secret", "--config", ""]) as server:
        try:
            eventually(lambda: is_listening(port))
            yield folder
        finally:
            server.terminate()


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_a_run_is_played_audited_and_backed_up_from_a_bucket(bucket, tmp_path):
    home, url = tmp_path / "home", "s3://league/blobs"
    with ServerProcess(home, blob_url=url) as server:
        server.freeze()
        run = server.entrant().open_run("main", "ranked")
        run.bash("seq 50000")
        solve_course(run)
        eventually(lambda: run.view().publication == "published")
        bashpar("audit", run.id, home=home, blob_url=url)
    assert not (home / "blobs").exists()

    bashpar("backup", tmp_path / "backup.zip", "--no-images", home=home, blob_url=url)
    bashpar("restore", tmp_path / "backup.zip", home=tmp_path / "new")
    names = [
        {path.name for path in each.iterdir() if path.is_file()}
        for each in (bucket / "blobs", tmp_path / "new/blobs")
    ]
    assert names[0] == names[1] != set()


def test_deleting_a_practice_run_empties_its_own_part_of_a_bucket(bucket, tmp_path):
    with ServerProcess(tmp_path / "home", blob_url="s3://league/blobs") as server:
        server.freeze()
        entrant = server.entrant()
        gone, kept = (solve_course(entrant.open_run("tool", seed=1)) for _ in range(2))
        assert list(bucket.glob(f"blobs/owned/{gone.id}/*"))
        entrant.delete_run(gone.id)
        assert not list(bucket.glob(f"blobs/owned/{gone.id}/*"))
        bashpar("audit", kept.id, home=server.home)


def test_blobs_of_any_size_stream_through_a_bucket(bucket, tmp_path):
    blobs = open_blobs(tmp_path, "s3://league/blobs")
    contents = [b"", *(b"%d" % number for number in range(50)), os.urandom(13 << 20)]
    with closing(blobs.batch("run")) as batch:
        digests = [batch.add([each]) for each in contents]
        batch.commit()
    assert [b"".join(blobs.stream(each, "run")) for each in digests] == contents
    assert len(list(bucket.glob("blobs/owned/run/*"))) == len(contents)
