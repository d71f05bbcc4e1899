import asyncio
import contextlib
import stat
import zipfile
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bashpar.agents.hosted import harnesses
from bashpar.agents.hosted.manifest import AgentManifest
from bashpar.agents.hosted.upload import MAX_FILES, UPLOAD_BYTES, content_hash, pack, unpack
from bashpar.errors import (
    BashparError,
    BusyError,
    ConflictError,
    InvalidError,
    NotFoundError,
    TooLargeError,
)
from bashpar.files import read_toml
from tests.support.hosted import set_policy, start, submit, zipped
from tests.support.league import eventually

MANIFEST = 'name = "bot"\ncommand = "true"\n'
EXAMPLES = Path(__file__).parents[2] / "examples/agents"


def link(path):
    member = zipfile.ZipInfo(path)
    member.external_attr = (stat.S_IFLNK | 0o777) << 16
    return member


def with_manifest(text):
    return lambda: zipped({"agent.toml": text})


def with_files(files):
    return lambda: zipped({"agent.toml": MANIFEST, **files})


BAD_UPLOADS = {
    "not a zip": lambda: b"hello",
    "has no agent.toml": lambda: zipped({"bot/agent.toml": MANIFEST, "other/x": ""}),
    "'../x' must be plain and stay inside": with_files({"../x": ""}),
    "'/tmp/x' must be plain and stay inside": with_files({"/tmp/x": ""}),
    "links and devices": with_files({link("x"): "elsewhere"}),
    "two things under one path": with_files({"x": "", "x/y": ""}),
    "files is 32 MB": lambda: with_files({"zeros": bytes(UPLOAD_BYTES)})(),
    "is 5000 files": with_files({str(number): "" for number in range(MAX_FILES)}),
    "not valid TOML": with_manifest("name ="),
    "line 1: the limit is 16 parts": with_manifest("a." * 16_000 + "a = 1"),
    "line 3: the limit is 16 parts": with_manifest(MANIFEST + "[" + '"=" . ' * 9000 + "a]"),
    "line 1: the limit for a number": with_manifest("name = " + "9" * 5000),
    "and 4980 more": with_manifest(MANIFEST + "".join(f"k{n} = 1\n" for n in range(5000))),
    "list of them 2 MB": with_files({f"{n}{'x' * 60_000}": "" for n in range(40)}),
    "which isn't text": with_files({"a\nb": ""}),
    "not UTF-8": with_manifest(b"\xff\xfe"),
    "did you mean 'command'": with_manifest('name = "bot"\ncomand = "true"'),
    "name: .*up to 40 letters": with_manifest('name = "my bot"\ncommand = "true"'),
    "give a command": with_manifest('name = "bot"'),
    "codex needs a model": with_manifest('name = "bot"\nharness = "codex"'),
    "did you mean 'mock'": with_manifest(f'{MANIFEST}model = "mokc"'),
    "(?s)exit code 3.*it went wrong": with_manifest(
        f'{MANIFEST}build = "seq 9999; echo it went wrong; exit 3"'
    ),
    "passed its limit of 1 seconds": with_manifest(f'{MANIFEST}build = "sleep 600"'),
    "could not be packed": with_manifest(f'{MANIFEST}build = "rm -r /work/agent"'),
}


@pytest.mark.parametrize("message", BAD_UPLOADS)
def test_a_bad_upload_is_explained_and_leaves_nothing(host, ada, message):
    set_policy(host, build_seconds=1 if "limit of" in message else 60)
    sandboxes = host.service.sandboxes()
    eventually(lambda: not host.admin.get("/v1/runs?publication=pending", list))
    blobs, containers = set(host.home.glob("blobs/**/*")), set(sandboxes.in_use)
    with pytest.raises((InvalidError, TooLargeError), match=message):
        ada.post("/v1/agents", BAD_UPLOADS[message](), dict)
    assert ada.get("/v1/agents", list) == []
    assert set(host.home.glob("blobs/**/*")) == blobs
    eventually(lambda: sandboxes.in_use <= containers)


