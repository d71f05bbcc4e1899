"""Builds an agent in a sandbox like any other: no network, no root, no secret and no course."""

import asyncio
import shlex
import ssl
from pathlib import Path

import httpx2

from bashpar.agents.hosted import folder, harnesses
from bashpar.agents.hosted.manifest import AgentManifest
from bashpar.agents.hosted.mirror import Mirror
from bashpar.agents.hosted.policy import Policy
from bashpar.agents.hosted.upload import File
from bashpar.content import shipped
from bashpar.errors import ConflictError, InvalidError
from bashpar.kit import Node
from bashpar.sandbox.backend import Backend, SandboxWreckedError, Spec
from bashpar.sandbox.pool import Sandboxes
from bashpar.sandbox.sandbox import RefusedError, Sandbox

_SHOWN_BYTES = 4000


async def image_for(manifest: AgentManifest, policy: Policy, backend: Backend) -> str | None:
    """Return the pin of the agent's image. The full one takes minutes the first time."""
    base = await backend.build()
    if base is None or not manifest.needs_full_image:
        return base
    return policy.full_image or await backend.build(await asyncio.to_thread(_full_image_context))


async def build(
    manifest: AgentManifest,
    files: dict[str, File],
    spec: Spec,
    policy: Policy,
    sandboxes: Sandboxes,
) -> bytes:
    """Return the archive of the agent's folder, as its build leaves it."""
    nodes = {
        f"{folder.FOLDER}/{path}": Node("file", 0o755 if file.executable else 0o644, file.content)
        for path, file in (files | harnesses.own_files(manifest)).items()
    }
    try:
        with await sandboxes.take(spec) as sandbox:
            await _require_program(sandbox, manifest)
            await sandbox.lay(nodes)
            if manifest.build:
                await _run_build(sandbox, manifest.build, policy)
            return await folder.collect(sandbox)
    except (RefusedError, SandboxWreckedError) as error:
        raise InvalidError(f"the build broke its sandbox: {error}") from None


async def _require_program(sandbox: Sandbox, manifest: AgentManifest) -> None:
    program = harnesses.PROGRAMS.get(manifest.harness)
    if program and (await sandbox.bash(f"command -v {program}", timeout_s=60)).exit_code != 0:
        raise ConflictError(
            f"the agent's image has no `{program}`; {manifest.harness} needs the full image, "
            "and so a server with a container engine"
        )


async def _run_build(sandbox: Sandbox, command: str, policy: Policy) -> None:
    async with httpx2.AsyncClient() as client:
        mirror = Mirror(policy, client)
        variables = folder.ENVIRONMENT | await mirror.offer(sandbox)
        exports = shlex.join(f"{name}={value}" for name, value in variables.items())
        done = await sandbox.bash(
            f"cd {folder.FOLDER}; export {exports} PATH={':'.join(folder.BIN)}:$PATH; "
            f"bash -ec {shlex.quote(command)} >/tmp/.build.log 2>&1",
            timeout_s=policy.build_seconds,
            cap=_SHOWN_BYTES,
        )
    mirror.check()
    if done.exit_code != 0:
        tail = f"tail -c {_SHOWN_BYTES} /tmp/.build.log"
        output = (await sandbox.bash(tail, timeout_s=10, cap=_SHOWN_BYTES)).text + done.text
        how = f"failed with exit code {done.exit_code}"
        if done.exit_code is None:
            how = f"passed its limit of {policy.build_seconds:g} seconds"
        raise InvalidError(f"the build {how}. Its last output:\n{output}".rstrip())


def _full_image_context() -> dict[str, bytes]:
    trusted = ssl.get_default_verify_paths().cafile
    return {
        "Dockerfile": (shipped() / "sandbox-images/harnesses/Dockerfile").read_bytes(),
        "trusted.pem": Path(trusted).read_bytes() if trusted else b"",
    }
