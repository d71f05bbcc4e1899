"""What a proof keeps of the tests' installs, and how that gets into each grading."""

from hashlib import sha256

from bashpar.formats.harbor import installs
from bashpar.judging import snapshots
from bashpar.kit import Node
from bashpar.sandbox.backend import STOCK_FOLDER
from bashpar.store.blobs import open_blobs
from bashpar.store.trees import Entry, Header, Tree, listing, store_nodes
from tests.support.backends import run
from tests.support.harbor import REWARD, attempt, new_task, unproven

WHEEL, ENVIRONMENT = "/root/.cache/uv/archive-v0/wheel", "/root/.cache/uv/archive-v0/environment"
TOOL = b"a tool " * 1_300_000


def test_bytecode_is_kept_with_uvs_wheels_and_environments_are_not(tmp_path):
    def tree(inodes):
        entries = [Entry(path, "file", digest="0" * 64, inode=n) for path, n in inodes.items()]
        return Tree(blobs, blobs.put(b"".join(listing([Header(), *entries]))))

    blobs = open_blobs(tmp_path, None)
    wheel = {f"{WHEEL}/tool/a.py": 1, f"{WHEEL}/tool/b.py": 2, f"{WHEEL}/METADATA": 0}
    others = {"/root/.cache/uv/environments-v2/a/b": 0, f"{ENVIRONMENT}/pyvenv.cfg": 0}
    for folder, module, inode in ("/app/.venv", "a", 1), (ENVIRONMENT, "b", 2), ("/app", "own", 0):
        others[f"{folder}/{module}.py"] = inode
        others[f"{folder}/__pycache__/{module}.cpython-313.pyc"] = 0
    kept = [each.path for each in installs.worth_keeping(tree({}), tree(wheel | others))]
    compiled = f"{WHEEL}/tool/__pycache__"
    assert kept == [*wheel, compiled, *(f"{compiled}/{name}.cpython-313.pyc" for name in "ab")]


async def test_a_large_tool_is_sent_to_the_engine_once_and_reaches_no_room(engine, monkeypatch):
    tools = store_nodes(engine.blobs, "/tools", {"large": Node("file", 0o755, TOOL)})
    test = f"sha256sum /tools/large; rm {STOCK_FOLDER}/*/*; echo 1 >{REWARD}"
    pin = (await unproven(engine, new_task(test))).model_copy(update={"tools": tools.digest})
    replace = f"! ls {STOCK_FOLDER} && mkdir /tools && ln -s /bin/true /tools/large"
    digest, read, stream = sha256(TOOL).hexdigest(), [], engine.blobs.stream
    await engine.expect_attempts(pin)
    monkeypatch.setattr(engine.blobs, "stream", lambda *it: read.append(it[0]) or stream(*it))
    output = (await attempt(engine, pin, replace)).output
    assert digest in output
    assert "Read-only file system" in output
    assert digest not in read


async def test_a_stocked_file_that_differs_or_is_missing_is_sent(engine, room, monkeypatch):
    nodes = {name: Node("file", 0o644, name.encode()) for name in ("differs", "missing")}
    tree = store_nodes(engine.blobs, "/tools", nodes)
    monkeypatch.setattr(snapshots, "STOCK_FOLDER", "/app")
    digest = sha256(b"differs").hexdigest()
    await snapshots.place(room, f"/app/{digest}/{digest}", 0o644, b"DIFFERS")
    await snapshots.restore(room, tree, stocked=tree.blobs())
    assert await run(room, "cat /tools/*") == "differsmissing"
