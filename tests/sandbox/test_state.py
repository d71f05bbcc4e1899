"""Keeping state: files in and out, snapshots, and the evidence trail."""

import random

import pytest

from bashpar.kit import Node
from bashpar.sandbox import sandbox as sandbox_module
from bashpar.sandbox.sandbox import RefusedError
from tests.support.backends import eventually, look, run


async def test_five_megabytes_go_in_and_come_out_unchanged(sandbox):
    content = random.Random(1).randbytes(5 << 20)
    assert (await sandbox.write_file("new/folder/big", content)).exit_code == 0
    assert (await sandbox.read_file("/work/new/folder/big")).output == content
    capped = await sandbox.read_file("new/folder/big", cap=10)
    assert (capped.output, capped.size, capped.truncated) == (content[:10], len(content), True)
    await sandbox.write_file("new/folder/big", b"short")
    assert (await sandbox.read_file("new/folder/big")).output == b"short"


async def test_a_bad_path_is_a_failed_call_with_a_reason(sandbox):
    await run(sandbox, "mkfifo pipe; mkdir folder; ln -s loop loop")
    for path in ("pipe", "folder", "loop", "/dev/zero", "", "a\0b", "\ud800", "x" * 5000, "/usr/x"):
        for result in (await sandbox.read_file(path), await sandbox.write_file(path, b"x")):
            assert result.exit_code == 1, path
            assert result.text.strip()


async def test_a_tilde_is_the_shells_home(sandbox):
    await sandbox.write_file("~/notes/note.txt", b"kept")
    assert await run(sandbox, "cat ~/notes/note.txt; ls") == "kept"
    assert (await sandbox.read_file("~/notes/note.txt")).output == b"kept"
    await sandbox.write_file("~draft", b"")
    assert await run(sandbox, "ls") == "~draft\n"


async def test_folders_deeper_than_pythons_stack_are_written_laid_and_copied(sandbox):
    path = "a/" * 1500 + "z"
    assert (await sandbox.write_file(path, b"deep")).exit_code == 0
    await sandbox.lay({f"{path}dir/inner": Node("dir", 0o755, b"")})
    await sandbox.arm()
    assert (await sandbox.read_file(path)).output == b"deep"
    snapshot = await look(sandbox)
    assert (snapshot.read(path), snapshot.trail) == (b"deep", [path])


async def test_names_that_swell_in_json_count_at_that_size(sandbox):
    await run(
        sandbox,
        """d=$(printf '\\1%.0s' {1..250}); for n in {1..15}; do mkdir $d; cd $d; done
        touch {1..1900}""",
    )
    with pytest.raises(RefusedError, match="32 MB"):
        await sandbox.snapshot({})


async def test_a_request_that_the_wrapper_trips_over_is_refused(sandbox):
    with pytest.raises(RefusedError):
        await sandbox._do({"op": "lay", "nodes": [{}]})
    assert await run(sandbox, "echo alive") == "alive\n"


async def test_what_is_laid_is_what_a_snapshot_holds(sandbox):
    nodes = {
        "bin": Node("dir", 0o755, b""),
        "bin/tool": Node("file", 0o755, b"#!/bin/sh\necho ran\n"),
        "empty": Node("file", 0o600, b""),
        "link": Node("link", 0o777, b"bin/tool"),
        "pipe": Node("fifo", 0o644, b""),
    }
    await sandbox.lay(nodes)
    assert (await look(sandbox)).nodes == nodes
    assert await run(sandbox, "./link") == "ran\n"