def test_a_folder_from_a_mac_is_the_same_agent_however_it_is_zipped(tmp_path):
    screenshot = "Screenshot 2026-01-02 at 9.41.00\u202fAM.png"
    files = {"agent.toml": MANIFEST, screenshot: "png", "Icon\r": "", ".DS_Store": ""}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    expected = unpack(pack(tmp_path)[0])
    assert set(expected) == {"agent.toml", screenshot}
    # Finder's zip has the folder at its top, and names in UTF-8 that aren't flagged as such.
    stand_in = screenshot.replace("\u202f", "???")
    inside = {f"bot/{stand_in if name == screenshot else name}": files[name] for name in files}
    archive = zipped({"bot/": "", **inside, "__MACOSX/bot/._agent.toml": ""})
    (tmp_path / "bot.zip").write_bytes(archive.replace(stand_in.encode(), screenshot.encode()))
    assert unpack(pack(tmp_path / "bot.zip")[0]) == expected


def test_one_entrants_build_does_not_hold_up_anothers(host, ada):
    intake = host.service.intake
    set_policy(host, build_seconds=600)
    archive = zipped({"agent.toml": f'{MANIFEST}build = "sleep 600"'})
    building = asyncio.run_coroutine_threadsafe(intake.submit(ada.name, archive), host.server.loop)
    try:
        with pytest.raises(BusyError, match="still being built"):
            host.wait_for(intake.submit(ada.name, archive))
        assert submit(host.entrant(), "true", build="true").version == 1
        assert not building.done()
    finally:
        building.cancel()


def test_a_harness_needs_a_provider_that_speaks_its_format(host, ada, provider):
    provider.configure(host.home, apis=["chat"])
    with pytest.raises(InvalidError, match="speaks only the `messages` format"):
        submit(ada, harness="claude-code", model="mock")


def test_a_harness_needs_its_program(ada, monkeypatch):
    monkeypatch.setitem(harnesses.PROGRAMS, "codex", "no-such-program")
    with pytest.raises(ConflictError, match="needs the full image"):
        submit(ada, harness="codex", model="mock")


def test_versions_follow_content_and_belong_to_their_entrant(host, ada):
    first, again, changed = (submit(ada, script) for script in ("true", "true", "false"))
    assert (first, first.version, changed.version) == (again, 1, 2)
    assert first.sha256 != changed.sha256
    bob = host.entrant()
    assert bob.get("/v1/agents", list) == []
    with pytest.raises(NotFoundError, match="has no agent"):
        start(bob)
    set_policy(host, stored_mb=0.001)
    with pytest.raises(TooLargeError, match="an admin can raise it"):
        submit(ada, "exit 2")


def test_packing_leaves_out_keys_and_refuses_a_link_that_leaves_the_folder(tmp_path):
    folder = tmp_path / "agent"
    (folder / ".git").mkdir(parents=True)
    for name in ("agent.toml", ".env", ".git/config", "run.sh", "../outside"):
        (folder / name).write_text(MANIFEST)
    (folder / "run.sh").chmod(0o755)
    archive, left_out = pack(folder)
    files = unpack(archive)
    assert left_out == [".env", ".git"]
    assert {path: file.executable for path, file in files.items()} == {
        "agent.toml": False,
        "run.sh": True,
    }
    (folder / "run.sh").chmod(0o644)
    assert content_hash(unpack(pack(folder)[0])) != content_hash(files)
    (folder / "link").symlink_to("../outside")
    with pytest.raises(InvalidError, match="not a plain file inside the folder"):
        pack(folder)


@settings(derandomize=True, max_examples=500, deadline=None)
@given(st.dictionaries(st.integers(0, 200), st.integers(0, 255), max_size=4))
def test_a_damaged_zip_is_read_or_refused(damage):
    files = {zipfile.ZipInfo("agent.toml"): MANIFEST, zipfile.ZipInfo("a/b"): "b" * 50}
    archive = bytearray(zipped(files))
    for position, byte in damage.items():
        archive[-1 - position] = byte
    with contextlib.suppress(BashparError):
        assert "agent.toml" in unpack(bytes(archive))


@pytest.mark.parametrize("folder", sorted(EXAMPLES.iterdir()), ids=lambda folder: folder.name)
def test_the_examples_have_sound_manifests(folder):
    assert read_toml(folder / "agent.toml", AgentManifest).name == folder.name
