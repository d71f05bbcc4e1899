"""Builds an agent in a sandbox like any other: no network, no root, no secret and no course."""

import asyncio
import codecs
import json
import shlex
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path

import msgspec

from bashpar.agents.hosted import folder, harnesses, layers, tracing, versions
from bashpar.agents.hosted.manifest import AgentManifest
from bashpar.agents.hosted.policy import Policy
from bashpar.agents.hosted.upload import File, hash_of
from bashpar.errors import ConflictError, InvalidError
from bashpar.kit import Node
from bashpar.packages import Packages
from bashpar.sandbox.backend import SandboxWreckedError, Spec
from bashpar.sandbox.pool import Sandboxes
from bashpar.sandbox.sandbox import CommandResult, RefusedError, Sandbox
from bashpar.store.blobs import Blobs
from bashpar.store.tables.agents import LayerRow

Show = Callable[[str], object]
"""Takes a build's output as it comes."""

_LOG = "/tmp/.build.log"
_SHOWN_BYTES = 1 << 20
_TAIL_BYTES = 4000
_SHOW_EVERY_S = 0.5


@dataclass
class Build:
    entrant: str
    manifest: AgentManifest
    files: Mapping[str, File]
    spec: Spec
    policy: Policy
    show: Show

    async def run(self, sandboxes: Sandboxes, packages: Packages, blobs: Blobs) -> LayerRow | None:
        """Prove that the agent fits its container, and store what any build makes."""
        nodes = {
            f"{folder.FOLDER}/{path}": Node("file", file.mode, file.content)
            for path, file in self.files.items()
        }
        try:
            with await sandboxes.take(self.spec) as sandbox:
                await _require_program(sandbox, self.manifest)
                await sandbox.lay(nodes)
                if not self.manifest.build:
                    return None
                await _trace(sandbox, "before", json.dumps(list(nodes)))
                await self._install(sandbox, self.manifest.build, packages)
                await sandbox.reset()
                untouched = msgspec.json.decode(await _trace(sandbox, "after"), type=set[int])
                touched = [path for n, path in enumerate(self.files) if n not in untouched]
                return await self._store(sandbox, touched, blobs)
        except (RefusedError, SandboxWreckedError, msgspec.DecodeError) as error:
            raise InvalidError(f"the build broke its sandbox: {error}") from None

    async def _install(self, sandbox: Sandbox, command: str, packages: Packages) -> None:
        policy = self.policy
        with packages.live(policy.registries, policy.download_mb) as proxy:
            script = f"{folder.enter(await proxy.offer(sandbox))}; "
            script += f"bash -ec {shlex.quote(command)} >{_LOG} 2>&1"
            done = await _following(sandbox, script, policy.build_seconds, self.show)
        proxy.require_whole()
        if done.exit_code == 0:
            return
        tail = await sandbox.bash(f"tail -c {_TAIL_BYTES} {_LOG}", timeout_s=10, cap=_TAIL_BYTES)
        how = f"failed with exit code {done.exit_code}"
        if done.exit_code is None:
            how = f"passed its limit of {policy.build_seconds:g} seconds"
        if proxy.refused:
            how += f", and was refused {proxy.refused[0]}, which no allowed registry has"
        raise InvalidError(f"the build {how}. Its last output:\n{tail.text}{done.text}".rstrip())

    async def _store(self, sandbox: Sandbox, touched: list[str], blobs: Blobs) -> LayerRow:
        inputs = await asyncio.to_thread(layers.inputs, self.files, touched)
        self.show("[bashpar] storing what the build made\n")
        recipe = layers.recipe(self.manifest, self.spec, self.files)
        owner, pieces, size = versions.new_owner(), [], 0
        try:
            async for piece in folder.collect(sandbox):
                pieces.append(await asyncio.to_thread(blobs.put, piece, owner=owner))
                size += len(piece)
        except BaseException:
            await asyncio.to_thread(blobs.remove, owner)
            raise
        return LayerRow(
            entrant=self.entrant,
            sha256=hash_of([recipe, inputs, pieces]),
            recipe=recipe,
            inputs=inputs,
            pieces=pieces,
            owner=owner,
            stored_bytes=size,
        )


async def _require_program(sandbox: Sandbox, manifest: AgentManifest) -> None:
    program = harnesses.PROGRAMS.get(manifest.harness)
    if program and (await sandbox.bash(f"command -v {program}", timeout_s=60)).exit_code != 0:
        raise ConflictError(
            f"the agent's image has no `{program}`; {manifest.harness} needs the full image, "
            "and so a server with a container engine"
        )


async def _trace(sandbox: Sandbox, step: str, given: str = "") -> bytes:
    program = shlex.quote(Path(tracing.__file__).read_text())
    script = f"printf %s {shlex.quote(given)} | python3 -I -S -X utf8 -c {program} {step}"
    traced = await sandbox.bash(script, timeout_s=60)
    if traced.exit_code != 0:
        raise RefusedError(traced.text[-300:])
    return traced.output


async def _following(sandbox: Sandbox, script: str, timeout_s: float, show: Show) -> CommandResult:
    """Run the script, and show the start of its log as it grows."""
    running = asyncio.create_task(sandbox.bash(script, timeout_s=timeout_s, cap=_TAIL_BYTES))
    decoder, shown, over = codecs.getincrementaldecoder("utf-8")("replace"), 0, False
    try:
        while not over and (left := _SHOWN_BYTES - shown):
            over = bool((await asyncio.wait([running], timeout=_SHOW_EVERY_S))[0])
            read = f"tail -c +{shown + 1} {_LOG} | head -c {left}"
            more = await sandbox.bash(f"test -f {_LOG} && {read}", timeout_s=10, cap=left)
            if more.exit_code == 0 and more.output:
                shown += len(more.output)
                show(decoder.decode(more.output))
        if shown >= _SHOWN_BYTES:
            show(f"\n[bashpar] only the first {_SHOWN_BYTES >> 20} MB of output is shown\n")
        return await running
    finally:
        running.cancel()