async def test_odd_things_are_recorded_as_what_they_are_and_nothing_is_followed(sandbox):
    await run(
        sandbox,
        """ln -s /usr out; ln -s /dev/zero endless; ln -s loop loop; mkfifo pipe
        python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("socket")'
        echo x >locked; mkdir shut; touch shut/inside; chmod 0 locked shut
        touch $'new\\nline' $'\\xff'""",
    )
    nodes = (await look(sandbox)).nodes
    assert {path: node.kind for path, node in nodes.items()} == {
        **dict.fromkeys(["out", "endless", "loop"], "link"),
        **dict.fromkeys(["locked", "shut"], "unreadable"),
        **dict.fromkeys(["new\nline", "\\xff"], "file"),
        "pipe": "fifo",
        "socket": "socket",
    }
    assert nodes["endless"].content == b"/dev/zero"


async def test_a_tree_too_deep_to_name_does_not_break_the_snapshot(sandbox):
    await run(sandbox, "d=$(printf %0200d 0); for n in {1..30}; do mkdir $d; cd $d; done")
    assert "unreadable" in {node.kind for node in (await look(sandbox)).nodes.values()}


async def test_a_workspace_past_the_limits_is_refused_and_can_be_mended(sandbox, monkeypatch):
    monkeypatch.setattr(sandbox_module, "SNAPSHOT_FILES", 100)
    for spoil, complaint in ("truncate -s 1T sparse", "32 MB"), ("touch {0..100}", "100 files"):
        await run(sandbox, spoil)
        with pytest.raises(RefusedError, match=complaint):
            await sandbox.snapshot({})
        await run(sandbox, "rm *")
    assert (await look(sandbox)).nodes == {}


async def test_a_running_writer_is_caught_at_one_instant_and_then_carries_on(sandbox):
    # The copy of the large file between the two would give a live writer time to run ahead.
    await run(sandbox, "head -c 4M /dev/zero >m; touch a z")
    await run(sandbox, "while :; do echo >>a; echo >>z; done &")
    lengths = set()
    while len(lengths) < 5:
        snapshot = await look(sandbox)
        assert len(snapshot.read("a")) - len(snapshot.read("z")) in (0, 1)
        lengths.add(len(snapshot.read("a")))


async def test_a_snapshot_keeps_what_an_open_database_has_only_in_its_wal(sandbox):
    await run(
        sandbox,
        """python3 -c 'import os, sqlite3, time
db = sqlite3.connect("db")
db.executescript("pragma journal_mode = wal; create table t (n); insert into t values (7)")
open("ready", "w").close()
time.sleep(600)' & until [ -e ready ]; do sleep 0.02; done""",
    )
    snapshot = await look(sandbox)
    assert snapshot.read("db-wal")
    assert snapshot.rows("db", "select n from t") == [(7,)]


async def test_the_process_table_tells_states_and_originals_and_hides_spare_shells(sandbox):
    await run(sandbox, "sleep 500 &")
    await sandbox.arm()
    await run(sandbox, "sleep 600 & until grep -q ^sleep /proc/$!/comm; do :; done; kill -STOP $!")

    async def table():
        return {(p.argv[-1], p.state, p.original) for p in (await look(sandbox)).processes}

    expected = {("500", "running", True), ("600", "stopped", False)}
    await eventually(table, expected)
    assert await table() == expected


async def test_the_trail_holds_every_way_of_reading_and_nothing_else(sandbox):
    readers = {
        "cat": "cat cat",
        "mapped": """python3 -c 'import mmap, os; mmap.mmap(os.open("mapped", 0), 0, prot=1)'""",
        "hashed": "git hash-object hashed",
        "moved": "mv moved /work/elsewhere; cat elsewhere",
        "deleted": "cat deleted; rm deleted",
    }
    names = [*readers, "tool", "listed", "probed"]
    await sandbox.lay({name: Node("file", 0o644, b"evidence\n") for name in names})
    await sandbox.arm()
    await run(sandbox, "ls -l; stat listed; find . -size +0")
    assert (await look(sandbox, {"peek": "cat probed"})).trail == []
    for command in readers.values():
        await run(sandbox, command)
    await sandbox.read_file("tool")
    assert (await look(sandbox)).trail == sorted([*readers, "tool"])
