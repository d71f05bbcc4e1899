"""Pins that name one image on every Docker engine, through saving and loading.

A pin is the digest of the image's configuration, which covers its layers. That is the image's id
in Docker's classic store. In the containerd store the id is the digest of a manifest, and pins
that the first release made there are such ids. Where a pin isn't the engine's id, a tag leads to
the image, and is given only when the digests prove it right.
"""

import base64
import io
import json
import tarfile
from pathlib import Path

from docker import DockerClient
from docker.errors import ImageNotFound
from docker.models.images import Image

from bashpar.sandbox import image_archive
from bashpar.sandbox.image_archive import Manifests

_REPOSITORY = "bashpar"
_CONTAINERD_STORE = ["driver-type", "io.containerd.snapshotter.v1"]
_MANIFESTS_LABEL = "bashpar.manifests"


def id_of(client: DockerClient, reference: str) -> str | None:
    try:
        return str(client.images.get(reference).id)
    except ImageNotFound:
        return None


def find(client: DockerClient, pin: str) -> str | None:
    """Return this engine's id of a pinned image, or of one that a setting names."""
    references = [pin]
    if pin.startswith("sha256:"):
        references += [_tag("config", pin), _tag("manifest", pin)]
    return next(filter(None, (id_of(client, each) for each in references)), None)


def pin_of(client: DockerClient, image_id: str) -> str:
    if _CONTAINERD_STORE not in (client.info().get("DriverStatus") or ()):
        return image_id
    image, prefix = client.images.get(image_id), _tag("config", "")
    for tag in image.tags:
        if tag.startswith(prefix):
            return "sha256:" + tag.removeprefix(prefix)
    # The API gives a configuration's digest nowhere but in a saved archive.
    pin = image_archive.config_digest(image.save(named=False))
    _give_tag(image, "config", pin)
    return pin


def save(client: DockerClient, pin: str, path: Path) -> None:
    chunks = client.images.get(find(client, pin) or pin).save(named=False)
    with path.open("wb") as file:
        file.writelines(chunks)
    if note := id_of(client, _tag("proof", pin)):
        label = client.images.get(note).labels[_MANIFESTS_LABEL]
        image_archive.carry(path, json.loads(base64.b64decode(label)))


def load(client: DockerClient, path: Path) -> None:
    """Load an archive from anyone. The image is then found by each pin that is truly its own."""
    manifests = image_archive.vet(path)
    with path.open("rb") as file:
        loaded = client.images.load(file)
    for image in loaded:
        config = pin_of(client, str(image.id))
        # The image is tagged in the classic store too, to keep it from being pruned.
        _give_tag(image, "config", config)
        proof = image_archive.leading_to(config, manifests)
        for digest in proof:
            if find(client, digest) is None:
                _keep_proof(client, digest, proof)
                _give_tag(image, "manifest", digest)


def _keep_proof(client: DockerClient, digest: str, proof: Manifests) -> None:
    """The engine drops these manifests, so an empty image holds them for the next `save`."""
    empty = io.BytesIO()
    tarfile.open(fileobj=empty, mode="w").close()
    label = base64.b64encode(json.dumps(proof).encode()).decode()
    repository, tag = _tag("proof", digest).split(":")
    changes = [f'LABEL {_MANIFESTS_LABEL}="{label}"']
    client.api.import_image_from_data(empty.getvalue(), repository, tag, changes)


def _tag(kind: str, digest: str) -> str:
    return f"{_REPOSITORY}:{kind}-{digest.removeprefix('sha256:')}"


def _give_tag(image: Image, kind: str, digest: str) -> None:
    image.tag(*_tag(kind, digest).split(":"))
