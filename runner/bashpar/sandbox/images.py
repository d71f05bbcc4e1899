"""Building images on a Docker engine: on our base image, or on any that a recipe names."""

import hashlib
import io
import logging
import tarfile
import time
from collections.abc import Mapping
from typing import Any

from docker import DockerClient
from docker.errors import APIError

from bashpar.content import shipped
from bashpar.errors import InvalidError
from bashpar.kit import Node
from bashpar.sandbox import pins
from bashpar.sandbox.backend import Image, Recipe, SandboxUnavailableError

logger = logging.getLogger(__name__)

LOCAL_DEBIAN = "bashpar-debian:bookworm"
PUBLIC_DEBIAN = "debian:bookworm-slim"
_LOG_CHARACTERS = 1500
_TIMEOUT_S = 1800


def debian(client: DockerClient, setting: str | None) -> str:
    """Name the image that the base image is built on."""
    return setting or (LOCAL_DEBIAN if pins.id_of(client, LOCAL_DEBIAN) else PUBLIC_DEBIAN)


def build(client: DockerClient, setting: str | None) -> str:
    """Return the id of the base image."""
    dockerfile = (shipped() / "sandbox-images/base/Dockerfile").read_bytes()
    try:
        return build_on(client, debian(client, setting), {"Dockerfile": dockerfile})
    except InvalidError as error:
        raise SandboxUnavailableError(f"{error}\n`bashpar doctor` has the fix") from None


def build_on(client: DockerClient, base: str, context: Mapping[str, bytes]) -> str:
    """Build once: the tag is a hash of the inputs. Raise InvalidError if the build fails."""
    archive = packed(as_nodes(context))
    tag = "bashpar:" + hashlib.sha256(base.encode() + archive.getvalue()).hexdigest()[:16]
    return str(_built(client, archive, tag, {"BASE": base}, _TIMEOUT_S)["Id"])


def build_own(client: DockerClient, setting: str | None, recipe: Recipe) -> Image:
    """Build once, as `build_on` does."""
    archive, base = packed(recipe.context), debian(client, setting)
    inputs = hashlib.sha256(archive.getbuffer())
    inputs.update(base.encode())
    tag = f"bashpar:{inputs.hexdigest()[:16]}"
    found = _built(client, archive, tag, {"BASHPAR_DEBIAN": base}, recipe.timeout_s)
    return describe(pins.pin_of(client, found["Id"]), found["Config"] or {})


def as_nodes(context: Mapping[str, bytes]) -> dict[str, Node]:
    return {path: Node("file", 0o755, content) for path, content in context.items()}


def packed(context: Mapping[str, Node]) -> io.BytesIO:
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path, node in sorted(context.items()):
            member = tarfile.TarInfo(path)
            member.mode = node.mode
            if node.kind == "file":
                member.size = len(node.content)
            elif node.kind == "link":
                member.type, member.linkname = tarfile.SYMTYPE, node.content.decode()
            else:
                member.type = tarfile.DIRTYPE
            tar.addfile(member, io.BytesIO(node.content))
    return archive


def describe(pin: str, config: Mapping[str, Any]) -> Image:
    check = config.get("Healthcheck") or {}
    kind, *words = check.get("Test") or ["NONE"]
    return Image(
        pin=pin,
        user=config.get("User") or "0",
        workdir=config.get("WorkingDir") or "/",
        env=dict(each.partition("=")[::2] for each in config.get("Env") or ()),
        entrypoint=config.get("Entrypoint") or [],
        health_command={"CMD": words, "CMD-SHELL": ["/bin/sh", "-c", *words]}.get(kind, []),
    )


def _built(
    client: DockerClient, archive: io.BytesIO, tag: str, arguments: dict[str, str], timeout_s: float
) -> dict[str, Any]:
    if not pins.id_of(client, tag):
        logger.info("building the image %s", tag)
        archive.seek(0)
        request = {"fileobj": archive, "custom_context": True, "buildargs": arguments, "tag": tag}
        request |= {"network_mode": "host", "rm": True, "forcerm": True}
        _build_in_time(client, request, timeout_s)
    return client.images.get(tag).attrs


def _build_in_time(client: DockerClient, request: dict[str, Any], timeout_s: float) -> None:
    too_slow = f"it took more than {timeout_s:g} s"
    log, failure, deadline = "", None, time.monotonic() + timeout_s
    try:
        for line in client.api.build(**request, decode=True, timeout=max(1, round(timeout_s))):
            log = (log + line.get("stream", ""))[-_LOG_CHARACTERS:]
            if failure := line.get("error") or (time.monotonic() > deadline and too_slow):
                break
    except APIError as error:
        failure = error.explanation
    except Exception:
        # A silent build ends in a timeout of whichever HTTP layer notices first.
        if time.monotonic() < deadline:
            raise
        failure = too_slow
    if failure:
        raise InvalidError(f"the image didn't build: {failure}\n{log}".rstrip())
