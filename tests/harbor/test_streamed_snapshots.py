import os
import tracemalloc
from contextlib import closing

import pytest

from bashpar.errors import InvalidError, UnavailableError
from bashpar.formats.harbor.engine import arguments
from bashpar.judging import snapshots
from bashpar.sandbox.backend import Limits, Spec
from bashpar.sandbox.sandbox import RefusedError
from bashpar.store.blobs import Blobs
from bashpar.store.storage import Folder
from bashpar.store.trees import Tree, differences
from tests.support.backends import run

CHANGE = r"""
    mkdir -p a/b empty; head -c 2500000 /dev/urandom >a/large; ln a/large a/twin; : >nothing
    echo x >$'odd\n\xff\\x41'; ln -s ../missing a/link; mkfifo pipe
    chown 7:8 a/b; chmod 4711 nothing
    python3 -c 'import os; os.setxattr("nothing", "user.note", b"x")'
    rm -r /usr/share/doc/git /usr/bin/jq; mv /usr/share/awk /moved; echo 10.0.0.1 x >>/etc/hosts
    rm /usr/bin/xxd; mkdir /usr/bin/xxd; touch -d 2001-01-01 /etc/issue
"""
LOOK = """
    find /app /moved /usr/bin /usr/share/{doc,awk} -printf '%p %y %m %U:%G %l\n' 2>&1 | sort
    find /app /etc/issue -printf '%p %T@\n' | sort; cat /etc/hosts; cat a/large odd* | sha256sum
    stat -c %h a/twin; python3 -c 'import os; print(os.listxattr("nothing"))'
"""


async def test_a_fresh_container_becomes_the_same(engine, pin, room):
    await run(room, CHANGE)
    snapshot = await engine.snapshot(pin, room)
    assert sum(each.size for each in snapshot.entries()) < 7_000_000
    with await engine.open(pin) as fresh:
        await snapshots.restore(fresh, snapshot)
        assert await run(fresh, LOOK) == await run(room, LOOK)


async def test_a_new_room_names_its_loopback_and_has_changed_only_its_logs(engine, pin, room):
    resolve = """python3 -Bc 'import socket; print(socket.gethostbyname("localhost"))'"""
    assert await run(room, f"ls /sys/class/net; hostname; {resolve}") == "lo\nroom\n127.0.0.1\n"
    assert all(each.is_under("/logs") for each in (await engine.snapshot(pin, room)).entries())


async def test_a_second_snapshot_stores_and_shows_only_what_changed(engine, pin, room, monkeypatch):
    await run(room, "for n in {1..1500}; do echo $n >$n; done; echo one >answer")
    syncs = []
    monkeypatch.setattr(os, "fsync", syncs.append)
    first = await engine.snapshot(pin, room, owner="twice")
    assert len(syncs) < 10
    await run(room, "touch 1; mkdir __pycache__")
    same = await engine.snapshot(pin, room, first, "twice")
    assert arguments(pin, same) == arguments(pin, first)
    before = set(engine.blobs.storage.names())
    await run(room, "echo two >answer; rm 2")
    second = await engine.snapshot(pin, room, same, "twice")
    assert len(set(engine.blobs.storage.names()) - before) == 2
    changed = {(new or old).path: bool(new) for old, new in differences(same, second)}
    assert changed == {"/app/answer": True, "/app/2": False}
    assert arguments(pin, second) != arguments(pin, first)
    assert len(str(arguments(pin, second))) < 64_000


async def test_a_large_file_never_is_in_memory_and_a_larger_one_is_refused(engine, pin, room):
    await run(room, "truncate -s 40M large")
    tracemalloc.start()
    try:
        snapshot = await engine.snapshot(pin, room)
        await snapshots.restore(room, snapshot)
        assert tracemalloc.get_traced_memory()[1] < 20 << 20
    finally:
        tracemalloc.stop()
    await run(room, "truncate -s 3G large")
    with pytest.raises(RefusedError, match=r"riddle: .*limit of 2048 MB"):
        await engine.snapshot(pin, room)
    assert await run(room, "echo still here") == "still here\n"
    assert not list(engine.blobs.storage.drafts.iterdir())


async def test_a_read_only_sandbox_uses_the_same_store(engine):
    spec = Spec(await engine.sandboxes.backend.build(), Limits())
    with await engine.sandboxes.take(spec) as sandbox:
        await run(sandbox, "mkdir a; echo x >a/b")
        tree = await snapshots.take(sandbox, engine.blobs, [snapshots.Root("/work")])
        await run(sandbox, "rm -r a")
        await snapshots.restore(sandbox, tree)
        assert await run(sandbox, "cat a/b") == "x\n"


@pytest.mark.parametrize(
    "path", ["a", "/", "/a/../b", "/a//b", "/proc/1/mem", "/.bashpar", r"/a\\x2f..", "/a\\u0000"]
)
def test_a_listing_cant_lead_elsewhere(tmp_path, path):
    blobs = Blobs(Folder(tmp_path))
    tree = Tree(blobs, blobs.put(f'{{}}\n{{"path": "{path}", "kind": "dir"}}\n'.encode()))
    with pytest.raises(InvalidError, match="not a path"):
        list(tree.entries())


def test_a_streamed_blob_is_checked_and_survives_a_backup(tmp_path):
    old, new = Blobs(Folder(tmp_path / "old")), Blobs(Folder(tmp_path / "new"))
    pieces = [b"\xc1", bytes(3 << 20), b"end"]
    with closing(old.batch("run")) as owned, closing(old.batch()) as shared:
        digest, empty = owned.add(pieces), shared.add([])
        owned.commit()
        shared.commit()
    new.load(old.dump())
    assert (b"".join(new.stream(digest, "run")), new.get(empty)) == (b"".join(pieces), b"")
    (tmp_path / "new" / empty).write_bytes(b"x")
    with pytest.raises(UnavailableError, match="damaged"):
        list(new.stream(empty))
