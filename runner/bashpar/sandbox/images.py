"""Building images on a Docker engine."""

import hashlib
import io
import logging
import tarfile
from collections.abc import Mapping

from docker import DockerClient
from docker.errors import BuildError, ImageNotFound

from bashpar.content import shipped
from bashpar.errors import InvalidError
from bashpar.sandbox.backend import SandboxUnavailableError

logger = logging.getLogger(__name__)

LOCAL_DEBIAN = "bashpar-debian:bookworm"
PUBLIC_DEBIAN = "debian:bookworm-slim"


def find(client: DockerClient, reference: str) -> str | None:
    try:
        return str(client.images.get(reference).id)
    except ImageNotFound:
        return None


def debian(client: DockerClient, setting: str | None) -> str:
    """Name the image that the base image is built on."""
    return setting or (LOCAL_DEBIAN if find(client, LOCAL_DEBIAN) else PUBLIC_DEBIAN)


def build(client: DockerClient, setting: str | None, context: Mapping[str, bytes] | None) -> str:
    """Return the id of the base image, or of the image that the context builds on it."""
    dockerfile = (shipped() / "sandbox-images/base/Dockerfile").read_bytes()
    try:
        base = build_on(client, debian(client, setting), {"Dockerfile": dockerfile})
    except InvalidError as error:
        raise SandboxUnavailableError(f"{error}\n`bashpar doctor` has the fix") from None
    return build_on(client, base, context) if context else base


def build_on(client: DockerClient, base: str, context: Mapping[str, bytes]) -> str:
    """Build once: the tag is a hash of the inputs, and keeps a pinned image from pruning."""
    archive = io.BytesIO()
    with tarfile.open(fileobj=archive, mode="w") as tar:
        for path, content in sorted(context.items()):
            member = tarfile.TarInfo(path)
            member.size, member.mode = len(content), 0o755
            tar.addfile(member, io.BytesIO(content))
    tag = "bashpar:" + hashlib.sha256(base.encode() + archive.getvalue()).hexdigest()[:16]
    if built := find(client, tag):
        return built
    logger.info("building the image %s", tag)
    archive.seek(0)
    try:
        image, _ = client.images.build(
            fileobj=archive,
            custom_context=True,
            tag=tag,
            buildargs={"BASE": base},
            network_mode="host",
            rm=True,
            forcerm=True,
            timeout=1800,
        )
    except BuildError as error:
        log = "".join(line.get("stream", "") for line in error.build_log)
        raise InvalidError(f"the image didn't build: {error.msg}\n{log[-1500:]}") from None
    return str(image.id)
