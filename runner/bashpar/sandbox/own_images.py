"""Images that needn't be built on ours."""

import hashlib
import io
import logging
import tarfile
import time
from collections.abc import Mapping
from typing import Any

from docker import DockerClient
from docker.errors import APIError

from bashpar.errors import InvalidError
from bashpar.kit import Node
from bashpar.sandbox import images, pins
from bashpar.sandbox.backend import Image, Recipe

logger = logging.getLogger(__name__)

_LOG_CHARACTERS = 1500


def build(client: DockerClient, debian: str, recipe: Recipe) -> Image:
    """Build once: the tag is a hash of the inputs. Raise InvalidError if the build fails."""
    archive = packed(recipe.context)
    inputs = hashlib.sha256(archive.getbuffer())
    inputs.update(debian.encode())
    tag = f"bashpar:{inputs.hexdigest()[:16]}"
    if not images.find(client, tag):
        logger.info("building the image %s", tag)
        archive.seek(0)
        _run_build(client, archive, tag, {"BASHPAR_DEBIAN": debian, **recipe.arguments}, recipe)
    found = client.images.get(tag).attrs
    return describe(pins.pin_of(client, found["Id"]), found["Config"] or {})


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


def _run_build(
    client: DockerClient, archive: io.BytesIO, tag: str, arguments: dict[str, str], recipe: Recipe
) -> None:
    too_slow = f"it took more than {recipe.timeout_s:g} s"
    log, failure, deadline = "", None, time.monotonic() + recipe.timeout_s
    try:
        for line in client.api.build(
            fileobj=archive,
            custom_context=True,
            tag=tag,
            buildargs=arguments,
            network_mode="host",
            rm=True,
            forcerm=True,
            decode=True,
            timeout=max(1, round(recipe.timeout_s)),
        ):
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
