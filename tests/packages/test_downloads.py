"""What a sandbox can and can't download, live and from a recording."""

import ensurepip
import hashlib
import json
import platform
import random
from pathlib import Path

import httpx2
import pytest

from bashpar.errors import ForbiddenError, InvalidError, TooLargeError, UnavailableError
from bashpar.packages import Registries, blobs_of, indexes, read_registries
from bashpar.packages.recording import PIECE_BYTES
from tests.support.registry import publish, registry, through

STATUS = "status() { curl -so /dev/null -w '%{http_code} ' \"$@\" || true; }; "


async def test_only_listed_servers_are_asked_and_only_for_downloads(packages, sandbox):
    pages = {"/a": (200, {"set-cookie": "who=ada"}, b"a")}
    with registry(pages) as listed, registry(pages) as unlisted:
        pages["/moved"] = 302, {"location": f"{unlisted.url}/a"}, b""
        proxy = packages.live(Registries(npm=listed.url.replace("//", "//admin:secret@")))
        script = f"""
            status -H 'X-Note: text' {listed.url}/a; status -I {listed.url}/a
            status {unlisted.url}/a; status -L {listed.url}/moved
            status {unlisted.url.replace("http", "https")}/a; status -p {unlisted.url}/a
            status -d text {listed.url}/a; status -X GET -d text {listed.url}/a
            status -X PUT {listed.url}/a; status {listed.url}/{"x" * 3000}
        """
        statuses = await through(proxy, sandbox, STATUS + script)
    assert statuses == "200 200 403 403 403 000 403 403 403 422 "
    assert (listed.asked, unlisted.asked) == (["/a", "/a", "/moved"], [])
    sent = {name for headers in listed.headers for name in headers}
    assert sent == {"host", "accept", "accept-encoding", "user-agent", "authorization"}
    assert "secret" not in str(proxy.variables)
    assert proxy.refused[0] == f"{unlisted.url}/a"


async def test_a_replay_answers_requests_that_differ_and_asks_no_server(packages, blobs, sandbox):
    big = random.Random(1).randbytes(PIECE_BYTES + 1000)
    with registry({"/a%2bb": (200, {}, big)}) as server:
        recorder = packages.record(Registries(others=[server.url]))
        await through(
            recorder, sandbox, STATUS + f"status -I {server.url}/a%2bb; status {server.url}/gone"
        )
        pin = await recorder.save()
        replay = await packages.replay(pin)
        script = f"""
            curl -s -r 0-9 -z now -H 'Accept: text/x' {server.url}/a+b | sha256sum
            status {server.url}/gone; status {server.url}/new
        """
        output = await through(replay, sandbox, STATUS + script)
    assert output == f"{hashlib.sha256(big).hexdigest()}  -\n404 404 "
    assert server.asked == ["/a%2bb", "/gone"]
    assert replay.refused == [f"{server.url}/new"]
    assert sorted(blobs_of(blobs, pin)) == sorted(name for name, _ in blobs.dump())
    assert len(blobs_of(blobs, pin)) == 3


async def test_uvs_pythons_come_from_one_folder_and_wherever_that_redirects(packages):
    async def download(proxy, url):
        async with proxy.get(httpx2.URL(url), "*/*") as reply:
            return await reply.read(100)

    release = "/pythons/20251014/cpython-3.13.9%2B20251014-x86_64.tar.gz"
    with registry({"/asset": (200, {}, b"python")}) as assets:
        with registry({release: (302, {"location": f"{assets.url}/asset"}, b"")}) as forge:
            recorder = packages.record(Registries(pythons=f"{forge.url}/pythons"))
            assert await download(recorder, forge.url + release) == b"python"
            others = "/answers", f"{release}?text", f"{release}%2F..", f"{release}/../../../a"
            for url in f"{assets.url}/asset", *(forge.url + path for path in others):
                with pytest.raises(ForbiddenError):
                    await download(recorder, url)
        assert (forge.asked, assets.asked) == ([release], ["/asset"])
    assert await download(await packages.replay(await recorder.save()), forge.url + release)


async def test_pip_and_uvs_install_script_replay_what_they_recorded(packages, sandbox):
    pages = {}
    for version in ("1.0", "2.0"):
        publish(pages, "tool", version, {"tool.py": f"print('tool {version}')"})
    for version in ("0.9.0", "0.10.0"):
        programs = {f"uv-{version}.data/scripts/{p}": f"echo {p} {version}" for p in ("uv", "uvx")}
        publish(pages, "uv", version, programs, f"py3-none-manylinux_2_17_{platform.machine()}")
    [pip] = Path(ensurepip.__file__).parent.glob("_bundled/pip-*.whl")
    await sandbox.write_file("/work/pip.whl", pip.read_bytes())
    script = """
        export HOME=$(mktemp -d); cd; python3 /work/pip.whl/pip -q install -t . %s 2>&1 | grep -i error || true
        python3 -m tool
        curl -LsSf https://astral.sh/uv/install.sh | sh >/dev/null; source ~/.local/bin/env; uv
        curl -LsSf https://astral.sh/uv/0.9.0/install.sh | sh >/dev/null; uvx
    """  # noqa: E501
    with registry(pages) as server:
        recorder = packages.record(Registries(pip=f"{server.url}/simple/"))
        recorded = await through(recorder, sandbox, script % "tool==1.0")
    replayed = await through(await packages.replay(await recorder.save()), sandbox, script % "tool")
    assert recorded == replayed == "tool 1.0\nuv 0.10.0\nuvx 0.9.0\n"


