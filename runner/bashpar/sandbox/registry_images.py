"""Pinned images in a registry. Every function blocks.

A pin is the digest of an image's configuration, as on a Docker engine, so a season moves between
the two. A tag only leads to a manifest: a node is given that manifest's digest once it has been
seen to name the pin, and checks the configuration and the layers as it pulls.
"""

import gzip
import hashlib
import io
import json
import re
import tempfile
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import IO, Any

from pydantic import BaseModel, Field

from bashpar.errors import InvalidError
from bashpar.sandbox import image_archive
from bashpar.sandbox.image_archive import Manifests, digest_of
from bashpar.sandbox.registry import MANIFEST_TYPE, Registry

_PIN = re.compile("^sha256:[0-9a-f]{64}$")
_CONFIG_BYTES = 8 << 20
_CONFIG_TYPE = "application/vnd.oci.image.config.v1+json"
_LAYER_TYPE = "application/vnd.oci.image.layer.v1.tar"
_COMPRESSIONS = {b"\x1f\x8b\x08": "+gzip", b"\x28\xb5\x2f": "+zstd"}
_PROOF = "bashpar.manifests"
"""The annotation that keeps an image's earlier manifests, by which the first release pinned it."""


class _Blob(BaseModel, extra="allow"):
    digest: str = Field(pattern=_PIN.pattern)


class _Manifest(BaseModel, extra="forbid"):
    """With a field beyond these, a node might take it for an index of other images."""

    schemaVersion: int = Field(ge=2, le=2)
    mediaType: str = Field(pattern=r"^application/vnd\.oci\.image\.manifest\.v1\+json$")
    config: _Blob
    layers: list[_Blob]
    annotations: dict[str, str] = {}


class Stored:
    def __init__(self, registry: Registry, text: bytes) -> None:
        self._registry, self._manifest = registry, _Manifest.model_validate_json(text)
        self.reference = f"{registry.name}@{digest_of(text)}"
        self.pin = self._manifest.config.digest
        earlier = json.loads(self._manifest.annotations.get(_PROOF, "[]"))
        by_digest = {digest_of(each.encode()): each for each in earlier}
        self.proof: Manifests = image_archive.leading_to(self.pin, by_digest)

    def config(self) -> dict[str, Any]:
        """Return what the image says about running it."""
        content = io.BytesIO()
        self._registry.download(self.pin, content)
        return json.loads(content.getvalue()).get("config") or {}

    def save(self, path: Path) -> None:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as folder:
            digests = [self.pin, *(each.digest for each in self._manifest.layers)]
            files = {each: Path(folder, each.removeprefix("sha256:")) for each in digests}
            for digest, file in files.items():
                with file.open("wb") as opened:
                    self._registry.download(digest, opened)
            image_archive.write(path, files[self.pin], [files[each] for each in digests[1:]])
        if self.proof:
            image_archive.carry(path, self.proof)


def tagged(registry: Registry, tag: str) -> Stored | None:
    """What bashpar can't have pushed counts as missing."""
    if (text := registry.manifest(tag)) is None:
        return None
    try:
        return Stored(registry, text)
    except (AttributeError, KeyError, TypeError, ValueError):
        return None


def find(registry: Registry, pin: str) -> Stored | None:
    """An image that isn't the pinned one counts as missing, so that a restore replaces it."""
    if not _PIN.fullmatch(pin):
        return None
    found = tagged(registry, _tag(pin))
    return found if found and pin in (found.pin, *found.proof) else None


def push(registry: Registry, archive: Path, tags: Iterable[str] = ()) -> None:
    """Push an archive from anyone. The image is then found by each pin that is truly its own."""
    manifests = image_archive.vet(archive)
    with image_archive.contents(archive) as (config, layers):
        if not _belong_to(config, layers):
            raise InvalidError(f"{archive.name} has other layers than its configuration names")
        described = {"mediaType": _CONFIG_TYPE, **registry.upload(config)}
        pin = described["digest"]
        proof = image_archive.leading_to(pin, manifests)
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": described,
            "layers": [{"mediaType": _type_of(it), **registry.upload(it)} for it in layers],
            "annotations": {_PROOF: json.dumps(list(proof.values()))},
        }
    for tag in *(_tag(each) for each in (pin, *proof) if not find(registry, each)), *tags:
        registry.put_manifest(tag, json.dumps(manifest).encode())


def _belong_to(config: IO[bytes], layers: list[IO[bytes]]) -> bool:
    """A node would refuse other layers, but by then they would have taken the pin's tag."""
    try:
        named = json.loads(config.read(_CONFIG_BYTES))["rootfs"]["diff_ids"]
        for layer, digest in zip(layers, named, strict=True):
            # Python reads no zstd, so such a layer is left to the node.
            if not (kind := _type_of(layer)).endswith("+zstd"):
                plain: Any = gzip.GzipFile(fileobj=layer) if kind.endswith("+gzip") else layer
                if f"sha256:{hashlib.file_digest(plain, 'sha256').hexdigest()}" != digest:
                    return False
    except (EOFError, KeyError, TypeError, ValueError, gzip.BadGzipFile, zlib.error):
        return False
    return True


def _type_of(layer: IO[bytes]) -> str:
    layer.seek(0)
    start = layer.read(3)
    layer.seek(0)
    return _LAYER_TYPE + _COMPRESSIONS.get(start, "")


def _tag(pin: str) -> str:
    return f"pin-{pin.removeprefix('sha256:')}"
