"""Which image an agent gets. The engine builds each when the first agent needs it."""

import asyncio
import re
import ssl
from collections.abc import Callable, Mapping
from pathlib import Path

from bashpar.agents.hosted import harnesses
from bashpar.agents.hosted.manifest import AgentManifest, Image
from bashpar.agents.hosted.policy import Policy
from bashpar.agents.hosted.upload import MANIFEST_FILE, File
from bashpar.content import shipped
from bashpar.sandbox.backend import Backend

_FOLDERS = {"python": "python", "full": "harnesses"}
_ONLY_IN_FULL = re.compile(
    rb"(?<![\w.-])(?:node|nodejs|npm|npx|rg|claude|codex|opencode)(?=[\s\"'`;)]|$)"
)
_NOTICE_AFTER_S = 3


async def image_for(
    manifest: AgentManifest,
    files: Mapping[str, File],
    policy: Policy,
    backend: Backend,
    show: Callable[[str], object] = lambda _: None,
) -> str | None:
    """Return the pin of the agent's image."""
    name, reason = await asyncio.to_thread(choose, manifest, files)
    slow = f"[bashpar] the server is building the {name} image{reason}; that happens once\n"
    notice = asyncio.get_running_loop().call_later(_NOTICE_AFTER_S, show, slow)
    try:
        base = await backend.build()
        if base is None or name == "base":
            return base
        return policy.full_image or await backend.build(await asyncio.to_thread(_context, name))
    finally:
        notice.cancel()


def choose(manifest: AgentManifest, files: Mapping[str, File]) -> tuple[Image, str]:
    """Return the smallest image that will do, and the reason if it isn't plain."""
    if manifest.image:
        return manifest.image, ""
    if manifest.harness in harnesses.PROGRAMS:
        return "full", ""
    if not manifest.build:
        return "base", ""
    texts = {path: file.content for path, file in files.items() if not path.endswith(".md")}
    texts[MANIFEST_FILE] = f"{manifest.build}\n{manifest.command}".encode()
    for path, text in texts.items():
        if found := _ONLY_IN_FULL.search(text):
            return "full", f", as {path} mentions `{found[0].decode()}`"
    return "python", ""


def _context(name: Image) -> dict[str, bytes]:
    dockerfile = shipped() / "sandbox-images" / _FOLDERS[name] / "Dockerfile"
    context = {"Dockerfile": dockerfile.read_bytes()}
    if name == "full":
        trusted = ssl.get_default_verify_paths().cafile
        context["trusted.pem"] = Path(trusted).read_bytes() if trusted else b""
    return context
