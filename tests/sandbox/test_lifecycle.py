"""Containers come and go: none is used twice, none is left, and our faults are called ours."""

import asyncio
import io
import json
import secrets
import sys
import tarfile
from pathlib import Path

import pytest

from bashpar.errors import InvalidError
from bashpar.sandbox.backend import Limits, SandboxUnavailableError, Spec
from bashpar.sandbox.pool import Sandboxes
from tests.support.backends import eventually, new_backend, only_on, run


async def test_a_pool_leaves_nothing_and_touches_no_other_installation(backend_name, spec, sandbox):
    installation = f"test-{secrets.token_hex(4)}"
    pool = Sandboxes(new_backend(backend_name, installation), spares=1)
    taken = await pool.take(spec)
    pool.keep_spares(spec)
    interrupted = asyncio.create_task(pool.take(Spec(spec.image, Limits())))
    await asyncio.sleep(0.01)
    interrupted.cancel()
    # A container that floods an unread stream can block its own removal.
    flood = asyncio.create_task(taken.bash("yes", timeout_s=0.1, cap=8 << 20))
    names = await pool.backend.names()
    assert taken.name in names
    assert sandbox.name not in names
    await pool.close()
    await asyncio.gather(flood, interrupted, return_exceptions=True)

    witness = new_backend(backend_name, installation)
    await eventually(witness.names, [])
    await witness.close()
    assert pool.in_use == set()
    assert await run(sandbox, "echo fine") == "fine\n"


@only_on("bubblewrap")
async def test_without_an_engine_a_sandbox_dies_with_its_killed_manager(backend_name):
    mark = f"600.{secrets.randbelow(10**9)}"
    program = f"""import asyncio
from bashpar.sandbox import backend, bubblewrap, pool
async def main():
    sandboxes = pool.Sandboxes(bubblewrap.BubblewrapBackend())
    sandbox = await sandboxes.take(backend.Spec(None, backend.Limits()))
    await sandbox.bash("sleep {mark[:3]}''{mark[3:]}", timeout_s=600)
asyncio.run(main())"""

    async def sleeping():
        finder = await asyncio.create_subprocess_exec("pgrep", "-f", f"^sleep {mark}$")
        return await finder.wait() == 0

    manager = await asyncio.create_subprocess_exec(sys.executable, "-c", program)
    try:
        await eventually(sleeping, True)
    finally:
        manager.kill()
        await manager.wait()
    await eventually(sleeping, False)


@only_on("docker", "kubernetes")
async def test_a_missing_image_is_our_fault_and_is_named(pool):
    with pytest.raises(SandboxUnavailableError, match=r"(?i)image"):
        await pool.take(Spec("sha256:" + "0" * 64, Limits()))


@only_on("docker")
async def test_a_lost_engine_is_our_fault(pool, spec, monkeypatch):
    monkeypatch.setattr("bashpar.sandbox.link.ENGINE_PATIENCE_S", 1)
    engine, writers = pool.backend.client.api._custom_adapter.socket_path, []

    async def copy(reader, writer):
        while data := await reader.read(1 << 16):
            writer.write(data)
        writer.close()

    async def forward(reader, writer):
        engine_reader, engine_writer = await asyncio.open_unix_connection(engine)
        writers.extend([writer, engine_writer])
        await asyncio.gather(
            copy(reader, engine_writer), copy(engine_reader, writer), return_exceptions=True
        )

    path = Path("/tmp") / f"bashpar-{secrets.token_hex(6)}.sock"
    proxy = await asyncio.start_unix_server(forward, path)
    monkeypatch.setenv("DOCKER_HOST", f"unix://{path}")
    installation = f"test-{secrets.token_hex(4)}"
    cut_off = Sandboxes(await asyncio.to_thread(new_backend, "docker", installation))
    sandbox = await cut_off.take(spec)
    try:
        await eventually(cut_off.backend.names, [sandbox.name])
        proxy.close()
        for writer in writers:
            writer.close()
        with pytest.raises(SandboxUnavailableError, match="Docker"):
            await sandbox.bash("sleep 600", timeout_s=600)
    finally:
        await cut_off.close()
        for name in sandbox.name, f"bashpar-witness-{installation}":
            await pool.backend.destroy(name)
        path.unlink(missing_ok=True)


@only_on("docker")
async def test_an_image_keeps_its_pin_through_a_file(pool, tmp_path):
    backend = pool.backend
    pin = await backend.build(
        {"Dockerfile": b"FROM scratch\nCOPY a /\n", "a": secrets.token_bytes()}
    )
    await backend.save_image(pin, tmp_path / "image.tar")
    backend.client.images.remove(pin, force=True)
    assert not await backend.has_image(pin)
    await backend.load_image(tmp_path / "image.tar")
    assert await backend.has_image(pin)
    backend.client.images.remove(pin, force=True)


@only_on("docker")
@pytest.mark.parametrize(
    ("manifest", "complaint"),
    [([{"RepoTags": ["trusted:1"]}], "carries tags"), ({"a": 1}, "not an image")],
)
async def test_an_archive_that_could_replace_an_image_is_refused(
    pool, tmp_path, manifest, complaint
):
    content = json.dumps(manifest).encode()
    with tarfile.open(tmp_path / "image.tar", "w") as tar:
        member = tarfile.TarInfo("./manifest.json")
        member.size = len(content)
        tar.addfile(member, io.BytesIO(content))
    with pytest.raises(InvalidError, match=complaint):
        await pool.backend.load_image(tmp_path / "image.tar")


@only_on("docker")
async def test_a_dockerfile_that_fails_is_quoted(pool):
    with pytest.raises(InvalidError, match="no-such-package"):
        await pool.backend.build({"Dockerfile": b"ARG BASE\nFROM $BASE\nRUN no-such-package\n"})
