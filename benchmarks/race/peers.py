"""The peers' Docker sandboxes, each driven through its own client."""

import asyncio
import io
import json
import os
import socket
import sys
import tarfile
import tempfile
import uuid
from contextlib import asynccontextmanager
from pathlib import Path

from benchmarks.race.workloads import Box


class DockerExec(Box):
    def __init__(self, container):
        self._container = container

    async def bash(self, command):
        result = await asyncio.to_thread(self._container.exec_run, ["bash", "-c", command])
        return result.output.decode()

    async def write(self, path, text):
        archive, content = io.BytesIO(), text.encode()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            member = tarfile.TarInfo(path.lstrip("/"))
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
        self._container.put_archive("/", archive.getvalue())

    async def read(self, path):
        return await self.bash(f"cat {path}")


@asynccontextmanager
async def docker_exec(image):
    import docker

    container = docker.from_env().containers.run(
        image, ["sleep", "3600"], detach=True, network_mode="none"
    )
    try:
        yield DockerExec(container)
    finally:
        container.remove(force=True)


class SweRex(Box):
    def __init__(self, runtime):
        from swerex.runtime import abstract

        self._runtime, self._requests = runtime, abstract

    async def bash(self, command):
        request = self._requests.Command(command=["bash", "-c", command])
        return (await self._runtime.execute(request)).stdout

    async def write(self, path, text):
        await self._runtime.write_file(self._requests.WriteFileRequest(path=path, content=text))

    async def read(self, path):
        return (await self._runtime.read_file(self._requests.ReadFileRequest(path=path))).content


@asynccontextmanager
async def swe_rex(image):
    """Its server runs in the container from this environment, so nothing is installed at start."""
    import docker
    from swerex.runtime.remote import RemoteRuntime

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    token = uuid.uuid4().hex
    server = [sys.executable, "-m", "swerex", "--host", "127.0.0.1", "--port", str(port)]
    container = docker.from_env().containers.run(
        image,
        [*server, "--auth-token", token],
        detach=True,
        user="root",
        network_mode="host",
        volumes={path: {"bind": path, "mode": "ro"} for path in (sys.prefix, sys.base_prefix)},
    )
    runtime = RemoteRuntime(host="http://127.0.0.1", port=port, auth_token=token)
    try:
        async with asyncio.timeout(60):
            while not await runtime.is_alive():
                await asyncio.sleep(0.01)
        yield SweRex(runtime)
    finally:
        container.remove(force=True)


class Inspect(Box):
    def __init__(self, sandbox):
        self._sandbox = sandbox

    async def bash(self, command):
        return (await self._sandbox.exec(["bash", "-c", command])).stdout

    async def write(self, path, text):
        await self._sandbox.write_file(path, text)

    async def read(self, path):
        return await self._sandbox.read_file(path)


def inspect_compose(image, folder):
    """Return the path of a compose file that is as quick as Inspect's can be."""
    from inspect_ai.util._sandbox.docker import docker as backend

    async def accept_any_engine():
        """Inspect asks for Engine 24 or newer, and Debian 12 has 20.10."""

    backend.validate_prereqs = accept_any_engine
    service = {"image": image, "x-local": True, "command": "tail -f /dev/null", "init": True}
    service |= {"network_mode": "none", "stop_grace_period": "1s", "user": "root"}
    compose = folder / "compose.yaml"
    compose.write_text(json.dumps({"services": {"default": service}}))
    return str(compose)


@asynccontextmanager
async def inspect(image):
    from inspect_ai.util._sandbox.docker import docker as backend

    with tempfile.TemporaryDirectory() as folder:
        compose = inspect_compose(image, Path(folder))
        kind = backend.DockerSandboxEnvironment
        backend.project_cleanup_startup()
        sandboxes = await kind.sample_init("bench", compose, {})
        try:
            yield Inspect(sandboxes["default"])
        finally:
            await kind.sample_cleanup("bench", compose, sandboxes, False)


class Harbor(Box):
    def __init__(self, sandbox, folder):
        self._sandbox, self._file = sandbox, folder / "transfer"

    async def bash(self, command):
        return (await self._sandbox.exec(command)).stdout

    async def write(self, path, text):
        self._file.write_text(text)
        await self._sandbox.upload_file(self._file, path)

    async def read(self, path):
        await self._sandbox.download_file(path, self._file)
        return self._file.read_text()


@asynccontextmanager
async def harbor(image):
    os.environ["HARBOR_TELEMETRY"] = "0"
    from harbor.environments.docker.docker import DockerEnvironment
    from harbor.models.task.config import EnvironmentConfig
    from harbor.models.trial.paths import TrialPaths

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "docker-compose.yaml").write_text("services:\n  main:\n    network_mode: none\n")
        paths = TrialPaths(trial_dir=folder / "trial")
        paths.mkdir()
        session, config = f"bench-{uuid.uuid4().hex[:8]}", EnvironmentConfig(docker_image=image)
        sandbox = DockerEnvironment(folder, "bench", session, paths, config)
        await sandbox.start(force_build=False)
        try:
            yield Harbor(sandbox, folder)
        finally:
            await sandbox.stop(delete=False)


PEERS = {"swe-rex": swe_rex, "inspect": inspect, "harbor": harbor, "docker-exec": docker_exec}