async def test_apt_replays_a_release_file_that_has_expired(packages, sandbox):
    deb = b"not opened"
    listing = (
        "Package: tool\nVersion: 1\nArchitecture: all\nFilename: tool.deb\n"
        f"Size: {len(deb)}\nSHA256: {hashlib.sha256(deb).hexdigest()}\n\n"
    ).encode()
    release = (
        "Date: Sat, 01 Jan 2000 00:00:00 UTC\nValid-Until: Sat, 08 Jan 2000 00:00:00 UTC\n"
        f"SHA256:\n {hashlib.sha256(listing).hexdigest()} {len(listing)} Packages\n"
    ).encode()
    files = {"/Release": release, "/Packages": listing, "/tool.deb": deb}
    pages = {path: (200, {}, body) for path, body in files.items()}
    with registry(pages) as server:
        script = f"""
            cd $(mktemp -d); mkdir -p l/partial; echo 'deb [%s] {server.url} ./' >a.list
            apt() {{ apt-get -qq -o Dir::Etc::Parts=/none -o Dir::Etc::SourceParts=$PWD \
                -o Dir::Etc::SourceList=/dev/null -o Dir::State::Lists=$PWD/l -o Dir::Cache=$PWD "$@"; }}
            apt update; apt download tool; cat tool*.deb
        """  # noqa: E501
        recorder = packages.record(Registries(others=[server.url]))
        as_if_fresh = "trusted=yes check-valid-until=no"
        assert (await through(recorder, sandbox, script % as_if_fresh)).endswith("not opened")
    replay = await packages.replay(await recorder.save())
    assert (await through(replay, sandbox, script % "lang=none")).endswith("not opened")


async def test_downloads_are_bounded_and_a_cut_one_is_not_recorded(packages, blobs, sandbox):
    with registry({"/big": (200, {}, bytes(300_000))}) as server:
        for make in (packages.live, packages.record):
            proxy = make(Registries(npm=server.url), limit_mb=0.1)
            await through(proxy, sandbox, f"! curl -sfo big {server.url}/big")
            with pytest.raises(TooLargeError, match=r"0\.1 MB"):
                proxy.check()
    assert len(blobs_of(blobs, await proxy.save())) == 1


async def test_a_registrys_failure_is_ours_until_a_retry_works(packages, sandbox):
    pages = {"/a": (503, {}, b"")}
    with registry(pages) as server:
        recorder = packages.record(Registries(npm=server.url))
        assert await through(recorder, sandbox, STATUS + f"status {server.url}/a") == "502 "
        with pytest.raises(UnavailableError, match="answered 503"):
            recorder.check()
        pages["/a"] = 200, {}, b"a"
        assert await through(recorder, sandbox, f"curl -s {server.url}/a") == "a"
        recorder.check()


@pytest.mark.parametrize("kind", ["text/html", "application/vnd.pypi.simple.v1+json"])
def test_a_replayed_index_offers_only_what_was_recorded(kind):
    names = ["t-1%2Ba.whl", "t-2.whl", "t-3.whl"]
    page = "".join(f'<a href="{n}#sha256=0" data-core-metadata="true">{n}</a>' for n in names)
    if "json" in kind:
        page = json.dumps({"files": [{"url": name, "core-metadata": True} for name in names]})
    recorded = {"http://index.test/t/t-1+a.whl", "http://index.test/t/t-2.whl.metadata"}
    url = httpx2.URL("http://index.test/t/")
    left = indexes.narrow(page.encode(), kind, url, recorded).decode()
    assert [name in left for name in names] == [True, True, False]
    assert left.count("core-metadata") == 1
    assert left.index("core-metadata") > left.index("t-2.whl")


async def test_bad_input_is_named(packages, blobs, tmp_path):
    assert read_registries(tmp_path).pip
    (tmp_path / "hosting.toml").write_text("restarts = 1\n[registries]\n")
    assert read_registries(tmp_path).servers == []
    (tmp_path / "hosting.toml").write_text("[registries]\npip = 'ftp://a'\n")
    with pytest.raises(InvalidError, match=r"registries\.pip"):
        read_registries(tmp_path)
    with pytest.raises(InvalidError, match="not a recording"):
        await packages.replay(blobs.put(b"[]"))


async def test_recorders_share_packages_files_but_no_index_or_failure(packages):
    shared, own = ["/a-1.whl", "/by-hash/SHA256/1"], ["/InRelease", "/APKINDEX.tar.gz"]
    files = {}
    with registry({path: (200, {}, b"x") for path in shared + own}) as server:
        for _ in range(2):
            recorder = packages.record(Registries(others=[server.url]), files=files)
            for path in *shared, *own, "/gone.whl":
                async with recorder.get(httpx2.URL(server.url + path), "*/*"):
                    pass
    assert server.asked == [*shared, *own, "/gone.whl", *own, "/gone.whl"]
    replay = await packages.replay(await recorder.save())
    async with replay.get(httpx2.URL(server.url + shared[0]), "*/*") as reply:
        assert await reply.read(1) == b"x"
